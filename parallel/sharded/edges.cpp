#include <fmt/format.h>

#include <limits>

#include <halograph/parallel/edges.hpp>
#include <halograph/parallel/halo_exchange.hpp>
#include <halograph/parallel/rows.hpp>

#include "sharded/edge_lists.hpp"
#include "sharded/exchange_rows.hpp"

namespace halograph {
namespace {

void require_edges(std::string_view op, const DeviceGraph& graph, const Tensor& values) {
  require_rows(op, graph.context(), values, std::ssize(graph.shard().edges), "edges");
}

/// For each node, the highest value on an edge into it, on any shard. A constant.
Tensor highest_at_targets(const DeviceGraph& graph, const Tensor& values) {
  const RowIndex& targets = graph.edge_lists().targets;
  const DeviceHalo& halo = graph.target_halo();
  return on_rows(values.detach(), [&](const Tensor& own) {
    const Tensor highest = Tensor::full(graph.context(), {targets.rows(), own.dim(1), own.dim(2)},
                                        std::numeric_limits<float>::lowest(), Sharding::whole());
    targets.raise(own, highest);
    Tensor owned = slice(highest, 0, graph.placement().rows());
    if (halo.used)
      halo.shared.raise(
          exchange_rows(halo.routes, true, slice(highest, owned.dim(0), halo.halo_rows())), owned);
    return owned;
  });
}

void multiply(const EdgeLists::Pattern& pattern, const Tensor& weights, std::int64_t batch,
              kernels::View in, kernels::Destination out) {
  kernels::Csr matrix = pattern.block.csr();
  matrix.weights = weights.view().data;
  weights.context().run(kernels::SparseProduct{matrix, batch, in, out});
}

}  // namespace

Tensor at_sources(const DeviceGraph& graph, const Tensor& x) {
  return graph.edge_lists().sources.gather(halo_exchange(graph, x));
}

Tensor at_targets(const DeviceGraph& graph, const Tensor& x) {
  graph.placement().require_features("at_targets", x);
  return graph.edge_lists().targets.gather(with_halo(graph.target_halo(), x));
}

Tensor sum_at_targets(const DeviceGraph& graph, const Tensor& messages) {
  require_edges("sum_at_targets", graph, messages);
  return halo_sum(graph, graph.edge_lists().targets.sum_into_rows(messages));
}

Tensor mean_at_targets(const DeviceGraph& graph, const Tensor& messages) {
  const Tensor sums = sum_at_targets(graph, messages);
  const Tensor ones = Tensor::full(graph.context(), {messages.dim(-3), 1, 1}, 1, Sharding::nodes());
  return mean_of(sums, sum_at_targets(graph, ones));
}

Tensor max_at_targets(const DeviceGraph& graph, const Tensor& messages) {
  require_edges("max_at_targets", graph, messages);
  const Tensor highest = highest_at_targets(graph, messages);
  return mean_of_highest(messages, highest, at_targets(graph, highest),
                         [&](const Tensor& x) { return sum_at_targets(graph, x); });
}

Tensor edge_softmax(const DeviceGraph& graph, const Tensor& scores) {
  require_edges("edge_softmax", graph, scores);
  const Tensor powers = exp(scores - at_targets(graph, highest_at_targets(graph, scores)));
  return powers / at_targets(graph, sum_at_targets(graph, powers));
}

Tensor propagate(const DeviceGraph& graph, const Tensor& weights, const Tensor& x) {
  require_edges("propagate", graph, weights);
  if (weights.shape() != Shape{weights.dim(-3), 1, 1})
    throw Error(fmt::format("propagate: needs weights of [{} edges, 1, 1], but got {}",
                            weights.dim(-3), to_string(weights.shape())));
  const EdgeLists& lists = graph.edge_lists();
  const Tensor given = local(weights);
  const Tensor sorted = lists.by_target.order.gather(given);
  const auto sum_by_target = [&](const Tensor& sources) {
    const std::int64_t batch = sources.dim(1);
    Result result("propagate", {sources, sorted}, {lists.targets.rows(), batch, sources.dim(2)});
    multiply(lists.by_target, sorted, batch, sources.view(), {result.view()});
    return result.with_backward([graph, batch, sources, given = given.detach(),
                                 d_sources = Gradient(sources),
                                 d_sorted = Gradient(sorted)](kernels::View upstream) {
      const EdgeLists& own = graph.edge_lists();
      if (d_sorted.wanted()) {
        // Nothing else uses the sorted weights, so their gradient is written whole.
        graph.context().run(kernels::SampledProduct{
            own.by_target.block.csr(), own.by_target.row_of.as<std::int32_t>(), batch, upstream,
            sources.view(), d_sorted.destination().view});
      }
      if (d_sources.wanted())
        multiply(own.by_source, own.by_source.order.gather(given), batch, upstream,
                 d_sources.destination());
    });
  };
  return halo_sum(graph, on_rows(halo_exchange(graph, x), sum_by_target));
}

}  // namespace halograph
