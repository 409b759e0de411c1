#include <halograph/core/ops.hpp>
#include <halograph/nn/dense_graph.hpp>
#include <halograph/parallel/pooling.hpp>

namespace halograph {

DenseGraph::DenseGraph(Placement nodes, const Tensor& a, const Tensor& b,
                       const std::function<Tensor(const Tensor&)>& weigh)
    : nodes_(std::move(nodes)) {
  const Tensor all = all_nodes(nodes_, b);
  weights_ = weigh(matmul(a, swap_axes(all.reshape({all.dim(0), all.dim(2)}))));
}

Tensor DenseGraph::propagate(const Tensor& x) const {
  const Tensor all = all_nodes(nodes_, x);
  return matmul(weights_, all.reshape({all.dim(0), x.dim(1) * x.dim(2)})).reshape(x.shape());
}

Tensor DenseGraph::as_one_graph(const Placement& rows, const Tensor& x,
                                const std::function<Tensor(const Tensor&)>& transform) const {
  const std::int64_t parts = std::ssize(rows.parts());
  if (parts == 1) return transform(x);
  const std::int64_t nodes = nodes_.rows();
  const std::int64_t batch = x.dim(1);
  const Tensor y = transform(swap_axes(x.reshape({parts, nodes, batch, x.dim(2)}))
                                 .reshape({nodes, parts * batch, x.dim(2)}));
  return swap_axes(y.reshape({nodes, parts, batch, y.dim(2)})).reshape({x.dim(0), batch, y.dim(2)});
}

}  // namespace halograph
