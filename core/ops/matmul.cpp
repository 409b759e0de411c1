#include <fmt/format.h>

#include "layout.hpp"

namespace halograph {
namespace {

using kernels::Gemm;
using kernels::Transposed;
using kernels::View;

/// `[..., in]` times `[in, out]`, on this rank's contiguous elements.
Tensor one_product(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  Shape shape = x.shape();
  shape.back() = weight.dim(1);
  Result result("matmul", {x, weight, bias}, shape);
  Context& ctx = result.context();
  ctx.run(Gemm{.a = x.view(), .b = weight.view(), .out = {result.view()}, .bias = bias.view()});
  return result.with_backward([&ctx, x, weight, d_x = Gradient(x), d_weight = Gradient(weight),
                               d_bias = Gradient(bias)](View upstream) {
    if (d_x.wanted()) ctx.run(Gemm{upstream, weight.view(), d_x.destination(), Transposed::b});
    if (d_weight.wanted()) ctx.run(Gemm{x.view(), upstream, d_weight.destination(), Transposed::a});
    if (d_bias.wanted()) ctx.run(kernels::ColumnSum{upstream, d_bias.destination()});
  });
}

/// The same with a product for each index of `batch`, the leading axes of both.
Tensor many_products(const Tensor& a, const Tensor& b, const Shape& batch) {
  Shape shape = batch;
  shape.insert(shape.end(), {a.dim(-2), b.dim(-1)});
  Result result("matmul", {a, b}, shape);
  const auto multiply = [&ctx = a.context(), count = element_count(batch)](Gemm all) {
    if (count == 0) return;
    for (View* view : {&all.a, &all.b, &all.out.view}) view->rows /= count;
    ctx.run(kernels::ManyGemms{all, count, {all.a.size(), all.b.size(), all.out.view.size()}});
  };
  multiply({a.view(), b.view(), {result.view()}});
  return result.with_backward([=, d_a = Gradient(a), d_b = Gradient(b)](View upstream) {
    if (d_a.wanted()) multiply({upstream, b.view(), d_a.destination(), Transposed::b});
    if (d_b.wanted()) multiply({a.view(), upstream, d_b.destination(), Transposed::a});
  });
}

/// Of two or more axes each.
Tensor product(const Tensor& a, const Tensor& b) {
  // The terms of the sums are `[..., rows, in, out]`.
  const std::vector<Tensor> factors = {unsqueeze(a.detach(), -1), unsqueeze(b.detach(), -3)};
  const Shape terms = joint_shape("matmul", factors);
  const Tensor marked =
      repeated(factors[0], terms).with_sharding(joint_sharding("matmul", factors));
  const Sharding summed = split_among("matmul", marked, 2);
  const Shape batch(terms.begin(), terms.end() - 3);
  const auto for_each = [&](const Tensor& x) {
    Shape shape = batch;
    shape.insert(shape.end(), {x.dim(-2), x.dim(-1)});
    return dense(repeated(x, shape));
  };
  const Tensor own = b.ndim() == 2 ? one_product(dense(a), dense(b), {})
                                   : many_products(for_each(a), for_each(b), batch);
  return sum_over_parts(own, summed)
      .with_sharding(with_axes_replaced(marked, marked.ndim() - 2, 1, 0));
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b, const Tensor& bias) {
  require_context("matmul", context_of("matmul", a), b);
  if (a.ndim() == 0 || b.ndim() == 0 || a.dim(-1) != b.dim(b.ndim() == 1 ? 0 : -2)) {
    throw Error(fmt::format("matmul: needs [..., in] and [..., in, out], but got {} and {}",
                            to_string(a.shape()), to_string(b.shape())));
  }
  if (bias.defined() && (b.ndim() == 1 || bias.shape() != Shape{b.dim(-1)})) {
    throw Error(fmt::format("matmul: a weight of shape {} cannot take a bias of shape {}",
                            to_string(b.shape()), to_string(bias.shape())));
  }
  if (b.ndim() == 2 && !b.is_split() && !bias.is_split()) {
    const Tensor x = with_whole_channels(a);
    if (!is_split_along(x, x.ndim() - 1)) return one_product(dense(x), dense(b), dense(bias));
  }
  Tensor y = product(a.ndim() == 1 ? unsqueeze(a, 0) : a, b.ndim() == 1 ? unsqueeze(b, 1) : b);
  if (a.ndim() == 1) y = squeeze(y, -2);
  if (b.ndim() == 1) y = squeeze(y, -1);
  return bias.defined() ? y + bias : y;
}

}  // namespace halograph
