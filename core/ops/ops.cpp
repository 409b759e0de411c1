#include <fmt/format.h>

#include <halograph/core/autograd.hpp>
#include <halograph/core/ops.hpp>

namespace halograph {

using kernels::Formula;
using kernels::View;

Tensor elementwise(std::string_view op, Formula formula, const std::vector<Tensor>& inputs,
                   double a, double b) {
  Result result(op, inputs, inputs.at(0).shape());
  Context& ctx = result.context();
  const bool linear = formula == Formula::copy || formula == Formula::affine ||
                      formula == Formula::add || formula == Formula::subtract;
  kernels::Map map{.formula = formula, .out = {result.view().flat()}, .a = a, .b = b};
  std::array<Tensor, kernels::max_operands> saved;
  std::array<Gradient, kernels::max_operands> gradients;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    require_same_shape(op, inputs[0], inputs[i]);
    map.in.at(i) = inputs[i].view().flat();
    gradients[i] = Gradient(inputs[i]);
    if (!linear) saved[i] = inputs[i];
  }
  ctx.run(map);
  return result.with_backward([&ctx, formula, a, saved, gradients](View upstream) {
    kernels::MapGradient back{.formula = formula, .upstream = upstream.flat(), .a = a};
    for (int i = 0; i < kernels::max_operands; ++i) {
      back.in[i] = saved[i].view().flat();
      back.out[i] = gradients[i].destination().flat();
    }
    ctx.run(back);
  });
}

Tensor operator+(const Tensor& a, const Tensor& b) {
  return elementwise("+", Formula::add, {a, b});
}

Tensor operator-(const Tensor& a, const Tensor& b) {
  return elementwise("-", Formula::subtract, {a, b});
}

Tensor operator*(const Tensor& a, const Tensor& b) {
  return elementwise("*", Formula::multiply, {a, b});
}

Tensor operator/(const Tensor& a, const Tensor& b) {
  return elementwise("/", Formula::divide, {a, b});
}

Tensor exp(const Tensor& x) { return elementwise("exp", Formula::exp, {x}); }

Tensor log(const Tensor& x) { return elementwise("log", Formula::log, {x}); }

Tensor inverse_root(const Tensor& x, double epsilon) {
  return elementwise("inverse_root", Formula::inverse_root, {x}, epsilon);
}

Tensor mean_of(const Tensor& x, const Tensor& count) {
  return elementwise("mean_of", Formula::mean, {x, count.detach()});
}

Tensor choose(const Tensor& flags, const Tensor& x, const Tensor& y) {
  require_same_shape("choose", x, y);
  const Shape runs = {flags.size(), x.size() / std::max<std::int64_t>(flags.size(), 1)};
  if (element_count(runs) != x.size()) {
    throw Error(
        fmt::format("choose: {} flags cannot rule shape {}", flags.size(), to_string(x.shape())));
  }
  const Tensor first = x.reshape(runs);
  const Tensor second = y.reshape(runs);
  const Tensor column = flags.detach().reshape({runs[0], 1});
  Result result("choose", {first, second, column}, runs);
  result.context().run(
      kernels::Map{Formula::choose, {first.view(), second.view(), column.view()}, {result.view()}});
  return result
      .with_backward([column, d_x = Gradient(first), d_y = Gradient(second)](View upstream) {
        column.context().run(kernels::MapGradient{Formula::choose,
                                                  {View{}, {}, column.view()},
                                                  upstream,
                                                  {d_x.destination(), d_y.destination()}});
      })
      .reshape(x.shape());
}

Tensor affine(const Tensor& x, double scale, double shift) {
  return elementwise("affine", Formula::affine, {x}, scale, shift);
}

Tensor matmul(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  if (x.shape().empty() || weight.shape().size() != 2 || x.dim(-1) != weight.dim(0)) {
    throw Error(fmt::format("matmul: needs [..., in] and [in, out], but got {} and {}",
                            to_string(x.shape()), to_string(weight.shape())));
  }
  if (bias.defined() && bias.shape() != Shape{weight.dim(1)}) {
    throw Error(fmt::format("matmul: a weight of shape {} cannot take a bias of shape {}",
                            to_string(weight.shape()), to_string(bias.shape())));
  }
  Shape shape = x.shape();
  shape.back() = weight.dim(1);
  Result result("matmul", {x, weight, bias}, shape);
  Context& ctx = result.context();
  ctx.run(kernels::Gemm{
      .a = x.view(), .b = weight.view(), .out = {result.view()}, .bias = bias.view()});

  return result.with_backward([&ctx, x, weight, d_x = Gradient(x), d_weight = Gradient(weight),
                               d_bias = Gradient(bias)](View upstream) {
    using kernels::Transposed;
    if (d_x.wanted()) {
      ctx.run(kernels::Gemm{upstream, weight.view(), d_x.destination(), Transposed::b});
    }
    if (d_weight.wanted()) {
      ctx.run(kernels::Gemm{x.view(), upstream, d_weight.destination(), Transposed::a});
    }
    if (d_bias.wanted()) ctx.run(kernels::ColumnSum{upstream, d_bias.destination()});
  });
}

Tensor matmul_each(const Tensor& x, const Tensor& weights) {
  if (x.shape().size() != 3 || weights.shape() != Shape{x.dim(0), x.dim(2), weights.dim(-1)}) {
    throw Error(
        fmt::format("matmul_each: needs [count, rows, in] and [count, in, out], but got {} and {}",
                    to_string(x.shape()), to_string(weights.shape())));
  }
  Result result("matmul_each", {x, weights}, {x.dim(0), x.dim(1), weights.dim(2)});
  using kernels::Transposed;
  const auto multiply = [&ctx = x.context(), count = x.dim(0)](kernels::Gemm all) {
    if (count == 0) return;
    for (View* view : {&all.a, &all.b, &all.out.view}) view->rows /= count;
    ctx.run(kernels::ManyGemms{all, count});
  };
  multiply({x.view(), weights.view(), {result.view()}});
  return result.with_backward([=, d_x = Gradient(x), d_weights = Gradient(weights)](View upstream) {
    if (d_x.wanted()) multiply({upstream, weights.view(), d_x.destination(), Transposed::b});
    if (d_weights.wanted()) multiply({x.view(), upstream, d_weights.destination(), Transposed::a});
  });
}

Tensor sum(const Tensor& x) {
  const Tensor column = x.reshape({x.size(), 1});
  Result result("sum", {column}, {});
  Context& ctx = result.context();
  ctx.run(kernels::ColumnSum{column.view(), {result.view()}});
  const Tensor local = result.with_backward([&ctx, d_x = Gradient(column)](View upstream) {
    ctx.run(kernels::copy(upstream, d_x.destination().flat()));
  });
  if (x.spread() == Spread::by_shard) return sum_over_ranks(local * (ctx.replica() == 0 ? 1 : 0));
  return x.is_split() ? sum_over_ranks(local) : local;
}

Tensor sum_over_ranks(const Tensor& x) {
  if (x.context().grid().ranks() == 1) return x.as(Spread::whole);
  Result result("sum_over_ranks", {x.as(Spread::whole)}, x.shape());
  Context& ctx = result.context();
  ctx.run(kernels::copy(x.view(), {result.view()}));
  ctx.run(AllReduce{result.view()});
  return result.with_backward([&ctx, d_x = Gradient(x)](View upstream) {
    ctx.run(AllReduce{upstream});
    ctx.run(kernels::copy(upstream, d_x.destination()));
  });
}

}  // namespace halograph
