#include <halograph/core/autograd.hpp>
#include <halograph/core/ops.hpp>
#include <halograph/nn/norms.hpp>

namespace halograph {
namespace {

constexpr double epsilon = 1e-5;

}  // namespace

LayerNorm::LayerNorm(Context& ctx, std::int64_t channels, const std::string& name) {
  const std::string own = name_or(ctx, name, "layer_norm");
  require_size(own, "channels", channels);
  scale_ = add_parameter(own + ".scale", Tensor::full(ctx, {channels}, 1));
  shift_ = add_parameter(ctx, own + ".shift", {channels}, 0);
}

Tensor LayerNorm::operator()(const Tensor& x) const {
  const auto like_x = [&](const Tensor& y) { return broadcast_like(y, x); };
  const auto mean = [&](const Tensor& y) {
    return sum_along(y, -1) / static_cast<double>(x.dim(-1));
  };
  const Tensor centred = x - like_x(mean(x));
  return centred * like_x(inverse_root(mean(centred * centred), epsilon)) * like_x(scale_) +
         like_x(shift_);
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
  graph.placement().require_features("BatchNorm", x, 3);
  Context& ctx = graph.context();
  const auto finish = [&](const Tensor& centred, const Tensor& variance) {
    return centred * broadcast(scale_ * inverse_root(variance, epsilon), x.shape()) +
           broadcast(shift_, x.shape());
  };
  if (!ctx.tape().recording) return finish(x - broadcast(mean_, x.shape()), variance_);

  const auto total = [&](const Tensor& y) {
    const Tensor present =
        graph.presence().defined() ? choose(graph.presence(), y, Tensor::zeros(ctx, y.shape())) : y;
    return sum_over_ranks(
        sum_along(present.reshape({y.view().rows, y.dim(2)}), 0).reshape({y.dim(2)}));
  };
  const Tensor count =
      broadcast(total(Tensor::full(ctx, {x.dim(0), x.dim(1), 1}, 1)), mean_.shape());
  const Tensor mean = mean_of(total(x), count);
  const Tensor centred = x - broadcast(mean, x.shape());
  const Tensor variance = mean_of(total(centred * centred), count);
  // With no node present, the running moments stay.
  const Tensor pace = 0.1 * mean_of(count, count);
  for (const auto& [running, seen] : {std::pair(mean_, mean), std::pair(variance_, variance)}) {
    ctx.run(kernels::copy((pace * (seen.detach() - running)).view(), {running.view(), true}));
  }
  return finish(centred, variance);
}

}  // namespace halograph
