#include "forecast/memory_model.hpp"

#include <algorithm>
#include <numeric>

#include <halograph/models/models.hpp>
#include <halograph/models/registry.hpp>
#include <halograph/nn/optimisers.hpp>
#include <halograph/parallel/agreement.hpp>
#include <halograph/parallel/lone_rank.hpp>
#include <halograph/train/counting_backend.hpp>

#include "forecast/windows/track.hpp"

namespace halograph {
namespace {

/// Covers the pool's rounding.
constexpr double slack = 1.08;
/// Covers uneven shards and their halos.
constexpr double shard_slack = 1.12;
/// For the parts of a fused cell's gradient, of which the small steps measured here have one.
constexpr double gradient_parts = 40 << 20;

/// The most copies of the weights that training holds on the host: the best so far, and the present
/// ones with their two moments and average, each of them twice while a checkpoint is made.
constexpr double weight_copies_in_training = 11;
/// Those that are matched to the data's nodes, and the initial ones that they replace.
constexpr double weight_copies_otherwise = 2;
/// For an edge on the host: its shard's lists, and the matrices while they are built.
constexpr double host_bytes_per_entry = 64;

struct Measurement {
  double peak = 0;
  double weights = 0;  ///< In bytes, as the peak is.
  bool fused = false;
};

/// One step on some windows over isolated nodes.
Measurement measure(const ModelSettings& settings, std::int64_t features, bool training,
                    const MemoryModel::Rank& rank, std::int64_t nodes, std::int64_t windows) {
  const auto backend = std::make_shared<CountingBackend>(rank.backend);
  const auto ctx =
      make_lone_rank(backend, {.capture = false, .recompute = rank.recompute, .sizes_only = true});
  const Snapshot empty(nodes, {});
  const DeviceGraph graph(Placement(*ctx, {empty}), empty);
  const std::unique_ptr<Model> model = make_model(graph.placement(), settings, features);
  const Channels channels = settings.channels(features);
  const std::int64_t steps = settings.size.window;
  const bool looks_ahead = traits_of(settings).looks_ahead;
  Batch batch{{graph, Tensor::zeros(*ctx, {steps, nodes, windows, channels.inputs()})}};
  for (std::int64_t i = 0; i < (settings.carry_state ? steps : 1); ++i) {
    const Shape shape = {nodes, windows, channels.outputs()};
    if (looks_ahead) batch.ahead.push_back(Tensor::zeros(*ctx, {nodes, windows, channels.ahead()}));
    batch.targets.push_back({Tensor::zeros(*ctx, shape), Tensor::zeros(*ctx, shape)});
    batch.weights.push_back(Tensor::zeros(*ctx, shape));
    batch.sizes.push_back(Tensor::zeros(*ctx, shape));
    batch.frames.emplace_back(*ctx, nodes * windows * features * sizeof(kernels::CellFrame));
  }
  State state;
  const auto loss = [&] { return model->loss(batch, state); };
  training ? Adam({*model}, {.average_decay = 0.5}).step(loss) : loss();
  Measurement found{.peak = static_cast<double>(ctx->memory().peak), .fused = backend->fused()};
  for (const Parameter& parameter : model->parameters())
    found.weights += static_cast<double>(parameter.value.size() * sizeof(float));
  return found;
}

double share_of(Grid grid) { return grid.shards == 1 ? 1 : shard_slack / grid.shards; }

/// Two of these can be added without overflow.
std::size_t whole_bytes(double bytes) { return static_cast<std::size_t>(std::min(bytes, 0x1p62)); }

}  // namespace

MemoryModel::MemoryModel(const Dataset& dataset, const ModelSettings& settings, Purpose purpose,
                         const Rank& rank) {
  const std::int64_t features = std::ssize(dataset.features);
  const bool training = purpose == Purpose::training;
  const ModelTraits traits = traits_of(settings);
  const int members = std::max(settings.members, 1);
  const auto probe = [&](std::int64_t nodes, std::int64_t windows) {
    return measure(settings, features, training, rank, nodes, windows);
  };
  // Enough for the rows, and not the weights' gradients, to decide when the peak is.
  constexpr std::int64_t few = 32;
  constexpr std::int64_t samples = 4;
  const Measurement small = probe(few, samples);
  const Measurement large = probe(few, 2 * samples);
  const Measurement wide = traits.knows_nodes ? probe(2 * few, samples) : large;
  const double per_row = (large.peak - small.peak) / (few * samples);
  const double per_node = std::max(wide.peak - large.peak, 0.0) / few;
  const bool has_parts = small.fused && training && rank.backend.device.is_gpu();
  fixed_ = std::max(small.peak - (per_row * samples + per_node) * few, 0.0) +
           (has_parts ? gradient_parts * std::max(settings.layers, 1) * members : 0);
  const double weights = small.weights + (wide.weights - small.weights) / few *
                                             static_cast<double>(dataset.nodes() - few);
  host_fixed_ = weights * (training ? weight_copies_in_training : weight_copies_otherwise);
  if (training && !rank.backend.device.is_gpu() && process_count() == 1) summed_ = weights;
  // A column and a weight, for a matrix and its transpose. Fused cells add one and two hops in
  // tiles.
  const double bytes_per_entry = small.fused ? 112 : 16;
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
      host_kept_ += host_bytes_per_entry * entries;
    }
    const int joined = sequence.graphs.size() > 1 || dataset.independent ? settings.size.window : 1;
    window_bytes_.push_back(per_row * nodes + (unions ? joined * largest : 0));
    // A learned graph keeps its weights, and a few more such matrices are at work.
    const int learned = traits.dense_graphs * members;
    kept_ += nodes * (per_node + (learned > 0 ? (learned + 4.0) * nodes * sizeof(float) : 0));
    add_series(sequence, settings, purpose);
  }
  std::sort(window_bytes_.rbegin(), window_bytes_.rend());
}

