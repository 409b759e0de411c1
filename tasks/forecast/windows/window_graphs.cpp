#include "forecast/windows/window_graphs.hpp"

#include <algorithm>

#include <halograph/datasets/own_graphs.hpp>
#include <halograph/graph/host_threads.hpp>

#include "forecast/series/slicer.hpp"

namespace halograph {
namespace {

/// With fewer nodes and edges, a graph is placed again in less time than keeping it takes.
constexpr std::int64_t tiny_graph = 512;

/// Steps past the last snapshot use that one.
std::int64_t index_of(const Snapshots& graphs, std::int64_t step) {
  return std::min<std::int64_t>(step, std::ssize(graphs) - 1);
}

using OwnGraphs = std::vector<std::shared_ptr<const OwnGraph>>;

OwnGraphs own_graphs(const Sequence& series, const OwnGraphReader& read, Range steps) {
  OwnGraphs own;
  const Snapshots& all = series.graphs;
  for (std::int64_t i = index_of(all, steps.begin); i <= index_of(all, steps.end - 1); ++i)
    own.push_back(read(i));
  return own;
}

NodeList listed(std::span<const NodeId> nodes) {
  return std::make_shared<const std::vector<NodeId>>(nodes.begin(), nodes.end());
}

}  // namespace

std::int64_t edge_channels_of(const Dataset& dataset) {
  for (const Sequence& sequence : dataset.sequences) {
    for (std::size_t i = 0; i < sequence.graphs.size(); ++i) {
      const SnapshotSize size = sequence.graphs.size_of(i);
      if (size.edges > 0 || size.edge_channels > 0) return size.edge_channels;
    }
  }
  return 0;
}

const Partition* stored_partition(const Sequence& sequence, int shards,
                                  std::optional<PartitionBy> by) {
  const std::optional<Partition>& stored = sequence.partition;
  const bool fits =
      stored && stored->shards() == shards && by.value_or(stored->by()) == stored->by();
  return fits ? &*stored : nullptr;
}

bool reads_own_graphs(const Sequence& sequence, int shards, std::optional<PartitionBy> by) {
  return stored_partition(sequence, shards, by) != nullptr && stored_split(sequence) != nullptr;
}

bool WindowGraphs::lasts(const Dataset& dataset, const Sequence& sequence, WindowSize size) {
  return !dataset.independent || !Slicer::is_short(sequence, size) ||
         sequence.nodes() + sequence.graphs.size_of(0).edges >= tiny_graph;
}

WindowGraphs::WindowGraphs(Context& ctx, const Dataset& dataset, const Windows::Options& options)
    : ctx_(ctx),
      dataset_(dataset),
      by_(options.by),
      residence_(options.residence),
      cut_(options.idle.has_value()),
      side_by_side_(dataset.regular() && !cut_),
      edge_channels_(edge_channels_of(dataset)),
      store_(std::make_shared<DeviceStore>(ctx)) {
  for (std::size_t i = 0; !cut_ && i < dataset.sequences.size(); ++i) {
    const Sequence& sequence = dataset.sequences[i];
    if (!lasts(dataset, sequence, {options.window, options.horizon})) continue;
    const Placement placement = place(sequence, true);
    const bool stored = stored_partition(sequence, ctx.grid().shards, by_) != nullptr;
    lasting_.emplace(i, Lasting{placement, listed(placement.nodes()),
                                stored ? own_graph_reader(sequence, ctx.shard()) : nullptr});
  }
  if (side_by_side_) keep_snapshots();
}

Placement WindowGraphs::place(const Sequence& sequence, bool collective) const {
  const int shards = ctx_.grid().shards;
  if (const Partition* stored = stored_partition(sequence, shards, by_)) return {ctx_, *stored};
  const std::vector<Snapshot> graphs = sequence.graphs.sample();
  const PartitionBy by = by_.value_or(PartitionBy::nodes);
  if (collective && (!dataset_.independent || Partition::repays_balancing(graphs, shards)))
    return {ctx_, graphs, by};
  return {ctx_, Partition::quick(graphs, shards, by)};
}

NodeList WindowGraphs::rows_of(std::size_t sequence) const {
  const auto found = lasting_.find(sequence);
  return found != lasting_.end() ? found->second.rows : nullptr;
}

const Placement& WindowGraphs::placement(std::size_t sequence) {
  if (const auto found = lasting_.find(sequence); found != lasting_.end())
    return found->second.placement;
  if (!asked_for_.contains(sequence)) {
    const Sequence& own = dataset_.sequences.at(sequence);
    asked_for_.emplace(
        sequence,
        cut_ ? Placement(ctx_, Partition::quick({Snapshot(own.nodes(), {})}, ctx_.grid().shards))
             : place(own, false));
  }
  return asked_for_.at(sequence);
}

std::int64_t WindowGraphs::own_nodes() const {
  std::int64_t own = 0;
  std::int64_t others = dataset_.nodes();
  for (const auto& [sequence, lasting] : lasting_) {
    own += lasting.placement.rows();
    others -= lasting.placement.partition().nodes();
  }
  // The others are shared evenly.
  return own + samples_of(ctx_.shard(), ctx_.grid().shards, others);
}

void WindowGraphs::keep_snapshots() {
  if (residence_ == Residence::file && !side_by_side_) return;
  holds_all_ = cut_;
  const bool on_device = residence_ == Residence::device || side_by_side_;
  for (auto& [sequence, lasting] : lasting_) {
    if (lasting.kept) continue;
    const Sequence& series = dataset_.sequences[sequence];
    PlacedGraphs::Options options{on_device ? store_ : nullptr};
    if (lasting.read_own)
      options.own = own_graphs(series, lasting.read_own, {0, std::ssize(series.graphs)});
    lasting.kept = std::make_shared<PlacedGraphs>(
        lasting.placement, lasting.read_own ? std::vector<Snapshot>() : series.graphs.all(),
        options);
  }
}

std::vector<Snapshot> WindowGraphs::snapshots(std::int32_t sequence, Range steps,
                                              Read& read) const {
  const Snapshots& all = dataset_.sequences[sequence].graphs;
  std::vector<Snapshot> graphs;
  for (std::int64_t i = index_of(all, steps.begin); i <= index_of(all, steps.end - 1); ++i) {
    if (holds_all_) {
      graphs.push_back(all[i]);
      continue;
    }
    const auto [place, is_new] = read.try_emplace({sequence, i});
    if (is_new) place->second = all.read(i);
    graphs.push_back(place->second);
  }
  return graphs;
}

std::int64_t WindowGraphs::cost(const Window& window, const Chooser& choose) const {
  const Sequence& own = dataset_.sequences[window.sequence];
  const std::int64_t nodes = choose ? std::ssize(choose(window)) : own.nodes();
  std::int64_t total = 0;
  for (std::int64_t step = window.first; step < window.origin(); ++step)
    total += nodes + own.graphs.size_of(index_of(own.graphs, step)).edges;
  return total;
}

WindowGraphs::Layout WindowGraphs::lay_side_by_side(const BatchPlan& plan) const {
  const Lasting& lasting = lasting_.at(0);
  Layout layout{{.plan = plan, .parts = {lasting.kept}}, {}, true};
  for (std::int64_t at = ctx_.replica(); at < std::ssize(plan.windows); at += ctx_.grid().replicas)
    layout.samples.push_back({at, std::ssize(layout.samples)});
  layout.nodes.resize(layout.samples.size(), lasting.rows);
  return layout;
}

WindowGraphs::Layout WindowGraphs::lay_out(const BatchPlan& plan, const Chooser& choose) const {
  std::vector<Batch::Sample> samples =
      deal_windows(ctx_, plan, [&](const Window& window) { return cost(window, choose); });
  const std::int64_t count = std::ssize(samples);
  std::vector<std::shared_ptr<const PlacedGraphs>> parts(count);
  std::vector<NodeList> nodes(count);
  std::vector<std::vector<Snapshot>> graphs(count);
  std::vector<OwnGraphs> own(count);
  Read read;
  std::int64_t work = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    const Window& window = plan.windows[samples[i].position];
    const auto lasting = lasting_.find(window.sequence);
    if (lasting != lasting_.end()) {
      nodes[i] = lasting->second.rows;
      parts[i] = lasting->second.kept;
    }
    if (parts[i]) continue;
    const std::int32_t first =
        std::clamp(plan.first_step_of(window), window.first, window.origin() - 1);
    const Range steps{first, std::min(first + plan.steps, window.origin())};
    if (lasting != lasting_.end() && lasting->second.read_own) {
      own[i] = own_graphs(dataset_.sequences[window.sequence], lasting->second.read_own, steps);
      continue;
    }
    graphs[i] = snapshots(window.sequence, steps, read);
    for (const Snapshot& graph : graphs[i]) work += tiny_graph + std::ssize(graph.edges());
  }
  for_each_task(count, work, [&](std::int64_t i) {
    if (parts[i]) return;
    const Window& window = plan.windows[samples[i].position];
    std::optional<Placement> placement;
    if (choose) {
      const std::vector<NodeId> chosen = choose(window);
      for (Snapshot& graph : graphs[i]) graph = graph.cut_to(chosen);
      placement.emplace(
          ctx_, Partition::quick(graphs[i], ctx_.grid().shards, by_.value_or(PartitionBy::nodes)));
      nodes[i] = listed(pick_rows(chosen, std::ssize(chosen), 1, placement->nodes()));
    } else if (nodes[i]) {
      placement = lasting_.at(window.sequence).placement;
    } else {
      placement = place(dataset_.sequences[window.sequence], false);
      nodes[i] = listed(placement->nodes());
    }
    parts[i] = std::make_shared<PlacedGraphs>(
        *placement, std::move(graphs[i]),
        PlacedGraphs::Options{.first_step = std::max(plan.first_step_of(window), window.first),
                              .own = std::move(own[i])});
  });
  return {halograph::lay_out(plan, std::move(samples), std::move(parts)), std::move(nodes)};
}

}  // namespace halograph
