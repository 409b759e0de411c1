#include <halograph/core/op.hpp>
#include <halograph/kernels/layer_ops.hpp>
#include <halograph/nn/norms.hpp>

namespace halograph {

LayerNorm::LayerNorm(Context& ctx, std::int64_t channels, const std::string& name) {
  const std::string own = name_or(ctx, name, "layer_norm");
  require_size(own, "channels", channels);
  scale_ = add_parameter(own + ".scale", Tensor::full(ctx, {channels}, 1));
  shift_ = add_parameter(ctx, own + ".shift", {channels}, 0);
}

Tensor LayerNorm::operator()(const Tensor& x) const {
  return layer_norm(x, scale_, shift_, kernels::norm_epsilon);
}

BatchNorm::BatchNorm(Context& ctx, std::int64_t channels, const std::string& name) {
  const std::string own = name_or(ctx, name, "batch_norm");
  require_size(own, "channels", channels);
  scale_ = add_parameter(own + ".scale", Tensor::full(ctx, {channels}, 1));
  shift_ = add_parameter(ctx, own + ".shift", {channels}, 0);
  mean_ = add_parameter(own + ".mean", Tensor::zeros(ctx, {channels}), false);
  variance_ = add_parameter(own + ".variance", Tensor::full(ctx, {channels}, 1), false);
}

Tensor BatchNorm::operator()(const DeviceGraph& graph, const Tensor& x) const {
  graph.placement().require_features("BatchNorm", x);
  Context& ctx = graph.context();
  const auto finish = [&](const Tensor& mean, const Tensor& variance) {
    const Tensor factor =
        fuse(ctx, [&] { return scale_ * rsqrt(variance, kernels::norm_epsilon); });
    return fuse(ctx, [&] { return (x - mean) * factor + shift_; });
  };
  if (!is_training(ctx)) return finish(mean_, variance_);

  const auto total = [&](const Tensor& y) {
    const Tensor present =
        graph.presence().defined()
            ? where(unsqueeze(graph.presence(), -1).with_sharding(Sharding::nodes()), y, 0)
            : y;
    return sum(flatten(present, 0, -2), 0);
  };
  const Tensor count = total(full_like(slice_channels(x, 0, 1), 1));
  const Tensor mean = mean_of(total(x), count);
  // The variance is least at the mean, so it has no gradient for that.
  const Tensor squares = fuse(ctx, [&] {
    const Tensor centred = x - mean.detach();
    return centred * centred;
  });
  const Tensor variance = mean_of(total(squares), count);
  const std::vector<Tensor> moves = fuse(ctx, [&] {
    // With no node present, the running moments stay.
    const Tensor pace = 0.1 * mean_of(count, count);
    return std::vector{pace * (mean.detach() - mean_), pace * (variance.detach() - variance_)};
  });
  copy_into(moves[0], mean_, true);
  copy_into(moves[1], variance_, true);
  return finish(mean, variance);
}

}  // namespace halograph
