#include <fmt/format.h>

#include "layout.hpp"

namespace halograph {
namespace {

using kernels::RowNorm;
using kernels::View;

Tensor softmax_along(std::string_view op, const Tensor& given, int axis, RowNorm kind) {
  axis = axis_of(op, given, axis);
  if (is_split_along(given, axis)) {
    std::ignore = split_among(op, given, bit_of(axis, given.ndim()));
    const Tensor shifted = given - max(given.detach(), axis, true);
    const Tensor powers = exp(shifted);
    const Tensor sums = sum(powers, axis, true);
    return kind == RowNorm::softmax ? powers / sums : shifted - log(sums);
  }
  const Tensor x = dense(transpose(given, axis, -1));
  Result result(op, {x}, x.shape());
  x.context().run(kernels::NormaliseRows{kind, x.view(), result.view()});
  const Tensor y =
      result.with_backward([kind, saved = result.values(), d_x = Gradient(x)](View upstream) {
        saved.context().run(
            kernels::NormaliseRowsGradient{kind, saved.view(), upstream, d_x.destination()});
      });
  return transpose(y, axis, -1);
}

}  // namespace

Tensor softmax(const Tensor& x, int axis) {
  return softmax_along("softmax", x, axis, RowNorm::softmax);
}

Tensor log_softmax(const Tensor& x, int axis) {
  return softmax_along("log_softmax", x, axis, RowNorm::log_softmax);
}

Tensor layer_norm(const Tensor& x, const Tensor& scale, const Tensor& shift, double epsilon) {
  const int last = axis_of("layer_norm", x, -1);
  const Tensor in = dense(scale.defined() ? with_whole_channels(x) : x);
  require_whole_axis("layer_norm", in, last);
  for (const Tensor& factor : {scale, shift}) {
    if (!factor.defined() || (factor.shape() == Shape{x.dim(-1)} && !factor.is_split())) continue;
    throw Error(
        fmt::format("layer_norm: shape {} needs a whole scale and shift of [{}], but got {}",
                    to_string(x.shape()), x.dim(-1), to_string(factor.shape())));
  }
  const Tensor factors = dense(scale);
  const Tensor addends = dense(shift);
  Result result("layer_norm", {in, factors, addends}, x.shape());
  Context& ctx = result.context();
  ctx.run(kernels::NormaliseRows{RowNorm::layer_norm, in.view(), result.view(), factors.view(),
                                 addends.view(), epsilon});
  return result.with_backward([&ctx, in, factors, epsilon, d_x = Gradient(in),
                               d_scale = Gradient(factors),
                               d_shift = Gradient(addends)](View upstream) {
    const Tensor terms = d_scale.wanted() ? Tensor::empty(ctx, in.shape()) : Tensor();
    ctx.run(kernels::NormaliseRowsGradient{RowNorm::layer_norm, in.view(), upstream,
                                           d_x.destination(), factors.view(), terms.view(),
                                           epsilon});
    if (d_scale.wanted()) ctx.run(kernels::ColumnSum{terms.view(), d_scale.destination()});
    if (d_shift.wanted()) ctx.run(kernels::ColumnSum{upstream, d_shift.destination()});
  });
}

}  // namespace halograph
