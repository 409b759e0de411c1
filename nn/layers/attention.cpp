#include <halograph/core/ops.hpp>
#include <halograph/nn/attention.hpp>
#include <halograph/parallel/attend.hpp>

#include "layers/filter_product.hpp"

namespace halograph {

GraphAttention::GraphAttention(Context& ctx, const Options& options)
    : name_(name_or(ctx, options.name, "attention")),
      root_(ctx, options.inputs, options.heads * options.outputs, name_ + ".root") {
  require_size(name_, "heads", options.heads);
  include(root_);
  const std::int64_t width = options.heads * options.outputs;
  weight_ =
      add_parameter(ctx, name_ + ".weight", {options.inputs, width}, glorot(options.inputs, width));
  source_ = add_parameter(ctx, name_ + ".source", {options.heads, options.outputs},
                          glorot(options.outputs, 1));
  target_ = add_parameter(ctx, name_ + ".target", {options.heads, options.outputs},
                          glorot(options.outputs, 1));
}

Tensor GraphAttention::operator()(const DeviceGraph& graph, const Tensor& x) const {
  require_inputs(name_, graph, x, weight_.dim(0));
  const std::int64_t heads = source_.dim(0);
  // One product gives all that `attend` reads, since a score z a is x (W a).
  const auto parts = [&] {
    const Tensor by_head = unflatten(weight_, 1, source_.shape());
    const Tensor scores = concat_channels({sum(by_head * source_, -1), sum(by_head * target_, -1)});
    const std::int64_t width = weight_.dim(1);
    const std::int64_t padding = -2 * (width + heads) & 7;
    const Tensor all =
        concat_channels({weight_, root_.parameters()[0].value, scores,
                         Tensor::zeros(weight_.context(), {weight_.dim(0), padding})});
    return std::array{all, pad(root_.parameters()[1].value, 0, width, 2 * heads + padding)};
  };
  const Tensor rows = filter_product(graph, {.hops = 0}, x, weight_, parts);
  return attend(graph, rows, heads, source_.dim(1), 0.2);
}

}  // namespace halograph
