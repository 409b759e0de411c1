#pragma once

#include <halograph/tasks/forecast/windows.hpp>

#include "forecast/scores/calibration.hpp"
#include "forecast/scores/sums.hpp"
#include "forecast/series/slicer.hpp"
#include "forecast/windows/device_series.hpp"
#include "forecast/windows/window_graphs.hpp"

namespace halograph {

/// A batch on the host.
struct StagedWindows {
  WindowGraphs::Layout layout;
  PackedSlices slices;  ///< One for each of this replica's samples.
};

struct Windows::Data {
  Data(Context& context, std::shared_ptr<const Dataset> given, Options asked);

  Context& ctx;
  std::shared_ptr<const Dataset> held;
  const Dataset& dataset;
  Options options;
  WindowGraphs graphs;
  SeriesReader reader;
  std::optional<Slicer> slicer{};  ///< From the first batch on.
  /// If the series stays on the device: all from the earliest step that has been read.
  std::shared_ptr<const DeviceSeries> resident{};
  std::shared_ptr<SpareBlocks> spare = std::make_shared<SpareBlocks>();

  [[nodiscard]] const Channels& channels() const { return reader.channels(); }
  [[nodiscard]] WindowSize size() const { return {options.window, options.horizon}; }
  /// A prediction's channels.
  [[nodiscard]] std::int64_t predicted() const {
    return channels().outputs() * (1 + std::ssize(options.quantiles));
  }
  [[nodiscard]] DeviceSeries::Options device_options() const {
    return {channels(), options.window, options.ahead, options.quantiles};
  }
  /// The steps before a window that a forecast may read. Training goes without the rules.
  [[nodiscard]] std::int64_t reach(bool training = false) const {
    return look_back(channels(), training ? nullptr : reader.scaler().rules.get());
  }

  [[nodiscard]] std::int64_t time_of(std::size_t sequence, std::int64_t step) const {
    return dataset.cadence.advance(dataset.sequences[sequence].start, step);
  }

  /// One that has checked nothing yet, if the options ask for it.
  [[nodiscard]] std::optional<Calibration> calibration() const;
  /// The windows before `origin` whose forecasts are checked, as far back as its factors look.
  [[nodiscard]] std::vector<Window> checked_before(const Calibration& rule,
                                                   std::int64_t origin) const;

  /// Those that hold any node.
  [[nodiscard]] std::vector<Window> windows(Part part) const;
  /// Whether training runs through stretches of one series side by side.
  [[nodiscard]] bool in_lanes() const { return options.carry_state && !dataset.independent; }
  [[nodiscard]] std::vector<Window> training_windows() const;
  [[nodiscard]] std::vector<BatchPlan> plan(const std::vector<Window>& windows) const;

  /// The steps that a batch reads of one of its windows.
  [[nodiscard]] Range steps_read(const BatchPlan& plan, const Window& window,
                                 bool training = false) const;
  /// Makes the slicer. Later calls do nothing.
  void prepare_slices();
  /// After that, any thread may call these two.
  [[nodiscard]] WindowGraphs::Layout lay_out(const BatchPlan& plan) const;
  [[nodiscard]] StagedWindows stage(const BatchPlan& plan, bool training) const;
  /// Null unless the series stays on the device. It then has all steps from that one on.
  [[nodiscard]] std::shared_ptr<const DeviceSeries> resident_from(std::int64_t first_step);

  /// Calls `add` with what `Baselines` finds for each target of this rank's share of the nodes, in
  /// their order.
  using AddCell = std::function<void(std::size_t sequence, NodeId node, std::int64_t target,
                                     const ScoreSums& sums, bool unlearned)>;
  void score_rules(Part part, const AddCell& add) const;

  /// Of the given steps of each sequence, or with `until_last` only up to its last observed target.
  /// Collective.
  [[nodiscard]] Timetable timetable(const std::function<Range(std::size_t)>& steps_of,
                                    bool until_last) const;
};

}  // namespace halograph
