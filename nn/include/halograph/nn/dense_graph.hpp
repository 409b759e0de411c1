#pragma once

#include <functional>

#include <halograph/parallel/placement.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// A graph that links every node to every other, with weights that may be learned. A shard holds
/// its own nodes' rows and hears from all nodes, so memory grows with the square of their number.
/// Calls are collective over the shards of a replica.
class DenseGraph {
 public:
  /// Node t hears from node s with the weight `weigh(a[t] . b[s])`, where `weigh` takes all of t's
  /// products along the last axis. `a` and `b` are `[nodes, 1, channels]`.
  DenseGraph(Placement nodes, const Tensor& a, const Tensor& b,
             const std::function<Tensor(const Tensor&)>& weigh);

  /// One hop on `[..., nodes, batch, channels]`.
  [[nodiscard]] Tensor propagate(const Tensor& x) const;
  /// `[A x, A A x, ...] weight`, with as many hops as `weight` has times x's channels in rows. On
  /// one shard, a GPU fuses up to 4 hops of up to 32 channels, if A fits its shared memory.
  [[nodiscard]] Tensor diffuse(const Tensor& x, const Tensor& weight) const;

  /// Features on a union of copies of the nodes, as further samples of the nodes themselves.
  [[nodiscard]] Tensor as_samples(const Placement& rows, const Tensor& x) const;
  /// Applies `transform` to those, and puts its result back on the union.
  [[nodiscard]] Tensor as_one_graph(const Placement& rows, const Tensor& x,
                                    const std::function<Tensor(const Tensor&)>& transform) const;

 private:
  Placement nodes_;
  Tensor weights_;
};

}  // namespace halograph
