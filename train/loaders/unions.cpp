#include <halograph/train/unions.hpp>

#include <algorithm>

#include <halograph/graph/batching.hpp>
#include <halograph/graph/own_graph.hpp>

namespace halograph {

PlacedGraphs::PlacedGraphs(Placement placement, std::vector<Snapshot> graphs, Options options)
    : placement_(std::move(placement)), graphs_(std::move(graphs)), options_(std::move(options)) {
  const std::vector<std::vector<NodeId>>& vacated = options_.vacated;
  const auto& own = options_.own;
  for (const auto& part : own) graphs_.push_back(part->edges);
  same_as_.reserve(graphs_.size());
  for (std::int32_t i = 0; i < std::ssize(graphs_); ++i) {
    // All shards must find the same repeats, so it is not enough that one's part is the same.
    const bool same = i > 0 &&
                      (own.empty() ? graphs_[i] == graphs_[i - 1] : own[i] == own[i - 1]) &&
                      (vacated.empty() || vacated[i] == vacated[i - 1]);
    same_as_.push_back(same ? same_as_.back() : i);
  }
}

std::size_t PlacedGraphs::index(std::int64_t step) const {
  return std::clamp<std::int64_t>(step - options_.first_step, 0, std::ssize(graphs_) - 1);
}

std::int64_t PlacedGraphs::cost(const Window& window) const {
  std::int64_t total = 0;
  for (std::int32_t step = window.first; step < window.origin(); ++step)
    total += cost_of(snapshot(step));
  return total;
}

DeviceGraph PlacedGraphs::graph(std::int64_t step) const {
  const std::size_t first = same_as_[index(step)];
  if (first < kept_.size()) {
    if (const std::optional<DeviceGraph>& known = kept_[first]) return *known;
  }
  const bool keep = options_.store && options_.store->admit(graphs_[first]);
  const std::shared_ptr<DeviceStore> store = keep ? options_.store : nullptr;
  const auto vacated = options_.vacated.empty() ? std::vector<NodeId>() : options_.vacated[first];
  DeviceGraph graph = !options_.own.empty()
                          ? DeviceGraph(placement_, options_.own[first], store)
                          : DeviceGraph(placement_, graphs_[first], vacated, store);
  if (!keep && (options_.store || same_as_.back() > 0)) return graph;
  kept_.resize(same_as_.back() + 1);
  return kept_[first].emplace(std::move(graph));
}

std::vector<Batch::Sample> deal_windows(const Context& ctx, const BatchPlan& plan,
                                        const std::function<std::int64_t(const Window&)>& cost) {
  std::vector<int> replicas(plan.windows.size());
  if (ctx.grid().replicas > 1) {
    std::vector<std::int64_t> costs(plan.windows.size());
    std::ranges::transform(plan.windows, costs.begin(), cost);
    replicas = deal_by_cost(costs, ctx.grid().replicas);
  }
  std::vector<Batch::Sample> samples;
  for (std::int64_t position = 0; position < std::ssize(replicas); ++position) {
    if (replicas[position] == ctx.replica()) samples.push_back({position});
  }
  std::stable_sort(samples.begin(), samples.end(), [&](const auto& a, const auto& b) {
    return plan.windows[a.position].steps > plan.windows[b.position].steps;
  });
  return samples;
}

UnionLayout lay_out(const BatchPlan& plan, std::vector<Batch::Sample> samples,
                    std::vector<std::shared_ptr<const PlacedGraphs>> parts) {
  UnionLayout layout{plan, std::move(samples), std::vector<std::int64_t>(plan.steps),
                     std::move(parts)};
  std::int64_t row = 0;
  for (std::size_t i = 0; i < layout.samples.size(); ++i) {
    Batch::Sample& sample = layout.samples[i];
    const std::int64_t rows = layout.parts.at(i)->placement().rows();
    sample.first_row = std::exchange(row, row + rows);
    for (std::int32_t step = 0; step < plan.steps; ++step) {
      if (plan.step_of(plan.windows[sample.position], step) >= 0) layout.rows[step] += rows;
    }
  }
  return layout;
}

std::vector<DeviceGraph> join_graphs(Context& ctx, const UnionLayout& layout,
                                     std::int64_t edge_channels) {
  const BatchPlan& plan = layout.plan;
  std::vector<Placement> placements;
  std::vector<std::int64_t> positions;
  placements.reserve(layout.samples.size());
  positions.reserve(layout.samples.size());
  for (std::size_t i = 0; i < layout.samples.size(); ++i) {
    placements.push_back(layout.parts[i]->placement());
    positions.push_back(layout.samples[i].position);
  }
  const Placement all = Placement::join(ctx, placements, positions);

  std::vector<DeviceGraph> graphs;
  std::vector<DeviceGraph> before;
  graphs.reserve(plan.steps);
  for (std::int32_t step = 0; step < plan.steps; ++step) {
    std::vector<DeviceGraph> parts;
    for (std::size_t i = 0; i < positions.size(); ++i) {
      const std::int32_t at = plan.step_of(plan.windows[positions[i]], step);
      if (at < 0) break;
      const PlacedGraphs& own = *layout.parts[i];
      parts.push_back(i < before.size() && own.repeats(at) ? before[i] : own.graph(at));
    }
    graphs.push_back(
        step > 0 && parts == before
            ? graphs.back()
            : DeviceGraph::join(all.first_parts(std::ssize(parts)), parts, edge_channels));
    before = std::move(parts);
  }
  return graphs;
}

}  // namespace halograph
