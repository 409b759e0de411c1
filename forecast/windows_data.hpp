#pragma once

#include <halograph/forecast/windows.hpp>

#include "device_series.hpp"
#include "unions.hpp"

namespace halograph {

struct Windows::Data {
  Context& ctx;
  Dataset dataset;
  Options options;
  Unions unions;
  Channels channels{};
  Scaler scaler{};
  std::vector<LocalSeries> series{};
  std::shared_ptr<const DeviceSeries> on_device{};

  [[nodiscard]] WindowSize size() const { return {options.window, options.horizon}; }
  /// A prediction's channels.
  [[nodiscard]] std::int64_t predicted() const {
    return channels.outputs() * (1 + std::ssize(options.quantiles));
  }
  [[nodiscard]] std::vector<Window> windows(Part part) const;
  /// Whether training runs through stretches of one series side by side.
  [[nodiscard]] bool in_lanes() const { return options.carry_state && !dataset.independent; }
  [[nodiscard]] std::vector<Window> training_windows() const;
  [[nodiscard]] std::vector<BatchPlan> plan(const std::vector<Window>& windows) const;
  /// As a disjoint union, with features from `from`.
  [[nodiscard]] Batches::Finish stage(const BatchPlan& plan, const std::vector<LocalSeries>& from);
};

}  // namespace halograph
