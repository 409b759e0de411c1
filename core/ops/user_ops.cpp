#include <fmt/format.h>

#include <halograph/core/user_ops.hpp>

#include "layout.hpp"

namespace halograph {
namespace {

KernelArray array_of(const Tensor& x) {
  return {RawTensor::data(x), x.shape(), x.dtype(),
          static_cast<std::size_t>(x.size() * bytes_of(x.context(), x.dtype()))};
}

}  // namespace

Tensor run_kernel(const Kernel& kernel, const std::vector<Tensor>& inputs, const Shape& shape,
                  const std::vector<double>& numbers) {
  if (inputs.empty()) throw Error(fmt::format("{}: needs at least one input", kernel.name));
  Context& ctx = context_of(kernel.name, inputs[0]);
  if (kernel.cpu == nullptr && (kernel.cuda == nullptr || !ctx.device().is_gpu()))
    throw Error(fmt::format("{}: has no function for {}", kernel.name, ctx.device().name()));
  kernels::UserKernel op{kernel, {.numbers = numbers}};
  std::vector<Tensor> held;
  for (const Tensor& input : inputs) {
    require_context(kernel.name, ctx, input);
    for (int axis = 0; axis < input.ndim(); ++axis) {
      const std::int64_t same = axis + std::ssize(shape) - input.ndim();
      if (!is_split_along(input, axis) ||
          (same >= 0 && (shape[same] == input.dim(axis) || input.dim(axis) == 1)))
        continue;
      throw Error(
          fmt::format("{}: axis {} of shape {} is split over the ranks, so the result must keep "
                      "it, but has shape {}",
                      kernel.name, axis, to_string(input.shape()), to_string(shape)));
    }
    op.call.inputs.push_back(array_of(held.emplace_back(input.contiguous())));
  }
  Tensor output = Tensor::empty(ctx, shape, sharding_of_any(inputs));
  op.call.output = array_of(output);
  ctx.run(std::move(op));
  return output;
}

Tensor custom_gradient(const Tensor& output, const std::vector<Tensor>& inputs, GradientRule rule) {
  struct Input {
    Gradient gradient;
    Shape shape;
    Sharding sharding;
  };
  context_of("custom_gradient", output);
  std::vector<Input> wanted;
  wanted.reserve(inputs.size());
  for (const Tensor& input : inputs) {
    wanted.push_back({Gradient(input), input.shape(), input.sharding()});
    if (!wanted.back().gradient.wanted()) continue;
    for (const Tensor& end : {input, output}) require_known_split("custom_gradient", end);
  }
  return Result::of("custom_gradient", inputs, output)
      .with_backward([wanted, rule = std::move(rule),
                      sharding = output.sharding()](const Tensor& upstream) {
        const std::vector<Tensor> found = rule(completed_gradient(upstream, sharding));
        if (found.size() != wanted.size())
          throw Error(fmt::format("custom_gradient: the rule gave {} gradient(s) for {} input(s)",
                                  found.size(), wanted.size()));
        for (std::size_t i = 0; i < found.size(); ++i) {
          if (!found[i].defined() || !wanted[i].gradient.wanted()) continue;
          if (found[i].shape() != wanted[i].shape) {
            throw Error(
                fmt::format("custom_gradient: input {} has shape {}, but its gradient has {}", i,
                            to_string(wanted[i].shape), to_string(found[i].shape())));
          }
          wanted[i].gradient.add(own_part_of_gradient(found[i], wanted[i].sharding));
        }
      });
}

}  // namespace halograph
