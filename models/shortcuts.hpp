#pragma once

#include <halograph/core/ops.hpp>
#include <halograph/models/network.hpp>

#include "batch_parts.hpp"

/// Ways from a batch's inputs to a network's outputs that pass its layers by. They start at 0.
namespace halograph {

/// A gate multiplies what may be many units, so it must learn more slowly than other weights.
inline constexpr double gate_pace = 0.3;

/// Takes the readings to the outputs without squashing them, which layers would be slow to undo.
/// One part is linear in the window and the lags. The other is each step's lags, times gates that
/// the layers set.
class Shortcut : public Module {
 public:
  Shortcut(const NetworkPlan& plan, const Channels& channels, int width) : channels_(channels) {
    const std::int64_t inputs =
        2 * (plan.settings.size.window +
             channels.season_count() * (Channels::lag_lead + channels.horizon));
    linear_ = add_parameter(plan.context(), plan.prefix + "shortcut.weight",
                            {inputs, plan.outputs / channels.targets}, 0);
    if (channels.lags() == 0) return;
    gates_ = add_parameter(plan.context(), plan.prefix + "shortcut.gates",
                           {width, 2 * channels.season_count() * plan.outputs}, 0);
  }

  /// `values` and `levels` are `[nodes, batch, window, targets]`.
  Tensor operator()(const Tensor& values, const Tensor& levels, const Tensor& ahead,
                    const Tensor& hidden) const {
    // A reading from before a jump fades out, so that the forecast stays at the new level.
    const Tensor near = clamp(2 - abs(values) / longest_pull, 0, 1);
    std::vector<Tensor> series = {values * near, levels * near};
    const auto linear = [&] {
      return flatten(transpose(matmul(transpose(concat(series, -2)), linear_)), -2);
    };
    if (!gates_.defined()) return linear();
    const Lags lags(ahead, channels_);
    series.insert(series.end(), {flatten(lags.before, -3, -2), flatten(lags.coming, -3, -2)});
    const std::int64_t count = 2 * channels_.season_count();
    const Tensor gates =
        unflatten(matmul(hidden, gates_ * gate_pace), -1,
                  {count, gates_.dim(1) / count / channels_.outputs(), channels_.outputs()});
    return linear() + flatten(sum(gates * unsqueeze(flatten(lags.coming, -2), -2), -3), -2);
  }

 private:
  Channels channels_;
  Tensor linear_;
  Tensor gates_;
};

/// Takes what is known of each step of the horizon, such as a holiday, to that step's outputs. The
/// layers say how much it counts for a node. All steps share that, so it is learned from few cases.
class KnownEffects : public Module {
 public:
  KnownEffects(const NetworkPlan& plan, int width)
      : channels_(plan.channels),
        shape_{plan.outputs / channels_.outputs(), 1, count(channels_), channels_.targets},
        gates_(add_parameter(plan.context(), plan.prefix + "known.gates",
                             {width, element_count(shape_)}, 0)) {}

  static std::int64_t count(const Channels& channels) {
    return channels.ahead_each_step() - Channels::calendar;
  }

  Tensor operator()(const Tensor& ahead, const Tensor& hidden) const {
    const Tensor steps = unflatten(
        slice_channels(ahead, Channels::harmonics, channels_.horizon * channels_.ahead_each_step()),
        -1, {1, channels_.horizon, channels_.ahead_each_step(), 1});
    const Tensor known = slice(steps, -2, Channels::calendar, count(channels_));
    return flatten(sum(known * unflatten(matmul(hidden, gates_ * gate_pace), -1, shape_), -2), -3);
  }

 private:
  Channels channels_;
  Shape shape_;  ///< Of a node's gates: the forecast and each quantile, 1, inputs and targets.
  Tensor gates_;
};

}  // namespace halograph
