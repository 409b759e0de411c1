#pragma once

#include <halograph/forecast/forecaster.hpp>

#include "local_series.hpp"
#include "stream/recent.hpp"

namespace halograph {

/// A trained model on one device, which runs over a stream's recent steps.
class StreamEngine {
 public:
  /// `graph` decides the order of the rows, which matters to speed alone.
  StreamEngine(const TrainedModel& trained, const ForecasterOptions& options,
               const Snapshot& graph);

  /// For a model that carries state: the state after the kept steps, from the one before them.
  [[nodiscard]] State advance(const Recent& recent, State state);
  /// `[whole horizons, nodes, columns]`. `known` is as in `Forecaster::forecast`.
  [[nodiscard]] std::vector<double> forecast(const Recent& recent, State state, std::int64_t steps,
                                             const std::vector<float>& known);

  /// A state as arrays in the user's order of nodes, and back.
  [[nodiscard]] std::vector<Weight> read_state(const State& state) const;
  [[nodiscard]] State make_state(const std::vector<Weight>& arrays) const;

 private:
  [[nodiscard]] LocalSeries series_of(const Recent& recent) const;
  void append(LocalSeries& series, std::span<const float> readings) const;
  [[nodiscard]] std::vector<DeviceGraph> on_device(const std::deque<Snapshot>& graphs);
  /// Runs over the last `count` steps of `series`. Step 1 is on `graphs[0]`, and so on.
  [[nodiscard]] Tensor run(const LocalSeries& series, std::int64_t count,
                           const std::vector<DeviceGraph>& graphs, const LocalSeries& given,
                           State& state) const;

  ModelSettings settings_;
  Channels channels_;
  Scaler scaler_;
  Cadence cadence_;
  std::unique_ptr<Context> ctx_;
  Placement placement_;
  std::unique_ptr<Model> model_;
  std::vector<DeviceGraph> built_;  ///< Those of the last call.
};

}  // namespace halograph
