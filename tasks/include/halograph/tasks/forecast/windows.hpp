#pragma once

#include <memory>
#include <optional>
#include <vector>

#include <halograph/datasets/scaler.hpp>
#include <halograph/datasets/timetable.hpp>
#include <halograph/models/channels.hpp>
#include <halograph/tasks/forecast/metrics.hpp>
#include <halograph/tasks/forecast/remarks.hpp>
#include <halograph/train/batch.hpp>
#include <halograph/train/job.hpp>

namespace HALOGRAPH_PUBLIC halograph {

class DeviceSeries;
class Predicted;
struct StagedWindows;

/// A dataset as batches of forecasting windows. Each rank reads and holds its own nodes alone.
///
/// `Channels` says what a batch holds. Every call is collective.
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
    /// How many of the first features are forecast; 0 for all that are not known in advance.
    int targets = 0;
    int known = 0;       ///< How many of the last features are known in advance.
    bool ahead = false;  ///< Whether batches have `Batch::ahead`.
    /// Ascending levels. A prediction then has further `outputs()` channels for each.
    std::vector<double> quantiles{};
    /// What all forecasts lie within. If not given, that is found for each node from its readings.
    std::optional<Extent> bounds{};
    /// For nodes that come and go: 0 or NaN, the value of a node that is not there. A window then
    /// holds only the nodes with some other value in its input steps. The rest are forecast as 0,
    /// or as their last reading. Every rank holds all readings that are not idle.
    std::optional<double> idle{};
    /// Where the series and the snapshots stay between batches. The batches are the same.
    Residence residence = Residence::device;
    /// About the most host memory that a pass over the readings takes, as when a scaler is fitted.
    std::size_t buffer_bytes = JobPlan().buffer_bytes;
    std::vector<int> season{};  ///< For the baselines. With none, they go by the dates.
    ExtraInputs extra{};
    /// If given, `evaluate` and `forecast` keep each node's intervals calibrated on the errors of
    /// forecasts from this time on. It needs one series, with every node in every window and no
    /// carried state.
    std::optional<std::int64_t> calibrate_from{};
    /// Gives only the main rank all profiles of the scaler that it fits. The others start as after
    /// `release_scaler`.
    bool profiles_on_main_rank = false;
    bool rules = false;  ///< Whether the scaler that it fits has `Scaler::rules`.
  };

  Windows(Context& ctx, const Dataset& dataset, const Options& options);
  /// The same without a copy of the dataset, which must not change from now on.
  Windows(Context& ctx, std::shared_ptr<const Dataset> dataset, const Options& options);

  [[nodiscard]] const Channels& channels() const;
  [[nodiscard]] std::int64_t inputs() const { return channels().inputs(); }
  [[nodiscard]] std::int64_t outputs() const { return channels().outputs(); }
  /// With `idle`, each window has a placement of its own instead.
  [[nodiscard]] const Placement& placement(std::size_t sequence = 0) const;
  [[nodiscard]] const Scaler& scaler() const;
  /// Hands the scaler over, and keeps the profiles of only this shard's nodes. That is enough for
  /// batches and losses, but not for `evaluate` or `forecast`.
  [[nodiscard]] Scaler release_scaler();
  /// This rank's nodes, over all sequences.
  [[nodiscard]] std::int64_t nodes() const;

  /// The training part, in the order that the seed gives this epoch.
  [[nodiscard]] Batches train(std::int64_t epoch) const;
  /// The same for epoch 0, then for epoch 1 at the next call, and so on.
  [[nodiscard]] Batches train() { return train(epoch_++); }
  [[nodiscard]] std::int64_t training_batches() const;
  [[nodiscard]] Batches in_order(Part part) const;
  /// How many forecasts of each node the part has room for, over all sequences.
  [[nodiscard]] std::int64_t origins(Part part) const;

  /// Masked means, found on the device.
  struct Loss {
    /// The loss by `Batch::weights`, so that small nodes count as well as large ones.
    double weighted = 0;
    /// The MAE that `evaluate` gives. Times `scaler().scale`, it is in the data's units.
    double plain = 0;
  };
  /// None if no target is observed.
  [[nodiscard]] std::optional<Loss> losses(Part part, const Predictor& model,
                                           LossKind kind = LossKind::mae) const;
  /// The weighted MAE.
  [[nodiscard]] std::optional<double> loss(Part part, const Predictor& model) const;
  /// Errors in the data's units, beside the baselines'. `take` is called on the main rank, but
  /// all ranks must give one alike.
  [[nodiscard]] Evaluation evaluate(Part part, const Predictor& model,
                                    Detail detail = Detail::totals,
                                    const TakePrediction& take = {}) const;
  /// The quantiles' scores where the model makes the forecast, which with `idle` is not everywhere.
  [[nodiscard]] std::vector<QuantileScore> score_quantiles(Part part, const Predictor& model) const;
  /// The nodes in this rank's rows of `batch.samples[sample]`. Not collective.
  [[nodiscard]] std::vector<NodeId> nodes_in(const Batch& batch, std::size_t sample) const;
  /// This rank's rows of a prediction for `batch.targets[index]`, in the data's units and within
  /// the bounds. Not collective.
  [[nodiscard]] std::vector<double> in_data_units(const Batch& batch, const Tensor& prediction,
                                                  std::int64_t index = 0) const;

  /// Which times of the part have readings.
  [[nodiscard]] Timetable timetable(Part part) const;

  struct Forecast {
    std::int64_t origin = 0;  ///< The step of its sequence that it starts at.
    /// `[steps, nodes, targets and then each quantile's]`, in the data's units and node order. NaN
    /// for the nodes that have ended, and at times that never have readings.
    std::vector<double> values{};
    std::int64_t steps = 0;
    std::int64_t closed_steps = 0;  ///< How many of them are at such times.
    Remarks remarks{};
  };
  /// `steps[sequence]` steps past each sequence's end. With features known in advance, that is its
  /// last observed target. Past the horizon the model reads its own forecasts, on the last graph.
  /// No `steps` means the horizon, or where no time in that has readings, until one has been open.
  /// `trained` is the timetable of other data, such as the model's. For data from `data_before`,
  /// give that `origin` too.
  [[nodiscard]] std::vector<Forecast> forecast(const Predictor& model,
                                               const std::vector<int>& steps,
                                               const Timetable& trained = {},
                                               std::optional<std::int64_t> origin = {}) const;

 private:
  struct Data;
  class Scorer;
  class Exporter;
  class Forecasting;
  /// Is given what each batch is made from, just before the batch.
  using OnBatch = std::function<void(std::shared_ptr<const StagedWindows>,
                                     std::shared_ptr<const DeviceSeries>)>;
  [[nodiscard]] Batches batches(const std::vector<Window>& windows, bool training,
                                const OnBatch& on_batch = {}) const;
  /// Runs the model over windows in time order, and visits its forecasts from the part's origins.
  void predict(Part part, std::vector<Window> windows, const Predictor& model,
               const std::function<void(const Predicted&)>& visit) const;

  std::shared_ptr<Data> data_;
  std::int64_t epoch_ = 0;
};

}  // namespace halograph
