#pragma once

#include <map>

#include <halograph/tasks/forecast/forecaster.hpp>

#include "forecast/stream/recent.hpp"
#include "forecast/windows/device_series.hpp"
#include "forecast/windows/rollout.hpp"

namespace halograph {

/// A trained model on one device, which runs over a stream's recent steps.
class StreamEngine {
 public:
  /// `graph` decides the order of the rows, which matters to speed alone. `ids` are of its nodes.
  StreamEngine(const TrainedModel& trained, const ForecasterOptions& options, const Snapshot& graph,
               const std::vector<std::string>& ids);

  /// For a model that carries state: the state after the last step, from the one before that.
  [[nodiscard]] State advance(const Recent& recent, State state);
  /// All but its columns. `steps` and `known` are as in `Rollout`.
  [[nodiscard]] Forecast forecast(const Recent& recent, State state, int steps,
                                  const std::vector<double>& known);

  /// The nodes' tallies of the forecast that ends with the last step.
  [[nodiscard]] std::vector<float> check(const Recent& recent);

  /// Call it when the stream is replaced by another.
  void forget();

  /// A state as arrays in the user's order of nodes, and back.
  [[nodiscard]] std::vector<Weight> read_state(const State& state) const;
  [[nodiscard]] State make_state(const std::vector<Weight>& arrays) const;

 private:
  /// Brings `series_` up to the last push, and its covariates `ahead` steps beyond.
  void catch_up(const Recent& recent, std::int64_t ahead = 0);
  /// The steps whose graphs and covariates a forecast or a check reads.
  [[nodiscard]] std::int64_t near_steps(const Recent& recent) const;
  /// Of the last `count` steps.
  [[nodiscard]] std::vector<DeviceGraph> on_device(const Recent& recent, std::int64_t count);
  /// Of the near steps, cut down to some nodes.
  [[nodiscard]] std::vector<DeviceGraph> on_device(const Recent& recent,
                                                   std::span<const NodeId> nodes) const;
  /// Brings `resident_` up to the last step of `series_`.
  [[nodiscard]] std::shared_ptr<const DeviceSeries> upload_new_steps();

  /// A prediction that the device may still be at work on.
  struct Run {
    std::shared_ptr<const DeviceSeries> series;
    Batch batch;
    Tensor prediction;

    [[nodiscard]] std::int64_t index() const { return std::ssize(batch.targets) - 1; }
    [[nodiscard]] std::vector<double> plain() const {
      return series->plain(batch, index(), prediction);
    }
  };
  /// Runs over some steps of `series`, and gives the prediction after them. The last step that was
  /// pushed is on the last of `graphs`, as are any later ones.
  [[nodiscard]] Run run(std::shared_ptr<const LocalSeries> series, Range steps,
                        const std::vector<DeviceGraph>& graphs, State& state);
  /// The values of a forecast that takes only that run. They are finished on the device.
  [[nodiscard]] std::vector<double> values_of(const Run& ran, const Rollout& rollout,
                                              Calibration::Factors factors,
                                              const Rollout::Lacks& lacks) const;
  [[nodiscard]] DeviceSeries::Options device_options() const {
    return {channels_, settings_.size.window, looks_ahead_, settings_.quantiles};
  }

  ModelSettings settings_;
  Channels channels_;
  std::int64_t reach_;  ///< The steps before a window that a forecast may read.
  bool looks_ahead_;
  bool shares_signs_;
  Timetable timetable_;
  Cadence cadence_;
  std::vector<Attribute> covariates_;
  std::unique_ptr<Context> ctx_;
  Placement placement_;
  std::unique_ptr<Model> model_;
  std::vector<NodeId> nodes_;  ///< The node in each row of `series_`,
  std::vector<NodeId> rows_;   ///< and the row of each node.
  Buffer device_nodes_;
  /// The last steps as the model reads them, and some before them. Its step 0 is push `base_`.
  std::shared_ptr<LocalSeries> series_;
  std::int64_t base_ = 0;
  std::shared_ptr<DeviceSeries> resident_;  ///< The same on the device, with room for more steps.
  std::map<std::int64_t, DeviceGraph> built_;  ///< By push: those that may be needed again.
};

}  // namespace halograph
