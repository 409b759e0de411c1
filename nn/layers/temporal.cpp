#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include <halograph/core/layer_ops.hpp>
#include <halograph/nn/activations.hpp>
#include <halograph/nn/temporal.hpp>
#include <halograph/parallel/rows.hpp>

namespace halograph {
namespace {

using kernels::Destination;
using kernels::Gate;
using kernels::GemmList;
using kernels::Transposed;
using kernels::View;

/// Steps come first, so a tap of the kernel reads one run of the input's rows.
struct Taps {
  std::int64_t count;
  std::int64_t apart;  ///< In rows.
  View weight;

  [[nodiscard]] View weight_of(const View& all, std::int64_t tap) const {
    return all.some_rows(tap * (weight.rows / count), weight.rows / count);
  }

  /// Each run of rows that the same taps read is written once, as the sum of their products.
  [[nodiscard]] GemmList to_input(const View& upstream, const Destination& to) const {
    std::vector<std::int64_t> ends;
    ends.reserve(2 * count);
    for (std::int64_t tap = 0; tap < count; ++tap)
      ends.insert(ends.end(), {tap * apart, tap * apart + upstream.rows});
    std::ranges::sort(ends);
    GemmList list;
    for (std::size_t i = 1; i < ends.size(); ++i) {
      const std::int64_t rows = ends[i] - ends[i - 1];
      Destination run{to.view.some_rows(ends[i - 1], rows), to.accumulate};
      for (std::int64_t tap = 0; rows > 0 && tap < count; ++tap) {
        const std::int64_t first = ends[i - 1] - tap * apart;
        if (first < 0 || first >= upstream.rows) continue;
        list.products.push_back(
            {{upstream.some_rows(first, rows), weight_of(weight, tap), run, Transposed::b}, 1});
        run.accumulate = true;
      }
    }
    return list;
  }
};

/// Of contiguous reals. It keeps only the steps that have all of their inputs.
Tensor convolve(const Tensor& x, const Tensor& weight, const Tensor& bias, std::int64_t dilation) {
  Context& ctx = x.context();
  const Taps taps{weight.dim(0) / x.dim(-1), x.view().rows / x.dim(0) * dilation, weight.view()};
  Shape shape = x.shape();
  shape[0] -= (taps.count - 1) * dilation;
  shape.back() = weight.dim(1);
  Result result("TemporalConv", {x, weight, bias}, shape);
  const auto read_by = [x, taps, rows = result.view().rows](std::int64_t tap) {
    return x.view().some_rows(tap * taps.apart, rows);
  };
  GemmList list;
  list.products.reserve(taps.count);
  for (std::int64_t tap = 0; tap < taps.count; ++tap) {
    list.products.push_back(
        {{read_by(tap), taps.weight_of(taps.weight, tap), {result.view(), tap > 0}}, 1});
  }
  list.products[0].first.bias = bias.view();
  ctx.run(std::move(list));
  return result.with_backward([&ctx, taps, read_by, weight, d_x = Gradient(x),
                               d_weight = Gradient(weight),
                               d_bias = Gradient(bias)](View upstream) {
    const Destination to = d_weight.destination();
    GemmList to_weight{.column_sums = d_bias.destination()};
    to_weight.products.reserve(taps.count);
    for (std::int64_t tap = 0; tap < taps.count; ++tap) {
      const Destination own{taps.weight_of(to.view, tap), to.accumulate};
      to_weight.products.push_back({{read_by(tap), upstream, own, Transposed::a}, 1});
    }
    ctx.run(std::move(to_weight));
    if (!d_x.wanted()) return;
    const bool skips_rows = taps.count > 1 && upstream.rows < taps.apart;
    ctx.run(taps.to_input(upstream,
                          skips_rows ? Destination{d_x.accumulator(), true} : d_x.destination()));
  });
}

/// Features of that shape, whose taps will have to be filled in.
kernels::Parts strides_of(const Shape& shape, bool by_node) {
  const std::int64_t samples = shape[2] * shape[3];
  return {.count = 1,
          .cols = static_cast<std::int32_t>(shape[3]),
          .step_stride = by_node ? samples : shape[1] * samples,
          .node_stride = by_node ? shape[0] * samples : samples};
}

/// The convolution, its gate and any norm as one op, or nothing if they do not fit that. The
/// parameters are as `NarrowWeights` takes them.
Tensor convolve_narrow(const Tensor& x, const std::array<Tensor, 4>& parameters, int dilation,
                       Gate gate) {
  const std::int64_t taps = parameters[0].dim(0) / x.dim(3);
  Shape shape = {x.dim(0) - (taps - 1) * dilation, x.dim(1), x.dim(2),
                 parameters[0].dim(1) / (gate == Gate::none ? 1 : 2)};
  if (taps > kernels::Parts::most || x.size() / x.dim(3) > INT32_MAX / 2 ||
      std::max(x.dim(3), shape[3]) > INT16_MAX)
    return {};
  // A gate is mostly followed by a graph layer, which takes each node's steps together.
  const bool by_node = gate != Gate::none && !parameters[2].defined() && shape[0] > 1;
  kernels::NarrowProduct op{
      .steps = static_cast<std::int32_t>(shape[0]),
      .rows = static_cast<std::int32_t>(shape[1] * shape[2]),
      .batch = static_cast<std::int32_t>(shape[2]),
      .dilation = dilation,
      .in = {.count = static_cast<std::int32_t>(taps), .cols = static_cast<std::int32_t>(x.dim(3))},
      .out = strides_of(shape, by_node),
      .gate = gate};
  const NarrowWeights weights(parameters);
  if (!weights.can_run(op)) return {};

  const StoredSteps stored(x);
  op.in = strides_of(x.shape(), stored.by_node);
  op.in.count = static_cast<std::int32_t>(taps);
  const auto at_tap = [apart = dilation * op.in.step_stride](const View& all, int tap) {
    return all.data == nullptr ? all : all.flat().columns(tap * apart, all.size() - tap * apart);
  };
  for (int tap = 0; tap < taps; ++tap)
    op.in.data.at(tap) = at_tap(stored.values.view(), tap).row<float>(0);
  if (by_node) std::swap(shape[0], shape[1]);
  Result result("TemporalConv", {local(stored.values), parameters[0], parameters[2]}, shape);
  op.out.data[0] = result.view().row<float>(0);
  weights.run(op);
  const Tensor y = result.with_backward([op, weights, at_tap, stored,
                                         d_x = Gradient(stored.values)](View upstream) mutable {
    const bool skips_rows = op.in.count > 1 && op.steps < op.dilation;
    const Destination to = skips_rows ? Destination{d_x.accumulator(), true} : d_x.destination();
    for (int tap = 0; tap < op.in.count; ++tap)
      op.send_gradient(tap, {at_tap(to.view, tap), to.accumulate});
    op.out.data[0] = upstream.row<float>(0);
    weights.run_backward(op);
  });
  return (by_node ? transpose(y, 0, 1) : y).with_sharding(x.sharding());
}

TemporalConv::Options with_both_halves(TemporalConv::Options options) {
  options.outputs *= 2;
  return options;
}

/// Features on the first graphs of a union, with zeros for the others.
Tensor with_rows(const Tensor& x, std::int64_t rows) {
  if (x.dim(0) == rows) return x;
  return pad(local(x), 0, 0, rows - x.dim(0)).with_sharding(x.sharding());
}

}  // namespace

TemporalConv::TemporalConv(Context& ctx, Options options) : options_(std::move(options)) {
  const std::string name = options_.name = name_or(ctx, options_.name, "temporal");
  require_size(name, "inputs", options_.inputs);
  require_size(name, "outputs", options_.outputs);
  require_size(name, "kernel", options_.kernel);
  require_size(name, "dilation", options_.dilation);
  const std::int64_t rows = options_.kernel * options_.inputs;
  weight_ = add_parameter(ctx, name + ".weight", {rows, options_.outputs}, 1 / std::sqrt(rows));
  bias_ = add_parameter(ctx, name + ".bias", {options_.outputs}, 0);
}

Tensor TemporalConv::all_inputs(const Tensor& x) const {
  const std::int64_t least = options_.padded ? 1 : reach() + 1;
  if (x.ndim() != 4 || x.dim(0) < least || x.dim(3) != options_.inputs) {
    throw Error(fmt::format("{}: needs [steps, nodes, batch, {}] with {} or more steps, but got {}",
                            options_.name, options_.inputs, least, to_string(x.shape())));
  }
  // `slice` refuses a first or last axis that is split over the ranks.
  for (const int axis : {0, 3}) std::ignore = slice(x.detach(), axis, 0, 1);
  return options_.padded ? last_steps(x, x.dim(0) + reach()) : x;
}

Tensor TemporalConv::operator()(const Tensor& x) const {
  const Tensor all = all_inputs(x);
  const Tensor y = convolve_narrow(all, {weight_, bias_}, options_.dilation, Gate::none);
  return y.defined() ? y : convolve(dense(all), weight_, bias_, options_.dilation);
}

GatedTemporalConv::GatedTemporalConv(Context& ctx, TemporalConv::Options options, TemporalGate gate)
    : gate_(gate), both_(ctx, with_both_halves(std::move(options))) {
  include(both_);
}

Tensor GatedTemporalConv::fused(const Tensor& x, const Tensor& scale, const Tensor& shift) const {
  return convolve_narrow(both_.all_inputs(x), {both_.weight_, both_.bias_, scale, shift},
                         both_.options_.dilation,
                         gate_ == TemporalGate::tanh ? Gate::tanh : Gate::linear);
}

Tensor GatedTemporalConv::operator()(const Tensor& x, const LayerNorm& norm) const {
  const Tensor& scale = norm.parameters()[0].value;
  const Tensor y = 2 * scale.size() == both_.bias_.size()
                       ? fused(x, scale, norm.parameters()[1].value)
                       : Tensor();
  return y.defined() ? y : norm((*this)(x));
}

Tensor GatedTemporalConv::operator()(const Tensor& x) const {
  if (Tensor y = fused(x, {}, {}); y.defined()) return y;
  const Tensor both = both_(x);
  const std::int64_t outputs = both.dim(-1) / 2;
  const Tensor values = slice_channels(both, 0, outputs);
  const Tensor gates = slice_channels(both, outputs, outputs);
  if (gate_ == TemporalGate::tanh)
    return fuse(x.context(), [&] { return tanh(values) * sigmoid(gates); });
  Tensor kept = last_steps(x, both.dim(0));
  if (x.dim(-1) < outputs) kept = pad(kept, -1, 0, outputs - x.dim(-1));
  if (x.dim(-1) > outputs) kept = slice_channels(kept, 0, outputs);
  return fuse(x.context(), [&] { return (values + kept) * sigmoid(gates); });
}

Tensor window_of(std::string_view layer, const Steps& steps, std::int64_t window,
                 std::int64_t channels) {
  Tensor x = steps.all();
  if (x.dim(0) == window && x.dim(-1) == channels) return x;
  throw Error(fmt::format("{}: takes {} steps of {} channels, but got {} of {}", layer, window,
                          channels, x.dim(0), x.dim(-1)));
}

Tensor last_steps(const Tensor& x, std::int64_t count) {
  const std::int64_t spare = x.dim(0) - count;
  if (spare == 0) return x;
  return spare > 0 ? slice(x, spare, count) : pad(x, 0, -spare, 0);
}

Tensor aligned_steps(const Steps& steps) {
  const Placement& rows = steps.graph(steps.size() - 1).placement();
  if (steps.graph(0).placement().parts().size() >= rows.parts().size()) return steps.all();
  std::vector<Tensor> each(steps.size());
  for (std::int64_t step = 0; step < steps.size(); ++step)
    each[step] = with_rows(steps.x(step), rows.rows());
  return stack(each);
}

Tensor on_each_graph(const Steps& steps, const Tensor& x,
                     const std::function<Tensor(const DeviceGraph&, const Tensor&)>& layer) {
  const DeviceGraph& last = steps.graph(steps.size() - 1);
  last.placement().require_features("on_each_graph", x, 4);
  const Tensor given = last_steps(x, std::min(x.dim(0), steps.size()));
  if (steps.stacked().defined()) {
    const auto as_samples = [&](const Tensor& own) {
      return local(layer(last, own.with_sharding(x.sharding())));
    };
    return last_steps(on_rows(given, as_samples), x.dim(0));
  }
  std::vector<Tensor> each(given.dim(0));
  for (std::int64_t step = 0; step < given.dim(0); ++step) {
    const DeviceGraph& graph = steps.graph(step + steps.size() - given.dim(0));
    each[step] = with_rows(layer(graph, first_rows(select(given, step), graph.placement().rows())),
                           x.dim(1));
  }
  return last_steps(stack(each), x.dim(0));
}

}  // namespace halograph