/// A cell is one feature of one node at one step.
void MemoryModel::add_series(const Sequence& sequence, const ModelSettings& settings,
                             Purpose purpose) {
  const bool doubles =
      std::holds_alternative<std::vector<double>>(sequence.readings.read_stored({}));
  // A value and a mark, and for a node without a profile its recent change.
  const double cell = (doubles ? sizeof(double) : sizeof(float)) + 1 + sizeof(float);
  constexpr double calendar = (Channels::calendar + Channels::harmonics) * sizeof(float);
  const bool whole = purpose != Purpose::forecast || settings.carry_state;
  const std::int64_t read =
      whole ? sequence.steps() : std::min<std::int64_t>(sequence.steps(), settings.size.window);
  const auto uploaded = static_cast<double>(read + settings.size.horizon);
  const auto series = static_cast<double>(sequence.nodes() * sequence.readings.features());
  kept_ += series * (uploaded * cell + sizeof(kernels::CellScale)) + uploaded * calendar;
  host_kept_ += series * (static_cast<double>(sequence.steps()) * cell +
                          sizeof(kernels::CellScale) + sizeof(Track));
}

std::size_t MemoryModel::bytes(Grid grid, int batch_size) const {
  const std::int64_t windows = (batch_size + grid.replicas - 1) / grid.replicas;
  const auto largest = window_bytes_.begin();
  const double batch =
      repeats_
          ? static_cast<double>(windows) * *largest
          : std::accumulate(largest, largest + std::min(windows, std::ssize(window_bytes_)), 0.0);
  return whole_bytes(slack * (fixed_ + share_of(grid) * (kept_ + batch)));
}

std::size_t MemoryModel::host_bytes(Grid grid) const {
  const double sums = grid.ranks() > 1 ? summed_ * grid.ranks() : 0;
  return whole_bytes(host_fixed_ + sums + share_of(grid) * host_kept_);
}

}  // namespace halograph
