// Ragged batches on several devices, from arrays in memory. Each sequence has its own length, nodes
// and edges. They are made up, or cut from a dataset file.
//
//     ragged_batches [DEVICES [DATA.h5]]        ragged_batches cuda:0,cuda:1 covid.h5

#include <cmath>
#include <iostream>
#include <random>

#include <halograph/halograph.hpp>

using namespace halograph;

/// The task is to tell how much a node has received so far.
std::vector<Frame> make_sequence(std::mt19937& random) {
  const std::size_t nodes = 5 + random() % 30;
  std::vector<Frame> frames(2 + random() % 6);
  std::vector<float> received(nodes);
  for (Frame& frame : frames) {
    for (std::size_t node = 0; node < nodes; ++node) frame.x.push_back(random() % 2 == 0 ? 0 : 1);
    // Each node hears from one other. All sources come first, then all targets.
    frame.edge_index.resize(2 * nodes);
    for (std::size_t node = 0; node < nodes; ++node) {
      const std::size_t source = random() % nodes;
      frame.edge_index[node] = static_cast<std::int64_t>(source);
      frame.edge_index[nodes + node] = static_cast<std::int64_t>(node);
      received[node] = received[node] / 2 + frame.x[source];
    }
    frame.y = received;
  }
  return frames;
}

/// Pieces of 2 to 12 steps. The task is the first feature's next value, in standard deviations.
std::vector<std::vector<Frame>> cut_up(const Dataset& dataset, std::mt19937& random) {
  std::vector<std::vector<Frame>> pieces;
  for (const Sequence& series : dataset.sequences) {
    const std::vector<float> all = series.readings.read_all();
    std::vector<Moments> moments(dataset.features.size());
    add_readings(moments, all);
    const Scaler scaler = Scaler::from(moments);
    const auto value = [&](std::int64_t step, std::int64_t node) {
      return scaler.apply(all[(step * series.nodes() + node) * moments.size()], 0);
    };
    for (std::int64_t step = 0, end = 0; step + 1 < series.steps(); ++step) {
      if (step == end) pieces.emplace_back();
      if (step == end) end += static_cast<std::int64_t>(2 + random() % 11);
      Frame& frame = pieces.back().emplace_back();
      for (std::int64_t node = 0; node < series.nodes(); ++node) {
        frame.x.push_back(std::isnan(value(step, node)) ? 0 : value(step, node));
        frame.y.push_back(value(step + 1, node));  // NaN is not scored.
      }
      const std::vector<Edge>& edges = series.graphs[series.graphs.size() > 1 ? step : 0].edges();
      for (const Edge& edge : edges) frame.edge_index.push_back(number(edge.source));
      for (const Edge& edge : edges) frame.edge_index.push_back(number(edge.target));
    }
  }
  return pieces;
}

int main(int count, char** words) try {
  std::mt19937 random(1);
  std::vector<std::vector<Frame>> sequences;
  if (count > 2) sequences = cut_up(load_dataset(words[2]), random);
  while (count <= 2 && sequences.size() < 60) sequences.push_back(make_sequence(random));

  // With one shard every rank is a replica, and takes its share of each batch.
  launch({.devices = count > 1 ? words[1] : "auto", .shards = 1}, [&](Context& ctx) {
    SequenceLoader loader(ctx, sequences, {.inputs = 1, .outputs = 1, .batch_size = 8});
    const DcrnnCell cell(ctx, {.inputs = 1, .hidden = 16, .hops = 1});
    const Linear head(ctx, 16, 1);
    Adam adam({cell, head}, {.learning_rate = 0.02});
    for (int epoch = 1; epoch <= 10; ++epoch) {
      Tensor loss;
      for (const Batch& batch : loader.shuffled()) {
        loss = adam.step([&] {
          std::vector<Tensor> outputs;
          for (const Tensor& state : cell.unroll(batch.inputs)) outputs.push_back(head(state));
          return masked_mse(outputs, batch.targets);
        });
      }
      if (ctx.is_main()) std::cout << "epoch " << epoch << ": MSE " << loss.item() << '\n';
    }
  });
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
