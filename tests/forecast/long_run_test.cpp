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
    const auto held_after = [&](std::int64_t updates) {
      while (adam.updates() < updates) {
        for (const Batch& batch : windows.train())
          adam.step(
              [&] { return masked_mae(head(cell.unroll(batch.inputs).back()), batch.target()); });
      }
      ctx.synchronize();
      return Held{.device = ctx.memory().reserved};
    };
    // By then each page for uploads has been used.
    const Held early = held_after(20'000);
    const Held late = held_after(120'000);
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
