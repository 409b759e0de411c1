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
  /// All but its columns and times. `steps` and `known` are as in `Rollout`.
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
  /// The same, cut down to some nodes.
  [[nodiscard]] std::vector<DeviceGraph> on_device(const Recent& recent,
                                                   std::span<const NodeId> nodes) const;
  /// Runs over some steps of `series`, and gives the prediction after them. The last step that was
  /// pushed is on the last of `graphs`, as are any later ones.
  [[nodiscard]] HostPrediction run(std::shared_ptr<const LocalSeries> series, Range steps,
                                   const std::vector<DeviceGraph>& graphs, State& state) const;

  ModelSettings settings_;
  Channels channels_;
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
  /// The last steps as the model reads them, and one before them. Its step 0 is push `base_`.
  std::shared_ptr<LocalSeries> series_;
  std::int64_t base_ = 0;
  std::map<std::int64_t, DeviceGraph> built_;  ///< By push: those that may be needed again.
};

}  // namespace halograph
