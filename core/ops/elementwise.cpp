#include <fmt/format.h>

#include <algorithm>

#include "ops/fusion.hpp"

namespace halograph {

using kernels::Formula;
using kernels::View;

namespace {

Tensor as_tensor(const Operand& operand, Context& ctx) {
  return operand.tensor.defined() ? operand.tensor : Tensor::full(ctx, {}, operand.number);
}

Tensor compare(std::string_view op, const Operand& a, const Operand& b, int outcomes) {
  Context& ctx = context_of(op, a.tensor.defined() ? a.tensor : b.tensor);
  const Tensor found = elementwise(
      op, Formula::compare, {as_tensor(a, ctx).detach(), as_tensor(b, ctx).detach()}, outcomes);
  return ctx.tape().fusion != nullptr ? found : found.to(Dtype::flag);
}

// The bits of `Formula::compare`.
constexpr int less = 1;
constexpr int equal = 2;
constexpr int greater = 4;
constexpr int unordered = 8;

}  // namespace

Tensor elementwise(std::string_view op, Formula formula, const std::vector<Tensor>& inputs,
                   double a, double b) {
  for (const Tensor& input : inputs) context_of(op, input);
  const bool alike =
      std::ranges::all_of(inputs, [&](const Tensor& x) { return x.shape() == inputs[0].shape(); });
  const Shape shape = alike ? inputs[0].shape() : joint_shape(op, inputs);
  const Sharding sharding = joint_sharding(op, inputs);
  for (const Tensor& input : inputs) {
    if (!alike) require_rows_kept(op, input, shape);
  }
  if (Fusion* fusion = inputs[0].context().tape().fusion)
    return fusion->add({.formula = formula, .a = a, .b = b}, inputs, shape, sharding);
  std::vector<Tensor> operands;
  operands.reserve(inputs.size());
  for (const Tensor& input : inputs) operands.push_back(repeated(input.to(Dtype::real), shape));
  const int split = best_split(operands);

  Result result(op, operands, shape);
  Context& ctx = result.context();
  kernels::Map map{.formula = formula, .a = a, .b = b};
  map.out.view = as_matrix(result.values(), split).value_or(View());
  std::array<Gradient, kernels::max_operands> gradients;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    map.in.at(i) = as_operand(operands[i], split);
    gradients.at(i) = Gradient(operands[i]);
  }
  ctx.run(map);
  if (formula == Formula::add) {
    const auto pass_on = [first = gradients[0], second = gradients[1]](const Tensor& upstream) {
      if (!first.wanted()) return second.give(upstream);
      second.add(upstream);
      first.give(upstream);
    };
    return result.with_backward(pass_on).with_sharding(sharding);
  }
  // This one's gradient can read the result instead, which the next op is likely to keep anyway.
  if (formula == Formula::relu) {
    operands = {result.values()};
    map.in = {map.out.view};
  }
  // The gradient of a linear formula does not read its inputs, so it need not keep them.
  if (formula == Formula::affine || formula == Formula::subtract) {
    operands.clear();
    map.in = {};
  }
  return result
      .with_backward([&ctx, map, saved = std::move(operands), gradients](View upstream) {
        kernels::MapGradient back{map.formula, map.in, shaped(upstream.data, map.out.view),
                                  {},          map.a,  map.b};
        for (int i = 0; i < kernels::max_operands; ++i) {
          const kernels::Destination to = gradients.at(i).destination();
          back.out.at(i) = {shaped(to.view.data, map.out.view), to.accumulate};
        }
        ctx.run(back);
      })
      .with_sharding(sharding);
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
Tensor affine(const Tensor& x, double scale, double shift) {
  return elementwise("affine", Formula::affine, {x}, scale, shift);
}
Tensor pow(const Tensor& x, double exponent) {
  return elementwise("pow", Formula::power, {x}, exponent);
}
Tensor abs(const Tensor& x) { return elementwise("abs", Formula::abs, {x}); }
Tensor sqrt(const Tensor& x) { return elementwise("sqrt", Formula::sqrt, {x}); }
Tensor rsqrt(const Tensor& x, double epsilon) {
  return elementwise("rsqrt", Formula::rsqrt, {x}, epsilon);
}
Tensor exp(const Tensor& x) { return elementwise("exp", Formula::exp, {x}); }
Tensor log(const Tensor& x) { return elementwise("log", Formula::log, {x}); }
Tensor sin(const Tensor& x) { return elementwise("sin", Formula::sin, {x}); }
Tensor cos(const Tensor& x) { return elementwise("cos", Formula::cos, {x}); }
Tensor maximum(const Tensor& a, const Tensor& b) {
  return elementwise("maximum", Formula::maximum, {a, b});
}
Tensor minimum(const Tensor& a, const Tensor& b) {
  return -elementwise("minimum", Formula::maximum, {-a, -b});
}
Tensor mean_of(const Tensor& x, const Tensor& count) {
  return elementwise("mean_of", Formula::mean, {x, count.detach()});
}

Tensor clamp(const Tensor& x, double low, double high) {
  if (!(low <= high))
    throw Error(fmt::format("clamp: there is no number from {} to {}", low, high));
  return elementwise("clamp", Formula::clamp, {x}, low, high);
}

Tensor operator<(const Operand& a, const Operand& b) { return compare("<", a, b, less); }
Tensor operator<=(const Operand& a, const Operand& b) { return compare("<=", a, b, less | equal); }
Tensor operator>(const Operand& a, const Operand& b) { return compare(">", a, b, greater); }
Tensor operator>=(const Operand& a, const Operand& b) {
  return compare(">=", a, b, greater | equal);
}
Tensor operator==(const Operand& a, const Operand& b) { return compare("==", a, b, equal); }
Tensor operator!=(const Operand& a, const Operand& b) {
  return compare("!=", a, b, less | greater | unordered);
}

Tensor where(const Tensor& condition, const Operand& x, const Operand& y) {
  Context& ctx = context_of("where", condition);
  return elementwise("where", Formula::where,
                     {as_tensor(x, ctx), as_tensor(y, ctx), condition.detach()});
}

Tensor choose(const Tensor& flags, const Tensor& x, const Tensor& y) {
  require_same_shape("choose", x, y);
  const Shape runs = {flags.size(), x.size() / std::max<std::int64_t>(flags.size(), 1)};
  if (element_count(runs) != x.size()) {
    throw Error(
        fmt::format("choose: {} flags cannot rule shape {}", flags.size(), to_string(x.shape())));
  }
  return where(local(flags).reshape({runs[0], 1}), local(x).reshape(runs), local(y).reshape(runs))
      .reshape(x.shape())
      .with_sharding(joint_sharding("choose", {x, y}));
}

}  // namespace halograph
