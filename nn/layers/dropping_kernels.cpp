#include "layers/dropping_kernels.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace halograph {

DroppingKernels::DroppingKernels(const Placement& rows, const Tensor& x, double rate)
    : rows_(rows),
      rate_(is_training(x.context()) ? rate : 0),
      draw_(rate_ > 0 ? draw_for(rows, x) : RandomDraw()) {}

bool DroppingKernels::can_take(const std::vector<Tensor>& inputs) {
  const Context& ctx = inputs[0].context();
  const auto in_runs = [](const Tensor& x) {
    return x.dim(-1) % 4 == 0 && reinterpret_cast<std::uintptr_t>(x.view().data) % 16 == 0;
  };
  return ctx.device().is_gpu() && ctx.uses_tiles() && std::ranges::all_of(inputs, in_runs);
}

Tensor DroppingKernels::run(const Kernel& kernel, double number, const std::vector<Tensor>& inputs,
                            std::int64_t size) const {
  const auto array_of = [](const Tensor& x) {
    return x.defined()
               ? KernelArray{x.view().data, x.shape(), Dtype::real, x.size() * sizeof(float)}
               : KernelArray();
  };
  const kernels::RandomKeys& keys = draw_.keys;
  Tensor output = Tensor::empty(rows_.context(), {size});
  KernelCall call{
      .output = array_of(output),
      .numbers = {number, rate_, static_cast<double>(keys.seed >> 32U),
                  static_cast<double>(keys.seed & 0xffffffffU),
                  static_cast<double>(keys.first_sample), static_cast<double>(keys.sample_stride)}};
  std::ranges::transform(inputs, std::back_inserter(call.inputs), array_of);
  // The keys are no tensors, so `run_kernel` cannot take them.
  call.inputs.push_back({draw_.step.data()});
  call.inputs.push_back({rate_ > 0 ? rows_.row_keys().data() : nullptr});
  rows_.context().run(kernels::UserKernel{kernel, std::move(call)});
  return output;
}

void require_rate(std::string_view layer, double rate) {
  if (rate >= 0 && rate < 1) return;
  throw Error(
      fmt::format("{}: the dropout is {}, but must be at least 0 and below 1", layer, rate));
}

Tensor sum_of_shares(const Tensor& all, std::int64_t first, std::int64_t count) {
  const Tensor shares = slice(all, first, all.size() - first).reshape({count, -1});
  Tensor sums = Tensor::empty(all.context(), {shares.dim(1)});
  all.context().run(kernels::ColumnSum{shares.view(), {sums.view()}});
  return sums;
}

void hand_out(const Tensor& sums, const std::vector<Gradient>& gradients) {
  kernels::Copies copies;
  std::int64_t first = 0;
  for (const Gradient& gradient : gradients) {
    const kernels::Destination to = gradient.destination().flat();
    copies.add(sums.view().columns(std::exchange(first, first + to.view.cols), to.view.cols), to);
  }
  sums.context().run(copies);
}

}  // namespace halograph
