#include <halograph/nn/convolutions.hpp>

#include "layers/filter_product.hpp"
#include "layers/narrow_filter.hpp"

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
  return (*this)(graph, x, {});
}

Tensor FilterConv::operator()(const DeviceGraph& graph, const Tensor& x,
                              const Tensor& addend) const {
  const Tensor& weight = parameters()[0].value;
  const Tensor& bias = parameters()[1].value;
  require_inputs(filter_.chains() == 1 ? "ChebConv" : "DiffusionConv", graph, x,
                 weight.dim(0) / filter_.terms());
  Shape shape = x.shape();
  shape.back() = weight.dim(1);
  if (addend.defined() && (addend.shape() != shape || addend.sharding() != x.sharding()))
    return (*this)(graph, x) + addend;
  if (Tensor y = narrow_filter(graph, filter_, x, weight, bias, addend); y.defined()) return y;
  const Tensor y = filter_product(graph, filter_, x, weight, [&] {
    return std::array{weight, bias};
  });
  return addend.defined() ? y + addend : y;
}

}  // namespace halograph
