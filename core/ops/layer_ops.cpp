#include <halograph/core/layer_ops.hpp>

namespace halograph {

bool has_layer_ops(const Context& ctx) { return ctx.device().is_gpu() && ctx.uses_tiles(); }

StoredSteps::StoredSteps(const Tensor& x)
    : by_node(x.ndim() == 4 && !x.is_contiguous() && transpose(x.detach(), 0, 1).is_contiguous()),
      values(dense(by_node ? transpose(x, 0, 1) : x)) {}

kernels::Parts as_parts(const std::vector<kernels::View>& matrices) {
  const std::int64_t cols = matrices[0].cols;
  kernels::Parts parts{.cols = static_cast<std::int32_t>(cols), .node_stride = cols};
  for (const kernels::View& matrix : matrices) parts.data.at(parts.count++) = matrix.row<float>(0);
  return parts;
}

NarrowWeights::NarrowWeights(std::array<Tensor, 4> tensors) : tensors_(std::move(tensors)) {
  for (std::size_t i = 0; i < tensors_.size(); ++i) gradients_.at(i) = Gradient(tensors_.at(i));
}

bool NarrowWeights::can_run(const kernels::NarrowProduct& op) const {
  const Context& ctx = tensors_[0].context();
  return has_layer_ops(ctx) && is_in_runs(tensors_[0]) && op.fits(ctx.device().gpu);
}

void NarrowWeights::run(kernels::NarrowProduct op) const {
  op.weight = floats_of(tensors_[0]);
  op.bias = floats_of(tensors_[1]);
  op.scale = floats_of(tensors_[2]);
  op.shift = floats_of(tensors_[3]);
  tensors_[0].context().run(kernels::as_kernel(op));
}

void NarrowWeights::run_backward(kernels::NarrowProduct op) const {
  op.backward = 1;
  for (std::size_t i = 0; i < tensors_.size(); ++i) {
    if (tensors_.at(i).defined())
      op.totals.at(i) = {gradients_.at(i).destination(), tensors_.at(i).size()};
  }
  run(op);
}

}  // namespace halograph
