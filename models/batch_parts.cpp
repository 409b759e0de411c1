#include "batch_parts.hpp"

#include <halograph/core/op.hpp>
#include <halograph/core/ops.hpp>

namespace halograph {
namespace {

Tensor unsquashed(const Tensor& x, double knee) {
  return fuse(x.context(), [&] { return (exp(x / knee) - exp(x / -knee)) * (knee / 2); });
}

}  // namespace

Tensor whole_window(const Batch& batch, std::int64_t window) {
  const Steps& steps = batch.inputs;
  if (steps.stacked().defined() && steps.size() == window)
    return permute(steps.stacked(), {1, 2, 0, 3});
  // In a union, an earlier step has the first rows of the last one.
  const Tensor last = steps.x(steps.size() - 1);
  std::vector<Tensor> all;
  all.reserve(window);
  for (std::int64_t step = steps.size() - window; step < steps.size(); ++step) {
    const Tensor x = step < 0 ? zeros_like(last) : steps.x(step);
    const std::int64_t lacking = last.dim(0) - x.dim(0);
    all.push_back((lacking == 0 ? x : pad(local(x), 0, 0, lacking)).with_sharding(last.sharding()));
  }
  return stack(all, -2);
}

Lags::Lags(const Tensor& ahead, const Channels& channels) {
  constexpr std::int64_t lead = Channels::lag_lead;
  const Tensor blocks =
      unflatten(slice_channels(ahead, channels.ahead_lags(),
                               channels.ahead_analogues() - channels.ahead_lags()),
                -1, {channels.season_count(), 3, lead + channels.horizon, channels.targets});
  const Tensor all = flatten(plain_levels(slice(blocks, -3, 0, 2)), -4, -3);
  before = clamp(slice(all, -2, 0, lead), -longest_pull, longest_pull);
  coming = slice(all, -2, lead, channels.horizon) -
           (slice(all, -2, lead - 1, 1) - slice(before, -2, lead - 1, 1));
  given = slice(select(blocks, -3, 2), -2, lead, channels.horizon);
}

Tensor squashed_values(const Tensor& plain) {
  return fuse(plain.context(), [&] {
    // Below 0 the sum would lose its digits.
    const Tensor size = log(abs(plain) + sqrt(plain * plain + 1));
    return size * plain * rsqrt(plain * plain, 1e-12);
  });
}

Tensor plain_values(const Tensor& squashed) { return unsquashed(squashed, 1); }
Tensor plain_levels(const Tensor& squashed) { return unsquashed(squashed, 3); }

}  // namespace halograph
