#include <fmt/format.h>

#include <halograph/core/autograd.hpp>
#include <halograph/core/ops.hpp>

namespace halograph {
namespace {

using kernels::View;

void require_range(std::string_view op, const Tensor& x, int axis, std::int64_t first,
                   std::int64_t count) {
  if (first >= 0 && count >= 0 && first + count <= x.dim(axis)) return;
  throw Error(fmt::format("{}: {} from index {} do not fit in shape {}", op, count, first,
                          to_string(x.shape())));
}

/// Along the first or the last axis, a part is a range of columns: of the flat or the plain view.
Tensor join(std::string_view op, const std::vector<Tensor>& parts, bool along_first) {
  if (parts.empty()) throw Error(fmt::format("{}: needs at least one tensor", op));
  const auto without_extent = [along_first](const Tensor& part) {
    Shape shape = part.shape();
    if (!shape.empty()) (along_first ? shape.front() : shape.back()) = 0;
    return shape;
  };
  const auto matrix = [along_first](View view) { return along_first ? view.flat() : view; };

  Shape shape = without_extent(parts[0]);
  std::vector<std::pair<Gradient, std::int64_t>> gradients;
  for (const Tensor& part : parts) {
    if (shape.empty() || without_extent(part) != without_extent(parts[0])) {
      throw Error(fmt::format("{}: cannot join shapes {} and {}", op, to_string(parts[0].shape()),
                              to_string(part.shape())));
    }
    (along_first ? shape.front() : shape.back()) += part.dim(along_first ? 0 : -1);
    gradients.emplace_back(Gradient(part), matrix(part.view()).cols);
  }

  Result result(op, parts, shape);
  Context& ctx = result.context();
  std::int64_t start = 0;
  for (const Tensor& part : parts) {
    const View from = matrix(part.view());
    ctx.run(kernels::copy(from, {matrix(result.view()).columns(start, from.cols)}));
    start += from.cols;
  }
  return result.with_backward([&ctx, gradients, matrix](View upstream) {
    std::int64_t first = 0;
    for (const auto& [gradient, cols] : gradients) {
      if (gradient.wanted()) {
        const kernels::Destination to = gradient.destination();
        ctx.run(
            kernels::copy(matrix(upstream).columns(first, cols), {matrix(to.view), to.accumulate}));
      }
      first += cols;
    }
  });
}

}  // namespace

Tensor slice(const Tensor& x, std::int64_t first, std::int64_t count) {
  require_range("slice", x, 0, first, count);
  Shape shape = x.shape();
  shape[0] = 1;
  const std::int64_t start = first * element_count(shape);
  shape[0] = count;
  Result result(x, start, shape);
  return result.with_backward([&ctx = x.context(), d_x = Gradient(x), start](View upstream) {
    const View part = d_x.accumulator().flat().columns(start, upstream.size());
    ctx.run(kernels::copy(upstream.flat(), {part, true}));
  });
}

Tensor select(const Tensor& x, std::int64_t index) {
  require_range("select", x, 0, index, 1);
  return slice(x, index, 1).reshape({x.shape().begin() + 1, x.shape().end()});
}

Tensor slice_channels(const Tensor& x, std::int64_t first, std::int64_t count) {
  require_range("slice_channels", x, -1, first, count);
  Shape shape = x.shape();
  shape.back() = count;
  Result result("slice_channels", {x}, shape);
  Context& ctx = result.context();
  ctx.run(kernels::copy(x.view().columns(first, count), {result.view()}));
  return result.with_backward([&ctx, d_x = Gradient(x), first, count](View upstream) {
    ctx.run(kernels::copy(upstream, {d_x.accumulator().columns(first, count), true}));
  });
}

Tensor concat(const std::vector<Tensor>& parts) { return join("concat", parts, true); }

Tensor concat_channels(const std::vector<Tensor>& parts) {
  return join("concat_channels", parts, false);
}

Tensor stack(const std::vector<Tensor>& parts) {
  std::vector<Tensor> raised;
  for (const Tensor& part : parts) {
    require_same_shape("stack", parts[0], part);
    Shape shape = part.shape();
    shape.insert(shape.begin(), 1);
    raised.push_back(part.reshape(shape));
  }
  return join("stack", raised, true);
}

Tensor swap_axes(const Tensor& x) {
  const std::int64_t first = x.dim(0);
  const std::int64_t second = x.dim(1);
  Shape shape = x.shape();
  std::swap(shape[0], shape[1]);
  Result result("swap_axes", {x}, shape);
  Context& ctx = result.context();
  ctx.run(kernels::SwapAxes{x.view(), {result.view()}, first, second});
  return result.with_backward([&ctx, d_x = Gradient(x), first, second](View upstream) {
    ctx.run(kernels::SwapAxes{upstream, d_x.destination(), second, first});
  });
}

}  // namespace halograph
