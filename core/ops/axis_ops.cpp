#include <fmt/format.h>

#include <halograph/core/autograd.hpp>
#include <halograph/core/ops.hpp>

// Repeating along an axis, and its adjoint.
namespace halograph {
namespace {

using kernels::Destination;
using kernels::View;

/// A shape as `[outer, count, inner]`.
struct Around {
  Around(const Shape& shape, std::size_t axis) : count(shape.at(axis)) {
    for (std::size_t i = 0; i < shape.size(); ++i)
      (i < axis ? outer : inner) *= i == axis ? 1 : shape[i];
  }

  void repeat(Context& ctx, View in, Destination out) const {
    ctx.run(kernels::Repeat{in, out, count, inner});
  }
  void add_up(Context& ctx, View in, Destination out) const {
    if (outer != 1) return ctx.run(kernels::Fold{in, out, count, inner});
    ctx.run(kernels::ColumnSum{{in.data, count, inner, inner, in.element_bytes}, out.flat()});
  }

  std::int64_t outer = 1;
  std::int64_t count;
  std::int64_t inner = 1;
};

Tensor repeat(const Tensor& x, const Shape& shape, const Around& around) {
  Result result("broadcast", {x}, shape);
  around.repeat(x.context(), x.view(), {result.view()});
  return result.with_backward([&ctx = x.context(), around, d_x = Gradient(x)](View upstream) {
    around.add_up(ctx, upstream, d_x.destination());
  });
}

/// Less each row's maximum, which changes no softmax and keeps `exp` finite.
Tensor at_most_zero(const Tensor& x) {
  Shape shape = x.shape();
  const std::int64_t count = x.dim(-1);
  shape.back() = 1;
  const Tensor highest = Tensor::empty(x.context(), shape);
  x.context().run(kernels::Fold{x.view(), {highest.view()}, count, 1, true});
  return x - broadcast_like(highest.as(x.spread()), x);
}

}  // namespace

Tensor broadcast(const Tensor& x, const Shape& shape) {
  Shape now = x.shape();
  if (now.size() < shape.size()) now.insert(now.begin(), shape.size() - now.size(), 1);
  if (!std::equal(now.begin(), now.end(), shape.begin(), shape.end(),
                  [](auto own, auto wanted) { return own == wanted || own == 1; })) {
    throw Error(fmt::format("broadcast: cannot repeat shape {} to {}", to_string(x.shape()),
                            to_string(shape)));
  }
  // Neighbouring axes repeat as one.
  Tensor y = x.reshape(now);
  for (std::size_t end = shape.size(); end > 0; --end) {
    Shape merged = now;
    std::size_t first = end;
    for (; first > 0 && now[first - 1] == 1; --first)
      merged[end - 1] *= now[first - 1] = shape[first - 1];
    if (first < end && merged[end - 1] != 1) y = repeat(y, now, Around(merged, end - 1));
    end = std::min(end, first + 1);
  }
  return shape.size() >= 3 ? y.reshape(shape).as(Spread::by_rank) : y.reshape(shape);
}

Tensor broadcast_like(const Tensor& x, const Tensor& like) {
  return broadcast(x, like.shape()).as(std::max(x.spread(), like.spread()));
}

Tensor sum_along(const Tensor& x, int axis) {
  std::ignore = x.dim(axis);
  Shape shape = x.shape();
  const std::size_t index = axis < 0 ? axis + shape.size() : axis;
  const Around around(shape, index);
  shape[index] = 1;
  Result result("sum_along", {x}, shape);
  around.add_up(x.context(), x.view(), {result.view()});
  return result.with_backward([&ctx = x.context(), around, d_x = Gradient(x)](View upstream) {
    around.repeat(ctx, upstream, d_x.destination());
  });
}

Tensor softmax(const Tensor& x) {
  const Tensor powers = exp(at_most_zero(x));
  return powers / broadcast_like(sum_along(powers, -1), x);
}

Tensor log_softmax(const Tensor& x) {
  const Tensor shifted = at_most_zero(x);
  return shifted - broadcast_like(log(sum_along(exp(shifted), -1)), x);
}

}  // namespace halograph
