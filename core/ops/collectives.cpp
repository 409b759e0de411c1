#include "layout.hpp"

// Sums and maxima over the shards of a replica, over the replicas of a shard, or over all ranks.
namespace halograph {
namespace {

/// Each rank gets every member's values, and folds them in the members' order.
Tensor over_group(const Tensor& x, bool replicas, bool maximum) {
  Context& ctx = x.context();
  const int members = replicas ? ctx.grid().replicas : ctx.grid().shards;
  if (members == 1) return x;
  const Tensor all = Tensor::empty(ctx, {members, x.size()});
  ctx.run(
      kernels::copy(x.view().flat(), {select(all, replicas ? ctx.replica() : ctx.shard()).view()}));
  ctx.run(AllGather{all.view(), replicas});
  Tensor folded = Tensor::empty(ctx, x.shape(), x.sharding());
  reduce_into(all, 2, maximum, {folded.view()});
  return folded;
}

/// Of contiguous reals, which it may overwrite.
Tensor summed(const Tensor& x, bool shards, bool replicas) {
  const Grid grid = x.context().grid();
  if ((!shards && grid.shards > 1) || (!replicas && grid.replicas > 1))
    return over_group(x, replicas, false);
  x.context().run(AllReduce{x.view()});
  return x;
}

/// The ranks that hold a tensor alike.
Sharding complement(Sharding sharding) {
  return {sharding.shard_axes == 0 ? 1U : 0U, sharding.replica_axes == 0 ? 1U : 0U};
}

}  // namespace

Tensor sum_over_parts(const Tensor& x, Sharding parts) {
  Context& ctx = x.context();
  const bool shards = parts.shard_axes != 0 && ctx.grid().shards > 1;
  const bool replicas = parts.replica_axes != 0 && ctx.grid().replicas > 1;
  const Sharding left{parts.shard_axes != 0 ? 0 : x.sharding().shard_axes,
                      parts.replica_axes != 0 ? 0 : x.sharding().replica_axes};
  if (!shards && !replicas) return x.with_sharding(left);
  const Tensor own = Tensor::empty(ctx, x.shape(), left);
  copy_into(x, own);
  return Result::of("a sum over ranks", {x}, summed(own, shards, replicas))
      .with_backward([shards, replicas, d_x = Gradient(x)](const Tensor& upstream) {
        d_x.add(summed(upstream, shards, replicas));
      });
}

Tensor sum_over_ranks(const Tensor& x) {
  context_of("sum_over_ranks", x);
  return sum_over_parts(x, Sharding::features());
}

Tensor max_over_parts(const Tensor& x, Sharding parts) {
  const Tensor over_shards = parts.shard_axes != 0 ? over_group(x, false, true) : x;
  return parts.replica_axes != 0 ? over_group(over_shards, true, true) : over_shards;
}

Tensor completed_gradient(const Tensor& part, Sharding sharding) {
  return sum_over_parts(part.with_sharding(sharding), complement(sharding));
}

Tensor own_part_of_gradient(const Tensor& all, Sharding sharding) {
  const Context& ctx = all.context();
  const bool first = (sharding.shard_axes != 0 || ctx.shard() == 0) &&
                     (sharding.replica_axes != 0 || ctx.replica() == 0);
  return first ? all : zeros_like(all);
}

}  // namespace halograph
