#include "memory_model.hpp"

#include <algorithm>
#include <future>
#include <numeric>

#include <halograph/nn/optimisers.hpp>
#include <halograph/parallel/lone_rank.hpp>

namespace halograph {
namespace {

/// Covers the pool's rounding.
constexpr double slack = 1.08;
/// Covers uneven shards and their halos.
constexpr double shard_slack = 1.12;
/// For the parts of a fused cell's gradient, of which the small steps measured here have one.
constexpr double gradient_parts = 40 << 20;

/// The peak of one step on some windows over isolated nodes.
double measure(const ModelSettings& settings, std::int64_t features, bool training,
               const MemoryModel::Rank& rank, std::int64_t nodes, std::int64_t windows) {
  const auto ctx = make_lone_rank(kernels::make_backend(rank.backend),
                                  {.capture = false, .recompute = rank.recompute});
  const Snapshot empty(nodes, {});
  const DeviceGraph graph(Placement(*ctx, {empty}), empty);
  const std::unique_ptr<Model> model = make_model(graph.placement(), settings, features);
  const Channels channels = settings.channels(features);
  const std::int64_t steps = settings.size.window;
  Batch batch{{graph, Tensor::zeros(*ctx, {steps, nodes, windows, channels.inputs()})}};
  for (std::int64_t i = 0; i < (settings.carry_state ? steps : 1); ++i) {
    const Shape shape = {nodes, windows, channels.outputs()};
    if (settings.looks_ahead())
      batch.ahead.push_back(Tensor::zeros(*ctx, {nodes, windows, channels.ahead()}));
    batch.targets.push_back({Tensor::zeros(*ctx, shape), Tensor::zeros(*ctx, shape)});
  }
  State state;
  const auto loss = [&] { return model->loss(batch, state); };
  training ? Adam({*model}, {.average_decay = 0.5}).step(loss) : loss();
  return static_cast<double>(ctx->memory().peak);
}

}  // namespace

MemoryModel::MemoryModel(const Dataset& dataset, const ModelSettings& settings, Purpose purpose,
                         const Rank& rank) {
  const std::int64_t features = std::ssize(dataset.features);
  const bool training = purpose == Purpose::training;
  // On a thread of its own, which leaves the caller's current GPU as it is.
  const auto peak = [&](std::int64_t nodes, std::int64_t windows) {
    return std::async(std::launch::async, measure, settings, features, training, rank, nodes,
                      windows)
        .get();
  };
  // Enough for the rows, and not the weights' gradients, to decide when the peak is.
  constexpr std::int64_t few = 32;
  constexpr std::int64_t samples = 4;
  const double small = peak(few, samples);
  const double large = peak(few, 2 * samples);
  const double per_row = (large - small) / (few * samples);
  const double per_node =
      settings.knows_nodes() ? std::max(peak(2 * few, samples) - large, 0.0) / few : 0;
  const bool fuses = rank.backend.device.is_gpu() && rank.backend.precision != Precision::fp32;
  fixed_ =
      std::max(small - (per_row * samples + per_node) * few, 0.0) +
      (fuses && training ? gradient_parts * settings.layers * std::max(settings.members, 1) : 0);
  // A column and a weight, for a matrix and its transpose. Fused cells add one and two hops in
  // tiles.
  const double bytes_per_entry = fuses ? 112 : 16;
  repeats_ = purpose != Purpose::forecast && (!settings.carry_state || !dataset.independent);

  const bool unions = !dataset.regular() || purpose == Purpose::forecast;
  // No model uses more than the two random walks.
  constexpr double matrices = 2;
  for (const Sequence& sequence : dataset.sequences) {
    const auto nodes = static_cast<double>(sequence.nodes());
    double largest = 0;
    for (const Snapshot& graph : sequence.graphs) {
      const double entries = static_cast<double>(graph.edges().size()) + nodes;
      largest = std::max(largest, matrices * bytes_per_entry * entries);
      kept_ += matrices * bytes_per_entry * entries;
    }
    const int joined = sequence.graphs.size() > 1 || dataset.independent ? settings.size.window : 1;
    window_bytes_.push_back(per_row * nodes + (unions ? joined * largest : 0));
    // A learned graph keeps the steps of its softmax, and finds their gradients.
    const int learned = settings.name == "agcrn"
                            ? settings.layers
                            : (settings.links > 0 ? 2 * std::max(settings.members, 1) : 0);
    kept_ += nodes * (per_node + (learned > 0 ? (4.0 * learned + 4) * nodes * sizeof(float) : 0));
    if (purpose == Purpose::forecast) continue;
    kept_ += static_cast<double>((sequence.steps() + settings.size.horizon) * sizeof(float)) *
             (nodes * static_cast<double>(2 * features) + Channels::calendar + Channels::harmonics);
  }
  std::sort(window_bytes_.rbegin(), window_bytes_.rend());
}

std::size_t MemoryModel::bytes(Grid grid, int batch_size) const {
  const std::int64_t windows = (batch_size + grid.replicas - 1) / grid.replicas;
  const auto largest = window_bytes_.begin();
  const double batch =
      repeats_
          ? static_cast<double>(windows) * *largest
          : std::accumulate(largest, largest + std::min(windows, std::ssize(window_bytes_)), 0.0);
  const double share = grid.shards == 1 ? 1 : shard_slack / grid.shards;
  return static_cast<std::size_t>(slack * (fixed_ + share * (kept_ + batch)));
}

}  // namespace halograph
