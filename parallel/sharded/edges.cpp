#include <fmt/format.h>

#include <limits>

#include <halograph/core/autograd.hpp>
#include <halograph/core/ops.hpp>
#include <halograph/parallel/edges.hpp>
#include <halograph/parallel/halo_exchange.hpp>

#include "sharded/edge_lists.hpp"
#include "sharded/exchange_rows.hpp"

namespace halograph {
namespace {

/// For each edge, the highest score into its target, on any shard.
Tensor highest_at_targets(const DeviceGraph& graph, const Tensor& scores) {
  const RowIndex& targets = graph.edge_lists().targets;
  const DeviceHalo& halo = graph.target_halo();
  const Tensor highest =
      Tensor::full(graph.context(), {targets.rows(), scores.dim(1), scores.dim(2)},
                   std::numeric_limits<float>::lowest());
  targets.raise(scores, highest);
  const Tensor owned = slice(highest, 0, graph.placement().rows());
  if (halo.used) {
    halo.shared.raise(
        exchange_rows(halo.routes, true, slice(highest, owned.dim(0), halo.halo_rows())), owned);
  }
  return at_targets(graph, owned);
}

void require_edges(std::string_view op, const DeviceGraph& graph, const Tensor& values,
                   const Shape& rest) {
  const std::int64_t edges = std::ssize(graph.shard().edges);
  if (values.shape() == Shape{edges, rest[0], rest[1]}) return;
  throw Error(fmt::format("{}: needs [{} edges, {}, {}], but got {}", op, edges, rest[0], rest[1],
                          to_string(values.shape())));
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
  graph.placement().require_features("at_targets", x, 3);
  return graph.edge_lists().targets.gather(with_halo(graph.target_halo(), x));
}

Tensor sum_at_targets(const DeviceGraph& graph, const Tensor& messages) {
  return halo_sum(graph, graph.edge_lists().targets.sum_into_rows(messages));
}

Tensor edge_softmax(const DeviceGraph& graph, const Tensor& scores) {
  require_edges("edge_softmax", graph, scores, {scores.dim(-2), scores.dim(-1)});
  const Tensor powers = exp(scores - highest_at_targets(graph, scores.detach()));
  return powers / at_targets(graph, sum_at_targets(graph, powers));
}

Tensor propagate(const DeviceGraph& graph, const Tensor& weights, const Tensor& x) {
  require_edges("propagate", graph, weights, {1, 1});
  const EdgeLists& lists = graph.edge_lists();
  const Tensor sources = halo_exchange(graph, x);
  const Tensor sorted = lists.by_target.order.gather(weights);
  const std::int64_t batch = x.dim(1);
  Result result("propagate", {sources, sorted}, {lists.targets.rows(), batch, x.dim(2)});
  multiply(lists.by_target, sorted, batch, sources.view(), {result.view()});
  return halo_sum(graph,
                  result.with_backward([graph, batch, sources, given = weights.detach(),
                                        d_sources = Gradient(sources),
                                        d_sorted = Gradient(sorted)](kernels::View upstream) {
                    const EdgeLists& own = graph.edge_lists();
                    if (d_sorted.wanted()) {
                      // Nothing else uses the sorted weights, so their gradient is written whole.
                      graph.context().run(kernels::SampledProduct{
                          own.by_target.block.csr(), own.by_target.row_of.as<std::int32_t>(), batch,
                          upstream, sources.view(), d_sorted.destination().view});
                    }
                    if (d_sources.wanted())
                      multiply(own.by_source, own.by_source.order.gather(given), batch, upstream,
                               d_sources.destination());
                  }));
}

}  // namespace halograph
