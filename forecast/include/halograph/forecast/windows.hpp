#pragma once

#include <memory>
#include <optional>
#include <vector>

#include <halograph/datasets/scaler.hpp>
#include <halograph/forecast/batch.hpp>
#include <halograph/forecast/metrics.hpp>

namespace halograph {

/// A dataset as batches of forecasting windows. Each rank reads and holds its own nodes alone.
///
/// Input channels: each feature's last observed value, standardised; a flag for each feature that
/// is 1 where it was observed in that step; and the four of `Cadence::calendar`.
/// Target channels: the standardised features at each step of the horizon, step after step.
/// Every call is collective.
class Windows {
 public:
  struct Options {
    int window = 12;
    int horizon = 12;
    int batch_size = 64;  ///< Over all replicas.
    /// Runs through the series in time order, in batches of `window` steps with a target at each.
    /// Carry the state into each batch that `continues()`.
    bool carry_state = false;
    /// If not given: the dataset's stored partition where it fits the launch, or else by nodes.
    std::optional<PartitionBy> by{};
    /// If not given, it is fitted on the training part.
    std::optional<Scaler> scaler{};
  };

  static constexpr std::int64_t input_channels(std::int64_t features) { return 2 * features + 4; }

  Windows(Context& ctx, const Dataset& dataset, const Options& options);

  [[nodiscard]] std::int64_t inputs() const;
  [[nodiscard]] std::int64_t outputs() const;
  [[nodiscard]] const Scaler& scaler() const;
  /// This rank's nodes, over all sequences.
  [[nodiscard]] std::int64_t nodes() const;

  /// The training part, in another order at each call.
  [[nodiscard]] Batches train();
  [[nodiscard]] Batches in_order(Part part) const;

  /// The masked MAE in standardised units, found on the device. None if no target is observed.
  [[nodiscard]] std::optional<double> loss(Part part, const Predictor& model) const;
  /// Errors in the data's units, beside the baselines'.
  [[nodiscard]] Evaluation evaluate(Part part, const Predictor& model,
                                    Detail detail = Detail::totals) const;
  /// For each sequence, `[steps[sequence], nodes, features]` past its end, in the data's units and
  /// node order. Past the horizon the model reads its own forecasts, on the last graph.
  [[nodiscard]] std::vector<std::vector<double>> forecast(const Predictor& model,
                                                          const std::vector<int>& steps) const;

 private:
  struct Data;
  [[nodiscard]] Batches batches(const std::vector<Window>& windows) const;

  std::shared_ptr<Data> data_;
  std::int64_t epoch_ = 0;
};

}  // namespace halograph
