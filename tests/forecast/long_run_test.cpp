#include <malloc.h>

#include "forecast/series.hpp"

namespace halograph::test {
namespace {

/// What the host's allocator has handed out, and what the device's has.
struct Held {
  std::size_t host = mallinfo2().uordblks + mallinfo2().hblkhd;
  std::size_t device = 0;
};

/// Under one byte for each step.
constexpr std::size_t slack = 65'536;

class LongRun : public OnDevices {
 protected:
  void SetUp() override {
    OnDevices::SetUp();
    if (Held().host == 0) GTEST_SKIP() << "the allocator keeps no count, as under a sanitizer";
  }
};
HALOGRAPH_TEST_ON(LongRun, "cpu", "gpu");

TEST_P(LongRun, MemoryStaysFlatOver100000Steps) {
  launch(on(), [&](Context& ctx) {
    Windows windows(ctx, changing_series(100, 4), {.window = 1, .horizon = 1, .batch_size = 1});
    const GConvGru cell(ctx, {.inputs = windows.inputs(), .hidden = 4, .hops = 1});
    const Linear head(ctx, 4, 1);
    Adam adam({cell, head}, {.clip_norm = 1});
    // The host holds more or less with the steps that are captured just then. A leak would raise
    // the least that it holds.
    const auto least_until = [&](std::int64_t updates) {
      Held least{.host = SIZE_MAX};
      while (adam.updates() < updates) {
        for (const Batch& batch : windows.train())
          adam.step(
              [&] { return masked_mae(head(cell.unroll(batch.inputs).back()), batch.target()); });
        ctx.synchronize();
        least = {std::min(least.host, Held().host), ctx.memory().reserved};
      }
      return least;
    };
    // On a GPU, the pages for uploads and the driver's own pools fill in about 30,000 steps.
    least_until(40'000);
    const Held early = least_until(45'000);
    least_until(140'000);
    const Held late = least_until(145'000);
    EXPECT_LE(late.host, early.host + slack);
    EXPECT_EQ(late.device, early.device);
  });
}

TEST_P(LongRun, AStreamsMemoryStaysFlat) {
  const ModelSettings settings{.name = "gconv-gru", .hidden = 4, .hops = 1, .size = {2, 1}};
  Forecaster stream(train(changing_series(30, 4), {settings, 1, 0, {on()}}).model, {on().devices});
  std::vector<Held> held;
  for (int step = 1; step <= 100'000; ++step) {
    stream.push(step, {1, 2, 3, 4}, graph_of(4, {{0, 1 + step % 3, step}}));
    if (step % 100 == 0) std::ignore = stream.forecast();
    if (step == 5'000 || step == 100'000) held.emplace_back();
  }
  EXPECT_LE(held.at(1).host, held.at(0).host + slack);
}

}  // namespace
}  // namespace halograph::test
