#pragma once

#include <halograph/core/ops.hpp>
#include <halograph/models/registry.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// Makes a `Network` of a model that reads a whole window at once, and so carries no state.
///
/// `Kind` is a `Module` from `Steps` to `[nodes, batch, plan.outputs]`, whose last layer is named
/// `plan.prefix + "head"`. That layer starts at 0. With the trait `looks_ahead`, a linear function
/// of what is known of the horizon is added.
template <class Kind>
class WindowNetwork final : public Network {
 public:
  WindowNetwork(const NetworkPlan& plan, Kind model) : model_(std::move(model)) {
    include(model_);
    const Tensor& head = parameter(plan.prefix + "head.weight");
    head.assign(std::vector<float>(head.size()));
    if (!traits_of(plan.settings).looks_ahead) return;
    ahead_ = add_parameter(plan.context(), plan.prefix + "ahead.weight",
                           {plan.channels.ahead(), plan.outputs}, 0);
  }

  [[nodiscard]] Predictions operator()(const Batch& batch, State& /*state*/) const override {
    const Tensor forecast = model_(batch.inputs);
    return ahead_.defined() ? forecast + matmul(batch.ahead.at(0), ahead_) : forecast;
  }

 private:
  Kind model_;
  Tensor ahead_;
};

template <class Kind>
[[nodiscard]] std::unique_ptr<Network> window_network(const NetworkPlan& plan, Kind model) {
  return std::make_unique<WindowNetwork<Kind>>(plan, std::move(model));
}

/// Whether any feature or covariate is known in advance, or a season was given.
[[nodiscard]] bool knows_of_horizon(const ModelSettings& settings);

/// The option `dropout`, with this default.
[[nodiscard]] Option dropout_option(double usual);
/// The option `day_slots` of a `CalendarEmbedding`, and the `fit_to_data` that sets it: a slot for
/// each step of a day, but none shorter than a minute.
[[nodiscard]] Option day_slots_option();
void fit_day_slots(ModelSettings& settings, const Dataset& dataset);

}  // namespace halograph
