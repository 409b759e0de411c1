#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "autograd/gradient_slot.hpp"

namespace halograph {
namespace {

/// Of a gradient, the elements that `place` says. A first one is added to zeros.
void add_to_place(const Gradient& whole, const Shape& shape, Layout place, const Tensor& upstream) {
  const std::int64_t size = element_count(shape);
  const kernels::Destination to = whole.destination().flat();
  place.offset += RawTensor::layout(whole.storage()).offset;
  const Tensor part = RawTensor::with_layout(whole.storage(), std::move(place), {});
  if (to.accumulate || upstream.size() == size) return copy_into(upstream, part, to.accumulate);
  Context& ctx = upstream.context();
  if (upstream.size() == 0 || !part.is_contiguous()) {
    ctx.run(kernels::fill(to.view, 0));
    return copy_into(upstream, part);
  }
  const std::int64_t first = (part.view().data - to.view.data) / to.view.element_bytes;
  const std::int64_t end = first + upstream.size();
  ctx.run(kernels::Copies()
              .add({}, {to.view.columns(0, first)})
              .add(upstream.view().flat(), {to.view.columns(first, upstream.size())})
              .add({}, {to.view.columns(end, size - end)}));
}

/// `change` turns a layout into that of some of its elements. The same change then finds their
/// places in the gradient. One that `turns` the axes keeps all elements, and a second that turns
/// them back needs no copy either way.
template <class Change>
Tensor view_of(std::string_view op, const Tensor& x, const Change& change, Sharding sharding,
               bool turns = false) {
  Tensor values = RawTensor::with_layout(x, change(RawTensor::layout(x)), sharding);
  if (RawTensor::is_constant(x)) return values;
  const std::optional<GradientSlot::Turn>& earlier = RawTensor::slot(x)->turn;
  // A reshape shares the slot.
  const bool passes = earlier && earlier->place.shape == x.shape() && Gradient(x).wanted();
  GradientSlot::Turn own = passes ? *earlier
                                  : GradientSlot::Turn{with_gradient_of({}, x),
                                                       Gradient(x),
                                                       x.shape(),
                                                       {x.shape(), contiguous_strides(x.shape())}};
  own.place = change(own.place);
  if (passes && turns && own.place.shape == own.shape &&
      own.place.strides == contiguous_strides(own.shape))
    return with_gradient_of(values, own.input);
  Tensor view = Result::of(op, {x}, values)
                    .with_backward([d_x = own.gradient, shape = own.shape,
                                    place = own.place](const Tensor& upstream) {
                      add_to_place(d_x, shape, place, upstream);
                    });
  if (turns && Gradient(view).wanted()) RawTensor::slot(view)->turn = std::move(own);
  return view;
}

/// With `count` axes from `first` on replaced by `extents`.
Tensor with_axes(const Tensor& x, int first, int count, const Shape& extents) {
  const auto begin = x.shape().begin();
  Shape shape;
  shape.reserve(x.ndim() + extents.size());
  shape.insert(shape.end(), begin, begin + first);
  shape.insert(shape.end(), extents.begin(), extents.end());
  shape.insert(shape.end(), begin + first + count, x.shape().end());
  const Sharding sharding = with_axes_replaced(x, first, count, static_cast<int>(extents.size()));
  if (x.is_contiguous()) return RawTensor::with_shape(x, std::move(shape), sharding);
  return local(x).reshape(std::move(shape)).with_sharding(sharding);
}

}  // namespace

Tensor permute(const Tensor& x, const std::vector<int>& order) {
  std::vector<int> axes;
  Sharding sharding;
  std::uint32_t seen = 0;
  for (const int given : order) {
    const std::uint32_t from = bit_of(axes.emplace_back(axis_of("permute", x, given)), x.ndim());
    seen |= from;
    sharding = {sharding.shard_axes << 1U | ((x.sharding().shard_axes & from) != 0 ? 1 : 0),
                sharding.replica_axes << 1U | ((x.sharding().replica_axes & from) != 0 ? 1 : 0)};
  }
  if (std::ssize(order) != x.ndim() || std::popcount(seen) != x.ndim())
    throw Error(fmt::format("permute: {} does not list each axis of shape {} once", order,
                            to_string(x.shape())));
  sharding.guessed = x.sharding().guessed;
  if (std::ranges::is_sorted(axes)) return x;
  const auto reorder = [axes](const Layout& before) {
    Layout after{.offset = before.offset};
    for (const int axis : axes) {
      after.shape.push_back(before.shape[axis]);
      after.strides.push_back(before.strides[axis]);
    }
    return after;
  };
  return view_of("permute", x, reorder, sharding, true);
}

Tensor transpose(const Tensor& x, int first, int second) {
  std::vector<int> order(x.ndim());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[axis_of("transpose", x, first)], order[axis_of("transpose", x, second)]);
  return permute(x, order);
}

