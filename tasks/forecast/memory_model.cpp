#include "forecast/memory_model.hpp"

#include <algorithm>
#include <numeric>

#include <halograph/datasets/own_graphs.hpp>
#include <halograph/models/registry.hpp>
#include <halograph/parallel/agreement.hpp>

#include "forecast/run_job.hpp"
#include "forecast/scores/calibration.hpp"
#include "forecast/series/slicer.hpp"
#include "forecast/windows/window_graphs.hpp"

namespace halograph {
namespace {

/// Covers the pool's rounding.
constexpr double slack = 1.08;
/// Covers uneven shards and their halos.
constexpr double shard_slack = 1.12;
/// For the parts of a fused cell's gradient, of which the small steps measured here have one.
constexpr double gradient_parts = 40 << 20;

/// For a checkpoint the first rank holds the best weights so far, and the present ones with their
/// two moments and average. Each rank holds as many of its own rows, and one more.
constexpr double weight_copies_in_training = 5;
constexpr double own_weight_copies = 6;
/// At most those that are matched to the data's nodes, and the initial ones that they replace.
constexpr double weight_copies_otherwise = 2;
/// For an edge on the host: its shard's lists, and the matrices while they are built.
constexpr double host_bytes_per_entry = 64;
/// For a snapshot that is read from its file, and kept.
constexpr double bytes_a_snapshot = 256;
constexpr double bytes_an_edge = 20;
/// What a rank holds for every node of the graph: its owner and its two rows, its place in the
/// scaler, and two degrees and a flag while a matrix is built.
constexpr double bytes_a_node_of_any_shard = 12 + 4 + 17;
/// The batch that runs, the one that is ready, and the one that is being made.
constexpr double batches_on_host = 3;

double share_of(Grid grid) { return grid.shards == 1 ? 1 : shard_slack / grid.shards; }

/// Two of these can be added without overflow.
std::size_t whole_bytes(double bytes) { return static_cast<std::size_t>(std::min(bytes, 0x1p62)); }

}  // namespace

std::int64_t most_nodes(const Dataset& dataset, const ModelSettings& settings) {
  std::int64_t most = 1;
  for (const Sequence& sequence : dataset.sequences) {
    if (!settings.idle) {
      most = std::max(most, sequence.nodes());
      continue;
    }
    for (const std::int64_t count :
         count_active(sequence.readings, *settings.idle, settings.size.window))
      most = std::max(most, count);
  }
  return most;
}

void MemoryModel::Bytes::add(double bytes, Residence furthest) {
  for (std::size_t i = 0; i <= static_cast<std::size_t>(furthest); ++i) each.at(i) += bytes;
}

MemoryModel::MemoryModel(const Dataset& dataset, const ModelSettings& settings, Purpose purpose,
                         const Probe::Rank& rank, std::int64_t widest)
    : purpose_(purpose),
      unions_(!dataset.regular() || purpose == Purpose::forecast || settings.idle),
      repeats_(purpose != Purpose::forecast && (!settings.carry_state || !dataset.independent)) {
  const std::int64_t features = std::ssize(dataset.features);
  const bool training = purpose == Purpose::training;
  const ModelTraits traits = traits_of(settings);
  const int members = std::max(settings.members, 1);
  const std::int64_t edge_channels = edge_channels_of(dataset);
  const auto probe = [&](std::int32_t nodes, std::int64_t windows, std::int32_t edges = 0) {
    std::vector<Edge> links(edges);
    for (std::int32_t i = 0; i < edges; ++i)
      links[i] = {NodeId{i % nodes}, NodeId{(i + i / nodes) % nodes}};
    const EdgeFeatures zeros{edge_channels, std::vector<float>(edges * edge_channels)};
    return Probe{settings, features, training, rank, unions_ ? INT64_MAX : widest}.run(
        {nodes, links, zeros}, windows);
  };
  // Enough for the rows, and not the weights' gradients, to decide when the peak is.
  constexpr std::int32_t few = 32;
  constexpr std::int64_t samples = 4;
  const Probe::Counts small = probe(few, samples);
  const Probe::Counts large = probe(few, 2 * samples);
  const Probe::Counts wide = traits.knows_nodes ? probe(2 * few, samples) : large;
  const double per_row = (large.peak - small.peak) / (few * samples);
  const double per_node = std::max(wide.peak - large.peak, 0.0) / few;
  // A model that reads the edges' features holds something for each edge of each window.
  constexpr std::int32_t links = 8 * few;
  const auto with_links = [&](std::int64_t windows) { return probe(few, windows, links).peak; };
  const double more_with_links =
      edge_channels > 0 ? with_links(2 * samples) - with_links(samples) : 0;
  const double per_edge =
      std::max(more_with_links - (large.peak - small.peak), 0.0) / (links * samples);
  const bool has_parts = small.fused && training && rank.backend.device.is_gpu();
  fixed_ = std::max(small.peak - (per_row * samples + per_node) * few, 0.0) +
           (has_parts ? gradient_parts * std::max(settings.layers, 1) * members : 0);
  const double weights = small.weights + (wide.weights - small.weights) / few *
                                             static_cast<double>(dataset.nodes() - few);
  host_fixed_.add(weights * (training ? weight_copies_in_training : weight_copies_otherwise));
  if (training) {
    host_fixed_.add(own_weight_copies * small.weights);
    host_kept_.add(own_weight_copies * (weights - small.weights));
  }
  if (training && !rank.backend.device.is_gpu() && process_count() == 1) summed_ = weights;
  // A column and a weight, for a matrix and its transpose. Fused cells add one and two hops in
  // tiles.
  const double bytes_per_entry = small.tiled ? 112 : 16;
  // No model uses more than the two random walks.
  constexpr double matrices = 2;
  const int window_steps = settings.size.window;
  windows_.reserve(dataset.sequences.size());
  for (std::size_t i = 0; i < dataset.sequences.size(); ++i) {
    const Sequence& sequence = dataset.sequences[i];
    const auto nodes = static_cast<double>(std::min(sequence.nodes(), widest));
    const bool keeps =
        (purpose != Purpose::forecast || settings.carry_state || dataset.regular()) &&
        (settings.idle || WindowGraphs::lasts(dataset, sequence, settings.size));
    const Residence stays = dataset.regular() ? Residence::file : Residence::device;
    double largest = 0;
    double largest_entries = 0;
    for (std::size_t step = 0; step < sequence.graphs.size(); ++step) {
      const SnapshotSize size = sequence.graphs.size_of(step);
      const double entries = size.edges + nodes;
      const double bytes = matrices * bytes_per_entry * entries +
                           1.0 * size.edges * size.edge_channels * sizeof(float);
      largest = std::max(largest, bytes);
      largest_entries = std::max(largest_entries, entries);
      const double snapshot =
          bytes_a_snapshot +
          size.edges * (bytes_an_edge + 1.0 * size.edge_channels * sizeof(float));
      if (stays_in_file(sequence.graphs)) {
        unread_graphs_.add(snapshot);
      } else if (keeps && !sequence.graphs.in_memory()) {
        unread_graphs_.add(snapshot, Residence::host);
      }
      if (!keeps || settings.idle) continue;
      kept_.add(bytes, stays);
      host_kept_.add(host_bytes_per_entry * entries, stays);
    }
    const int joined = sequence.graphs.size() > 1 || dataset.independent ? window_steps : 1;
    WindowBytes& window = windows_.emplace_back(
        WindowBytes{.step = per_row * nodes + per_edge * (largest_entries - nodes) +
                            (unions_ ? joined * largest : 0),
                    .graphs = unions_ ? joined * host_bytes_per_entry * largest_entries : 0});
    // A learned graph keeps its weights, and a few more such matrices are at work.
    const int learned = traits.dense_graphs * members;
    kept_.add(nodes * (per_node + (learned > 0 ? (learned + 4.0) * nodes * sizeof(float) : 0)));
    add_series(dataset, sequence, settings, nodes, window);
    if (!dataset.independent) add_whole_lists(sequence, settings);
  }
  std::ranges::sort(windows_, std::greater(), &WindowBytes::step);
}

void MemoryModel::add_whole_lists(const Sequence& series, const ModelSettings& settings) {
  const auto nodes = static_cast<double>(series.nodes());
  const auto description = static_cast<double>(series.nodes() * sizeof(std::string) +
                                               std::span(series.locations.points).size_bytes() +
                                               std::span(series.node_features).size_bytes());
  // The job's copy of the dataset.
  in_each_process_ += description;
  if (settings.idle) return;
  host_fixed_.add(nodes * bytes_a_node_of_any_shard);
  if (purpose_ != Purpose::training) return;
  // The model that the first rank writes, with its scaler. Writing takes another copy of the ids.
  const double profiles = static_cast<double>(series.readings.features()) * sizeof(Profile);
  in_each_process_ += 2 * description + nodes * (sizeof(std::string) + profiles);
}

/// A cell is one feature of one node. A window holds `nodes` of the sequence's.
void MemoryModel::add_series(const Dataset& dataset, const Sequence& sequence,
                             const ModelSettings& settings, double nodes, WindowBytes& window) {
  const Readings& readings = sequence.readings;
  const bool forecasts = purpose_ == Purpose::forecast;
  const bool doubles = readings.holds_doubles() || settings.idle || forecasts;
  // A value and a mark, and for a node without a profile its recent change.
  const double reading = (doubles ? sizeof(double) : sizeof(float)) + 1 + sizeof(float);
  const Channels channels = settings.channels(readings.features());
  const double calendar =
      static_cast<double>(Channels::of_a_time + channels.covariates) * sizeof(float);
  const bool calibrates = purpose_ != Purpose::training && calibrates_online(settings, dataset);
  if (calibrates) host_kept_.add(nodes * static_cast<double>(Calibration::bytes_a_node(channels)));
  const bool blends = traits_of(settings).blends;
  const Rules rules = Rules::plan(dataset, settings.season, settings.idle.has_value());
  const auto past =
      static_cast<double>(look_back(channels, blends ? &rules : nullptr) +
                          (calibrates && forecasts ? Calibration::memory(channels) : 0));
  constexpr double scale = sizeof(kernels::CellScale) + sizeof(kernels::CellBounds);
  constexpr double track = sizeof(Track);
  const auto features = static_cast<double>(readings.features());
  const double cells = static_cast<double>(sequence.nodes()) * features;
  const auto steps = static_cast<double>(sequence.steps());
  const auto [input_steps, horizon] = settings.size;
  const double read = (settings.carry_state ? 2.0 : 1.0) * input_steps;
  const double sliced = std::min(steps, read + past) + horizon;
  const bool own_scales = dataset.independent || settings.idle;
  // Training reads no rules, and a batch of other windows of one series has one slice for all.
  const double each =
      own_scales || forecasts
          ? sliced
          : std::min(steps, read + static_cast<double>(channels.lag_reach())) + horizon;
  const double a_step = nodes * features * reading + calendar + sizeof(std::int64_t);
  window.slice = each * a_step + (own_scales ? nodes * features * scale : 0);
  window.reading = nodes * features * (2 * each * reading + track);
  staged_ += (sliced - each) * a_step;
  if (blends && rules.repeats == 0 && !own_scales) {
    const auto averages =
        static_cast<double>(sequence.nodes() * channels.targets * rules.period * sizeof(double));
    if (!unions_) kept_.add(averages, Residence::device);
    staged_ += averages;
    host_kept_.add(2 * averages);
    in_each_process_ += averages;
  }
  // A forecast holds the end of the series, its own copy of that, and its values on their way out.
  if (forecasts) window.reading = 4 * cells * (sliced * reading + track + scale);

  if (settings.idle) {
    host_fixed_.add(ActiveSeries::bytes_an_entry(readings.features()) *
                        static_cast<double>(readings.count_listed({0, sequence.steps()})) +
                    cells * (scale + track));
  } else if (!unions_ ||
             (!Slicer::is_short(sequence, settings.size) && (!forecasts || settings.carry_state))) {
    kept_.add(cells * scale);
    host_kept_.add(cells * (scale + track));
    host_kept_.add(cells * steps * reading, Residence::host);
    // Waypoints are found with four more tracks of each cell.
    host_kept_.each.back() += 4 * cells * track;
    if (!unions_) kept_.add((steps + horizon) * (cells * reading + calendar), Residence::device);
  } else if (!forecasts && WindowGraphs::lasts(dataset, sequence, settings.size)) {
    host_kept_.add(cells * (scale + steps * reading), Residence::host);
  }
}

double MemoryModel::batch_bytes(const JobPlan& plan, double WindowBytes::*part) const {
  const std::int64_t count = (plan.batch_size + plan.grid.replicas - 1) / plan.grid.replicas;
  if (repeats_) return static_cast<double>(count) * windows_[0].*part;
  double sum = 0;
  for (std::int64_t i = 0; i < std::min(count, std::ssize(windows_)); ++i) sum += windows_[i].*part;
  return sum;
}

std::size_t MemoryModel::bytes(const JobPlan& plan) const {
  const double batch = batch_bytes(plan, &WindowBytes::step) +
                       (stages(plan) ? staged_ + batch_bytes(plan, &WindowBytes::slice) : 0);
  return whole_bytes(slack * (fixed_ + share_of(plan.grid) * (kept_[plan.residence] + batch)));
}

std::size_t MemoryModel::host_bytes(const JobPlan& plan, bool own_graphs) const {
  const bool from_file = plan.residence == Residence::file;
  const bool forecasts = purpose_ == Purpose::forecast;
  double batch = batch_bytes(plan, &WindowBytes::graphs);
  if (stages(plan)) batch += staged_ + batch_bytes(plan, &WindowBytes::slice);
  if (from_file || unions_) batch += staged_ + batch_bytes(plan, &WindowBytes::reading);
  const double sums = plan.grid.ranks() > 1 ? summed_ * plan.grid.ranks() : 0;
  // Waypoints take up to a buffer of their own.
  const double buffers = (from_file ? 2.0 : 1.0) * static_cast<double>(plan.buffer_bytes);
  const double sharing = process_count() == 1 ? plan.grid.ranks() : 1;
  const double graphs =
      unread_graphs_[plan.residence] * (own_graphs ? share_of(plan.grid) : 1 / sharing);
  return whole_bytes(host_fixed_[plan.residence] + in_each_process_ / sharing + graphs + sums +
                     buffers +
                     share_of(plan.grid) *
                         (host_kept_[plan.residence] + (forecasts ? 1 : batches_on_host) * batch));
}

}  // namespace halograph
