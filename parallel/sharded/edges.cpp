#include <fmt/format.h>

#include <limits>

#include <halograph/parallel/edges.hpp>
#include <halograph/parallel/halo_exchange.hpp>
#include <halograph/parallel/rows.hpp>

#include "sharded/edge_lists.hpp"
#include "sharded/exchange_rows.hpp"
#include "sharded/user_rows.hpp"

namespace halograph {
namespace {

UserRows edges_of(std::string_view op, const DeviceGraph& graph) {
  if (graph.placement().joined()) {
    throw Error(fmt::format(
        "{}: a batch of several graphs has no single order of edges. Give each Frame its "
        "edge_features, and read results with the loader's predict",
        op));
  }
  const Snapshot& snapshot = graph.snapshot();
  if (snapshot.merged_edges() > 0) {
    throw Error(fmt::format(
        "{}: the snapshot merged {} repeated edge(s), so values cannot follow the order in which "
        "its edges were given. Give each edge once, or give the snapshot edge features, which keep "
        "repeats apart",
        op, snapshot.merged_edges()));
  }
  const std::vector<std::int32_t>& own = graph.shard().edges;
  return {graph.context(), "edges", std::ssize(snapshot.edges()), std::ssize(own),
          [&snapshot, &own](std::int64_t row) { return snapshot.given_position(own[row]); }};
}

Tensor from_given_order(std::string_view op, const DeviceGraph& graph, const Tensor& whole) {
  require_context(op, graph.context(), whole);
  const UserRows edges = edges_of(op, graph);
  if (whole.sharding().shard_axes != 0 || whole.ndim() < 3 || whole.dim(-3) != edges.total) {
    throw Error(
        fmt::format("{}: needs a whole tensor of [..., {} edges, batch, channels], but got {}", op,
                    edges.total, to_string(whole.shape())));
  }
  return graph.given_edges().gather(whole).with_sharding(
      {Sharding::nodes().shard_axes, whole.sharding().replica_axes});
}

/// Values for this shard's edges, from those or from a whole tensor.
Tensor on_own_edges(std::string_view op, const DeviceGraph& graph, const Tensor& values) {
  require_context(op, graph.context(), values);
  if (values.sharding().shard_axes == 0) return from_given_order(op, graph, values);
  require_rows(op, graph.context(), values, graph.edge_rows(), "edges");
  return values;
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

template <class T>
Tensor scatter_edges(const DeviceGraph& graph, const std::vector<T>& values, const Shape& shape) {
  return edges_of("scatter_edges", graph).scatter("scatter_edges", values, shape);
}

template <class T>
std::vector<T> gather_edges(const DeviceGraph& graph, const Tensor& features) {
  return edges_of("gather_edges", graph).gather<T>("gather_edges", features);
}

template Tensor scatter_edges(const DeviceGraph&, const std::vector<float>&, const Shape&);
template Tensor scatter_edges(const DeviceGraph&, const std::vector<double>&, const Shape&);
template std::vector<float> gather_edges(const DeviceGraph&, const Tensor&);
template std::vector<double> gather_edges(const DeviceGraph&, const Tensor&);

Tensor own_edges(const DeviceGraph& graph, const Tensor& whole) {
  return from_given_order("own_edges", graph, whole);
}

Tensor at_sources(const DeviceGraph& graph, const Tensor& x) {
  return graph.edge_lists().sources.gather(halo_exchange(graph, x));
}

Tensor at_targets(const DeviceGraph& graph, const Tensor& x) {
  graph.placement().require_features("at_targets", x);
  return graph.edge_lists().targets.gather(with_halo(graph.target_halo(), x));
}

Tensor sum_at_targets(const DeviceGraph& graph, const Tensor& messages) {
  const Tensor own = on_own_edges("sum_at_targets", graph, messages);
  return halo_sum(graph, graph.edge_lists().targets.sum_into_rows(own));
}

Tensor mean_at_targets(const DeviceGraph& graph, const Tensor& messages) {
  const Tensor sums = sum_at_targets(graph, messages);
  const Tensor ones =
      Tensor::full(graph.context(), {graph.edge_rows(), 1, 1}, 1, Sharding::nodes());
  return mean_of(sums, sum_at_targets(graph, ones));
}

Tensor max_at_targets(const DeviceGraph& graph, const Tensor& messages) {
  const Tensor own = on_own_edges("max_at_targets", graph, messages);
  const Tensor highest = highest_at_targets(graph, own);
  return mean_of_highest(own, highest, at_targets(graph, highest),
                         [&](const Tensor& x) { return sum_at_targets(graph, x); });
}

Tensor edge_softmax(const DeviceGraph& graph, const Tensor& scores) {
  const Tensor own = on_own_edges("edge_softmax", graph, scores);
  const Tensor powers = exp(own - at_targets(graph, highest_at_targets(graph, own)));
  return powers / at_targets(graph, sum_at_targets(graph, powers));
}

Tensor propagate(const DeviceGraph& graph, const Tensor& weights, const Tensor& x) {
  const Tensor given = dense(local(on_own_edges("propagate", graph, weights)));
  if (weights.shape() != Shape{weights.dim(-3), 1, 1})
    throw Error(fmt::format("propagate: needs weights of [{} edges, 1, 1], but got {}",
                            weights.dim(-3), to_string(weights.shape())));
  const EdgeLists& lists = graph.edge_lists();
  const Tensor sorted = lists.target_order.gather(given);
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
        graph.context().run(
            kernels::SampledProduct{own.by_target.block.csr(), own.sorted_targets.csr().columns,
                                    batch, upstream, sources.view(), d_sorted.destination().view});
      }
      if (!d_sources.wanted()) return;
      const Tensor by_source = Tensor::empty(graph.context(), given.shape());
      if (given.size() > 0) {
        graph.context().run(kernels::PackHalo{own.by_source.edges.csr().columns, 1, given.view(),
                                              by_source.view()});
      }
      multiply(own.by_source, by_source, batch, upstream, d_sources.destination());
    });
  };
  return halo_sum(graph, on_rows(halo_exchange(graph, x), sum_by_target));
}

}  // namespace halograph
