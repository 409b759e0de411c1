#pragma once

#include <halograph/core/op.hpp>
#include <halograph/parallel/placement.hpp>

/// What the ops on nodes and edges share.
namespace halograph {

/// That of a tensor which has turned out to hold nodes or edges.
[[nodiscard]] inline Sharding confirmed(Sharding sharding) {
  return {sharding.shard_axes, sharding.replica_axes};
}

/// Applies `op` to `[..., rows, batch, channels]`. It gets this rank's part as contiguous reals of
/// three axes with no sharding, in which any leading axes count as further samples.
template <class Op>
[[nodiscard]] Tensor on_rows(const Tensor& x, const Op& op) {
  if (x.ndim() == 3) return op(dense(local(x))).with_sharding(confirmed(x.sharding()));
  Shape shape = x.shape();
  const Tensor by_row = transpose(flatten(local(x), 0, -4), 0, 1);
  const Tensor y = op(dense(flatten(by_row, 1, 2)));
  shape.end()[-3] = y.dim(0);
  shape.back() = y.dim(2);
  return transpose(unflatten(y, 1, {by_row.dim(1), by_row.dim(2)}), 0, 1)
      .reshape(shape)
      .with_sharding(confirmed(x.sharding()));
}

/// Throws unless `x` is this context's `[..., rows, batch, channels]`, split by those rows. `what`
/// says what they are.
void require_rows(std::string_view op, const Context& ctx, const Tensor& x, std::int64_t rows,
                  std::string_view what);

/// Each group's `highest` of `x`, or 0 for an empty one, with a gradient that the elements which
/// reach it share. `of_own_group` is that for each element, and `add_up` sums over each group.
template <class Sum>
[[nodiscard]] Tensor mean_of_highest(const Tensor& x, const Tensor& highest,
                                     const Tensor& of_own_group, const Sum& add_up) {
  // A NaN reaches any maximum, and so shows in the result.
  const Tensor reached = 1 - (x < of_own_group);
  const Tensor counts = add_up(reached);
  const Tensor means = mean_of(add_up(where(reached, x, 0)), counts);
  return with_gradient_of(
      where(abs(means.detach()) < HUGE_VAL, where(counts, highest, 0), means.detach()), means);
}

/// The first `rows` rows of features on a union of graphs, which are those of its first parts.
[[nodiscard]] inline Tensor first_rows(const Tensor& x, std::int64_t rows) {
  return rows == x.dim(0) ? x : slice(local(x), 0, rows).with_sharding(x.sharding());
}

}  // namespace halograph
