#include <halograph/nn/convolutions.hpp>

#include "layers/filter_product.hpp"

namespace halograph {

GcnConv::GcnConv(Context& ctx, const Options& options)
    : normalisation_(options.normalisation),
      linear_(ctx, options.inputs, options.outputs, name_or(ctx, options.name, "gcn")) {
  include(linear_);
}

Tensor GcnConv::operator()(const DeviceGraph& graph, const Tensor& x) const {
  return linear_(propagate(graph, normalisation_, x));
}

Linear FilterConv::make_linear(Context& ctx, Filter filter, const Options& options) {
  const std::string name = name_or(ctx, options.name, filter.chains() == 1 ? "cheb" : "diffusion");
  require_size(name, "hops", options.hops, 0);
  require_size(name, "inputs", options.inputs);
  return {ctx, filter.terms() * options.inputs, options.outputs, name};
}

FilterConv::FilterConv(Context& ctx, Basis basis, const Options& options)
    : filter_{basis, options.hops}, linear_(make_linear(ctx, filter_, options)) {
  include(linear_);
}

Tensor FilterConv::operator()(const DeviceGraph& graph, const Tensor& x) const {
  const Tensor& weight = parameters()[0].value;
  require_inputs(filter_.chains() == 1 ? "ChebConv" : "DiffusionConv", graph, x,
                 weight.dim(0) / filter_.terms());
  return filter_product(graph, filter_, x, weight, [&] {
    return std::array{weight, parameters()[1].value};
  });
}

}  // namespace halograph
