#include <halograph/core/op.hpp>
#include <halograph/nn/dense_graph.hpp>
#include <halograph/parallel/pooling.hpp>

namespace halograph {

DenseGraph::DenseGraph(Placement nodes, const Tensor& a, const Tensor& b,
                       const std::function<Tensor(const Tensor&)>& weigh)
    : nodes_(std::move(nodes)) {
  // Each shard has all nodes in an order of its own, which only its own weights meet.
  const Tensor all = squeeze(local(all_nodes(nodes_, b)), 1);
  weights_ = weigh(matmul(a, transpose(all)));
}

Tensor DenseGraph::propagate(const Tensor& x) const {
  const Tensor all = flatten(local(all_nodes(nodes_, x)), 1, 2);
  return matmul(local(weights_), all).reshape(x.shape()).with_sharding(x.sharding());
}

Tensor DenseGraph::as_one_graph(const Placement& rows, const Tensor& x,
                                const std::function<Tensor(const Tensor&)>& transform) const {
  if (!rows.joined()) return transform(x);
  const std::int64_t parts = std::ssize(rows.parts());
  const Tensor samples =
      flatten(transpose(unflatten(local(x), 0, {parts, nodes_.rows()}), 0, 1), 1, 2);
  const Tensor y = local(transform(samples.with_sharding(Sharding::features())));
  return flatten(transpose(unflatten(y, 1, {parts, x.dim(1)}), 0, 1), 0, 1)
      .with_sharding(x.sharding());
}

}  // namespace halograph
