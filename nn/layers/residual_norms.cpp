#include <halograph/nn/dropout.hpp>
#include <halograph/nn/residual_norms.hpp>

#include "layers/dropping_kernels.hpp"

namespace halograph {
namespace {

using kernels::NormStage;

/// One use of `norm_kernel`, through its stages.
class FusedNorm {
 public:
  /// Of contiguous reals. A norm's first parameters are its scale and its shift.
  FusedNorm(const Module& norm, const Placement& rows, const Tensor& x, double rate)
      : kernels_(rows, x, rate),
        scale_(norm.parameters()[0].value),
        shift_(norm.parameters()[1].value),
        shape_(x.shape()),
        sharding_(x.sharding()),
        size_(x.size()),
        saved_size_(size_ + x.view().rows * kernels::norm_words),
        parts_(kernels::norm_parts(x.view().rows)),
        shares_size_(parts_ * kernels::norm_share(x.dim(-1))) {}

  Tensor over_channels(const Tensor& residual, const Tensor& x) {
    // The result lies after z, which the gradient keeps.
    const Tensor found = run(NormStage::layer_values, {residual, x}, saved_size_ + size_);
    z_ = features(found, 0);
    return finish(residual, x, features(found, saved_size_));
  }

  Tensor over_rows(const Tensor& residual, const Tensor& x, const Tensor& mean,
                   const Tensor& variance) {
    moments_ = mean;
    const Tensor added = run(NormStage::batch_sums, {residual, x}, saved_size_ + shares_size_);
    z_ = features(added, 0);
    const std::int64_t channels = shape_.back();
    const Tensor found = run(NormStage::batch_values, {z_, mean, variance}, size_ + 4 * channels,
                             sum_over_parts(sum_of_shares(added, saved_size_, parts_), sharding_));
    // A copy, so that the result need not stay for the gradient's sake.
    moments_ = Tensor::empty(x.context(), {2 * channels});
    const auto at = [&](int row, int rows) {
      return found.view().columns(size_ + row * channels, rows * channels);
    };
    x.context().run(kernels::Copies()
                        .add(at(0, 2), {moments_.view()})
                        .add(at(2, 1), {mean.view(), true})
                        .add(at(3, 1), {variance.view(), true}));
    return finish(residual, x, features(found, 0));
  }

 private:
  [[nodiscard]] Tensor run(NormStage stage, std::vector<Tensor> inputs, std::int64_t size,
                           const Tensor& totals = {}) const {
    inputs.resize(3);
    inputs.insert(inputs.end(), {scale_, shift_, moments_, totals});
    return kernels_.run(kernels::norm_kernel(), static_cast<int>(stage), inputs, size);
  }

  [[nodiscard]] Tensor features(const Tensor& all, std::int64_t first) const {
    return slice(all, first, size_).reshape(shape_);
  }

  /// Those of the residual and of x, one after the other.
  [[nodiscard]] Tensor gradients(const Tensor& upstream, const std::vector<Gradient>& own) const {
    if (!moments_.defined()) {
      Tensor all = run(NormStage::layer_gradients, {z_, upstream}, 2 * size_ + shares_size_);
      hand_out(sum_of_shares(all, 2 * size_, parts_), own);
      return all;
    }
    const Tensor sums =
        sum_of_shares(run(NormStage::batch_gradient_sums, {z_, upstream}, shares_size_), 0, parts_);
    hand_out(sums, own);
    return run(NormStage::batch_gradients, {z_, upstream}, 2 * size_,
               sum_over_parts(sums, sharding_));
  }

  [[nodiscard]] Tensor finish(const Tensor& residual, const Tensor& x, const Tensor& y) const {
    return Result::of("add_and_norm", {residual, x, scale_}, y)
        .with_backward(
            [*this, d_residual = Gradient(residual), d_x = Gradient(x),
             own = std::vector{Gradient(shift_), Gradient(scale_)}](const Tensor& upstream) {
              const Tensor both = gradients(upstream, own);
              d_residual.give(slice(both, 0, size_));
              d_x.give(slice(both, size_, size_));
            })
        .with_sharding(sharding_);
  }

  DroppingKernels kernels_;
  Tensor scale_;
  Tensor shift_;
  Shape shape_;
  Sharding sharding_;
  std::int64_t size_;
  std::int64_t saved_size_;  ///< Of z and the bits of its dropout.
  std::int64_t parts_;
  std::int64_t shares_size_;
  Tensor z_;
  Tensor moments_;  ///< Of a batch norm.
};

/// The residual and x as contiguous reals, if the kernels can take them. Otherwise nothing.
std::vector<Tensor> fusable(const Module& norm, const DeviceGraph& graph, const Tensor& residual,
                            const Tensor& x, double rate) {
  require_same_shape("add_and_norm", residual, x);
  require_rate("add_and_norm", rate);
  graph.placement().require_features("add_and_norm", x);
  const Sharding sharding = joint_sharding("add_and_norm", {residual, x});
  std::vector<Tensor> both = {dense(residual), dense(x).with_sharding(sharding)};
  const bool fits = x.dim(-1) == norm.parameters()[0].value.size() &&
                    x.dim(-1) <= kernels::widest_norm && sharding == x.sharding();
  return fits && DroppingKernels::can_take(both) ? both : std::vector<Tensor>();
}

}  // namespace

Tensor add_and_norm(const LayerNorm& norm, const DeviceGraph& graph, const Tensor& residual,
                    const Tensor& x, double dropout_rate) {
  const std::vector<Tensor> both = fusable(norm, graph, residual, x, dropout_rate);
  if (both.empty()) return norm(residual + dropout(graph.placement(), x, dropout_rate));
  return FusedNorm(norm, graph.placement(), both[1], dropout_rate).over_channels(both[0], both[1]);
}

Tensor add_and_norm(const BatchNorm& norm, const DeviceGraph& graph, const Tensor& residual,
                    const Tensor& x, double dropout_rate) {
  const std::vector<Tensor> both = fusable(norm, graph, residual, x, dropout_rate);
  // All ranks must choose alike, and only a union's may differ in whether any node is absent.
  if (both.empty() || !is_training(x.context()) || graph.placement().joined() ||
      graph.presence().defined())
    return norm(graph, residual + dropout(graph.placement(), x, dropout_rate));
  return FusedNorm(norm, graph.placement(), both[1], dropout_rate)
      .over_rows(both[0], both[1], norm.parameters()[2].value, norm.parameters()[3].value);
}

}  // namespace halograph