Tensor slice(const Tensor& x, int axis, std::int64_t first, std::int64_t count, std::int64_t step) {
  axis = axis_of("slice", x, axis);
  require_whole_axis("slice", x, axis);
  const std::int64_t extent = x.shape()[axis];
  if (first < 0 || count < 0 || step < 1 || first > extent ||
      (count > 0 && (first == extent || count - 1 > (extent - 1 - first) / step))) {
    throw Error(fmt::format("slice: {} from index {}{} do not fit in axis {} of shape {}", count,
                            first, step == 1 ? "" : fmt::format(", {} apart,", step), axis,
                            to_string(x.shape())));
  }
  Tensor part = view_of(
      "slice", x,
      [=](Layout layout) {
        layout.offset += first * layout.strides[axis];
        layout.shape[axis] = count;
        if (count > 1) layout.strides[axis] *= step;
        return layout;
      },
      x.sharding());
  if (axis == x.ndim() - 1 && step == 1) Gradient(part).lies_in(Gradient(x), first);
  return part;
}

Tensor slice(const Tensor& x, std::int64_t first, std::int64_t count) {
  return slice(x, 0, first, count);
}

Tensor slice_channels(const Tensor& x, std::int64_t first, std::int64_t count) {
  return slice(x, -1, first, count);
}

Tensor select(const Tensor& x, int axis, std::int64_t index) {
  axis = axis_of("select", x, axis);
  require_whole_axis("select", x, axis);
  if (index < -x.dim(axis) || index >= x.dim(axis))
    throw Error(fmt::format("select: axis {} of shape {} has no index {}", axis,
                            to_string(x.shape()), index));
  const auto pick = [axis, index](Layout layout) {
    layout.offset += (index < 0 ? index + layout.shape[axis] : index) * layout.strides[axis];
    layout.shape.erase(layout.shape.begin() + axis);
    layout.strides.erase(layout.strides.begin() + axis);
    return layout;
  };
  return view_of("select", x, pick, with_axes_replaced(x, axis, 1, 0));
}

Tensor select(const Tensor& x, std::int64_t index) { return select(x, 0, index); }

Tensor unsqueeze(const Tensor& x, int axis) {
  return with_axes(x, axis_of("unsqueeze", x, axis, x.ndim() + 1), 0, {1});
}

Tensor squeeze(const Tensor& x, int axis) {
  axis = axis_of("squeeze", x, axis);
  require_whole_axis("squeeze", x, axis);
  if (x.dim(axis) != 1)
    throw Error(fmt::format("squeeze: axis {} of shape {} has more than one index", axis,
                            to_string(x.shape())));
  return with_axes(x, axis, 1, {});
}

Tensor flatten(const Tensor& x, int first, int last) {
  first = axis_of("flatten", x, first);
  last = axis_of("flatten", x, last);
  if (last < first) throw Error(fmt::format("flatten: axis {} comes before axis {}", last, first));
  const auto begin = x.shape().begin();
  return with_axes(x, first, last + 1 - first, {element_count({begin + first, begin + last + 1})});
}

Tensor unflatten(const Tensor& x, int axis, const Shape& extents) {
  axis = axis_of("unflatten", x, axis);
  if (extents.empty() || element_count(extents) != x.dim(axis))
    throw Error(fmt::format("unflatten: axis {} of shape {} cannot become {}", axis,
                            to_string(x.shape()), to_string(extents)));
  return with_axes(x, axis, 1, extents);
}

Tensor repeated(const Tensor& x, const Shape& shape) {
  if (shape == x.shape()) return x;
  const int axes = static_cast<int>(shape.size());
  const int added = axes - x.ndim();
  const Layout before = RawTensor::layout(x);
  Layout after{shape, Shape(axes), before.offset};
  std::uint32_t bits = 0;
  for (int axis = 0; axis < axes || added < 0; ++axis) {
    const std::int64_t extent = added < 0 ? -1 : (axis < added ? 1 : before.shape[axis - added]);
    if (extent < 0 || (extent != 1 && extent != shape[axis]))
      throw Error(fmt::format("broadcast: cannot repeat shape {} to {}", to_string(x.shape()),
                              to_string(shape)));
    if (extent != 1) after.strides[axis] = before.strides[axis - added];
    if (extent != shape[axis]) bits |= bit_of(axis, axes);
  }
  if (bits == 0) return local(x).reshape(shape).with_sharding(x.sharding());
  return Result::of("broadcast", {x}, RawTensor::with_layout(x, std::move(after), x.sharding()))
      .with_backward([bits, d_x = Gradient(x)](const Tensor& upstream) {
        reduce_into(upstream, bits, false, d_x.destination());
      });
}

Tensor broadcast(const Tensor& x, const Shape& shape, std::optional<Sharding> sharding) {
  context_of("broadcast", x);
  require_axes(shape);
  require_rows_kept("broadcast", x, shape);
  if (!sharding) {
    sharding = x.sharding();
    const auto repeats = [&](int axis) {
      return shape.size() >= 3 && (x.ndim() < -axis || x.dim(axis) == 1);
    };
    if (sharding->shard_axes == 0 && repeats(-3))
      *sharding = {Sharding::features().shard_axes, sharding->replica_axes, sharding->guessed | 1U};
    if (sharding->replica_axes == 0 && repeats(-2))
      *sharding = {sharding->shard_axes, Sharding::features().replica_axes, sharding->guessed | 2U};
  }
  return repeated(x, shape).with_sharding(*sharding);
}

Tensor broadcast_like(const Tensor& x, const Tensor& like) {
  return broadcast(x, like.shape(), joint_sharding("broadcast_like", {x, like}));
}

}  // namespace halograph
