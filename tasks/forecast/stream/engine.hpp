#pragma once

#include <halograph/tasks/forecast/forecaster.hpp>

#include "forecast/stream/recent.hpp"
#include "forecast/windows/rollout.hpp"

namespace halograph {

/// A trained model on one device, which runs over a stream's recent steps.
class StreamEngine {
 public:
  /// `graph` decides the order of the rows, which matters to speed alone.
  StreamEngine(const TrainedModel& trained, const ForecasterOptions& options,
               const Snapshot& graph);

  /// For a model that carries state: the state after the last step, from the one before that.
  [[nodiscard]] State advance(const Recent& recent, State state);
  /// All but its columns and times. `steps` and `known` are as in `Rollout`.
  [[nodiscard]] Forecast forecast(const Recent& recent, State state, int steps,
                                  const std::vector<double>& known);

  /// A state as arrays in the user's order of nodes, and back.
  [[nodiscard]] std::vector<Weight> read_state(const State& state) const;
  [[nodiscard]] State make_state(const std::vector<Weight>& arrays) const;

 private:
  [[nodiscard]] LocalSeries series_of(const Recent& recent) const;
  /// `[..., nodes, width]` in the order of the rows.
  template <class T>
  [[nodiscard]] std::vector<T> by_row(const std::vector<T>& values, std::int64_t width) const;
  [[nodiscard]] std::vector<DeviceGraph> on_device(const std::deque<Snapshot>& graphs,
                                                   std::int64_t count);
  /// Runs over some steps of `series`, and gives the prediction after them. Its step `known_until`
  /// - 1 is on the last of `graphs`, as are any later ones.
  [[nodiscard]] std::vector<double> run(const LocalSeries& series, Range steps,
                                        const std::vector<DeviceGraph>& graphs,
                                        std::int64_t known_until, State& state) const;

  ModelSettings settings_;
  Channels channels_;
  bool looks_ahead_;
  bool shares_signs_;
  Timetable timetable_;
  Cadence cadence_;
  std::unique_ptr<Context> ctx_;
  Placement placement_;
  std::unique_ptr<Model> model_;
  std::vector<DeviceGraph> built_;  ///< Those of the last call.
};

}  // namespace halograph
