#pragma once

#include <halograph/tasks/forecast/windows.hpp>

#include <halograph/train/unions.hpp>
#include "forecast/windows/device_series.hpp"

namespace halograph {

/// Whether any rank has a 1, for each place. Collective.
[[nodiscard]] std::vector<std::uint8_t> on_any_rank(Context& ctx, std::vector<std::uint8_t> flags);

struct Windows::Data {
  Context& ctx;
  Dataset dataset;
  Options options;
  Unions unions;
  Channels channels{};
  Scaler scaler{};
  std::vector<LocalSeries> series{};
  std::optional<DeviceSeries> on_device{};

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
  /// Of this shard's nodes, before their first reading.
  [[nodiscard]] LocalSeries empty_series(std::size_t sequence) const;
  /// Of the given steps of each sequence. Collective.
  [[nodiscard]] Timetable timetable(const std::vector<Range>& steps) const;
};

}  // namespace halograph
