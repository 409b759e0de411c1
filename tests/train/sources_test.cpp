#include <atomic>
#include <cmath>

#include "support/files.hpp"
#include "support/scenarios.hpp"

namespace halograph::test {
namespace {

using AllFrames = std::vector<std::vector<Frame>>;
using Options = SequenceLoader::Options;

/// Large enough for their graphs and features to be kept on the device.
AllFrames large_sequences(int count) {
  AllFrames sequences(count);
  for (int i = 0; i < count; ++i) {
    for (int step = 0; step < 3 + i % 2; ++step)
      sequences[i].push_back(random_frame(300 + i, 2400, 10 * i + step));
    sequences[i][0].y.clear();
  }
  return sequences;
}

SequenceSource source_of(const AllFrames& sequences) {
  return {.count = std::ssize(sequences),
          .steps = [&](std::int64_t index) { return std::ssize(sequences[index]); },
          .frames = [&](std::int64_t index) { return sequences[index]; },
          .cost = [&](std::int64_t index) { return std::ssize(sequences[index][0].x); }};
}

/// The losses of two shuffled epochs, and the weights after them.
Outcome train_on(Context& ctx, const SequenceLoader& loader) {
  const DcrnnCell cell(ctx, {.inputs = 2, .hidden = 3, .hops = 1});
  Adam adam({cell});
  Outcome outcome;
  State state;
  for (const int epoch : {0, 1}) {
    for (const Batch& batch : loader.shuffled(epoch)) {
      if (!batch.continues()) state.clear();
      const auto loss = [&] { return masked_mse(cell.unroll(batch.inputs, state), batch.targets); };
      outcome["losses"].push_back(adam.step(loss).item());
    }
  }
  for (const Parameter& each : cell.parameters())
    outcome[each.name] = each.value.to_vector<double>();
  return outcome;
}

class Sources : public OnDevices {};
HALOGRAPH_TEST_ON(Sources, "cpu", "gpu");

TEST_P(Sources, GiveTheBitsOfKeptSequences) {
  AllFrames sequences = random_sequences(6, 4);
  for (std::vector<Frame>& frames : large_sequences(3)) sequences.push_back(std::move(frames));
  for (const Grid grid : launchable({{1, 1}, {2, 2}, {1, 3}})) {
    for (const int truncate : {0, 2}) {
      const auto trained = [&](const SequenceSource& source) {
        return run(on(grid), [&](Context& ctx) {
          return train_on(ctx, SequenceLoader(ctx, source, {2, 3, 4, truncate}));
        });
      };
      SequenceSource source = source_of(sequences);
      const Outcome pulled = trained(source);
      source.frames = [&](std::int64_t index) {
        return SequenceSource::Frames::lent(sequences[index]);
      };
      source.concurrent = true;
      EXPECT_TRUE(agree(trained(source), pulled, 0)) << describe(grid);
      source.keep = true;
      EXPECT_TRUE(agree(trained(source), pulled, 0)) << describe(grid);
    }
  }
}

TEST_P(Sources, AreAskedByEachReplicaForItsOwnAndABatchAhead) {
  const AllFrames sequences = random_sequences(12, 1);
  std::vector<std::atomic<int>> calls(sequences.size());
  SequenceSource source = source_of(sequences);
  source.frames = [&](std::int64_t index) {
    ++calls[index];
    return sequences[index];
  };
  launch(on({2, 2}), [&](Context& ctx) {
    const SequenceLoader loader(ctx, source, {2, 3, 4, 2});
    for (const Batch& batch : loader.in_order()) {
      std::ignore = ctx.all_gather(std::vector{0});
      for (std::size_t i = batch.plan.windows[0].sequence + 8; i < calls.size(); ++i)
        EXPECT_EQ(calls[i], 0);
      std::ignore = ctx.all_gather(std::vector{0});
    }
  });
  for (const std::atomic<int>& count : calls) EXPECT_EQ(count, 2);
}

TEST_P(Sources, LeaveNothingOnTheDevice) {
  const auto peak = [](std::int64_t count) {
    const std::vector<Frame> frames = large_sequences(1)[0];
    std::size_t bytes = 0;
    launch(on(), [&](Context& ctx) {
      const SequenceSource source{
          count, [](std::int64_t) { return 3; },
          [&](std::int64_t) { return SequenceSource::Frames::lent(frames); }};
      train_on(ctx, SequenceLoader(ctx, source, {2, 3, 2}));
      bytes = ctx.memory().peak;
    });
    return bytes;
  };
  EXPECT_EQ(peak(4), peak(40));
}

TEST_P(Sources, ThatOutgrowTheDeviceAreKeptInPartWithTheSameBits) {
  const AllFrames sequences = large_sequences(60);
  const auto trained = [&](std::size_t limit) {
    LaunchOptions options = on();
    options.memory_limit = limit;
    std::size_t peak = 0;
    const Outcome outcome = run(options, [&](Context& ctx) {
      Outcome own = train_on(ctx, SequenceLoader(ctx, sequences, {2, 3, 2}));
      peak = ctx.memory().peak;
      return own;
    });
    return std::pair(outcome, peak);
  };
  const auto [kept, peak] = trained(0);
  // The matrices alone take 60 * 3.5 * 4 * 2400 * 8 bytes, which is 16 MB.
  EXPECT_TRUE(agree(trained(peak - 12'000'000).first, kept, 0));
}

TEST_P(Sources, ThatAreKeptTakeFewBlocksOfMemory) {
  launch(on(), [](Context& ctx) {
    const SequenceLoader loader(ctx, AllFrames(64, large_sequences(1)[0]), {2, 3, 32});
    for (const Batch& batch : loader.in_order()) {
      for (int step = 0; step < batch.inputs.size(); ++step)
        std::ignore = propagate(batch.inputs.graph(step), Normalisation::gcn, batch.inputs.x(step));
    }
    EXPECT_LT(ctx.memory().requests, 32);
  });
}

TEST(Source, OfManyTinySequencesIsLoadedWhole) {
  constexpr int count = 20'000;
  launch({.devices = "cpu"}, [](Context& ctx) {
    const auto frames = [](std::int64_t index) {
      return std::vector(2, Frame{{static_cast<float>(index), 0}, {0, 1}});
    };
    const SequenceLoader loader(ctx, {.count = count, .frames = frames, .keep = true}, {1, 1, 500});
    const SequenceLoader::Outputs outputs = loader.predict([](const Batch& batch) {
      return std::vector(2,
                         propagate(batch.inputs.graph(1), Normalisation::none, batch.inputs.x(1)));
    });
    for (int i = 0; i < count; ++i)
      ASSERT_EQ(outputs.at(i).at(1), (std::vector<float>{0, static_cast<float>(i)}));
  });
}

TEST(Source, ThatDoesNotFitIsRefused) {
  const AllFrames sequences = {{random_frame(3, 2, 1)}, {random_frame(3, 2, 1), {{1, 2}, {0, 7}}}};
  const auto passing = [](const SequenceSource& source) {
    return [=] {
      run_alone([&](Context& ctx) { return train_on(ctx, {ctx, source, {2, 3, 1}}); });
    };
  };
  SequenceSource source = source_of(sequences);
  EXPECT_TRUE(refuses(passing(source), {"snapshot 1 of sequence 1", "(0, 7)"}));
  source.frames = [&](std::int64_t) { return sequences[0]; };
  EXPECT_TRUE(refuses(passing(source), {"sequence 1 has 1 snapshots", "said 2"}));
  source.frames = [](std::int64_t) -> std::vector<Frame> { throw Error("the disk is gone"); };
  EXPECT_TRUE(refuses(passing(source), {"the disk is gone"}));
  source.steps = {};
  EXPECT_TRUE(refuses(passing(source), {"one for steps"}));
}

TEST(Source, ReadsADatasetFileAStretchAtATime) {
  const Snapshot all = Snapshot::from_edge_index(3, {2, 0, 1, 2}, {0.5, 2});
  Dataset dataset{.features = {"value"}};
  dataset.sequences.push_back(
      {.node_ids = {"a", "b", "c"},
       .readings = {3, 3, 1, std::vector<float>{1, NAN, 3, 4, NAN, 6, 7, 8, 9}},
       .graphs = {all, all.with_present({1, 0, 1}), all}});
  const Folder folder;
  save_dataset(dataset, folder / "data.h5");
  const SequenceSource source = sequences_of(load_dataset(folder / "data.h5"), 2);
  ASSERT_EQ(source.count, 2);
  launch({.devices = "cpu,cpu", .shards = 1}, [&](Context& ctx) {
    const SequenceLoader loader(ctx, source, {.inputs = 2, .outputs = 1});
    const auto each_step = [&](const auto& make) {
      return loader.predict([&](const Batch& batch) {
        std::vector<Tensor> y(batch.inputs.size());
        for (int step = 0; step < std::ssize(y); ++step) y[step] = make(batch, step);
        return y;
      });
    };
    using Outputs = SequenceLoader::Outputs;
    EXPECT_EQ(each_step([](const Batch& batch, int step) { return batch.inputs.x(step); }),
              (Outputs{{{1, 1, 0, 0, 3, 1}, {4, 1, 6, 1}}, {{7, 1, 8, 1, 9, 1}}}));
    EXPECT_EQ(each_step([](const Batch& batch, int step) { return batch.targets[step].values; }),
              (Outputs{{{4, 0, 6}, {7, 9}}, {{0, 0, 0}}}));
    EXPECT_EQ(each_step([](const Batch& batch, int step) {
                return propagate(batch.inputs.graph(step), Normalisation::none,
                                 slice_channels(batch.inputs.x(step), 0, 1));
              }),
              (Outputs{{{0, 1.5, 2}, {0, 8}}, {{0, 4.5, 14}}}));
  });
}

}  // namespace
}  // namespace halograph::test
