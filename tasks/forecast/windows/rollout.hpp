#pragma once

#include <functional>

#include <halograph/tasks/forecast/remarks.hpp>
#include <halograph/tasks/forecast/trained_model.hpp>

#include "forecast/scores/calibration.hpp"

namespace halograph {

/// One sequence's forecast in the making, for some of its nodes. A model predicts a horizon at a
/// time, and reads its own forecasts to go further.
class Rollout {
 public:
  struct Options {
    /// Negative for `usual_steps`, or with known features for the horizon.
    int steps = 0;
    int read = 0;  ///< The steps of the past that the model reads: its window, or all there are.
    std::int64_t kept = 0;  ///< The last steps that `inputs` must hold.
    std::int64_t quantiles = 0;
    /// Whether the data never has readings at such a time.
    std::function<bool(std::int64_t time)> closed;
    const Calibration* calibration = nullptr;  ///< Applies `factors`, if there are any.
    Calibration::Factors factors{};
  };

  struct Lacking {
    std::int64_t row;
    std::int64_t target;
    Lack lack;
  };
  using Lacks = std::vector<Lacking>;

  /// The horizon, or if all of its steps ahead are `closed`, until one has been open.
  [[nodiscard]] static int usual_steps(std::int64_t horizon,
                                       const std::function<bool(std::int64_t)>& closed);

  /// `past` ends where the forecast starts. `known` is `[whole horizons, nodes, known features]`.
  Rollout(std::shared_ptr<const LocalSeries> past, std::vector<double> known,
          const Options& options);

  [[nodiscard]] bool done() const { return end_ >= origin_ + steps(); }
  /// What the model reads next: the steps until `end()`, and then what is known in advance. It is
  /// valid until the next `add`.
  [[nodiscard]] std::shared_ptr<const LocalSeries> inputs() const;
  [[nodiscard]] std::int64_t end() const { return end_; }
  /// A prediction for nodes that the model does not see: `idle`, or if that is NaN their last
  /// readings.
  [[nodiscard]] std::vector<double> at_rest(double idle) const;
  /// Takes the prediction from there: `[nodes, 1 + quantiles, horizon, targets]`, in the data's
  /// units.
  void add(std::vector<double> predicted);

  /// Whether a single prediction gives all of the steps, so that nothing is fed back.
  [[nodiscard]] bool takes_one_run() const {
    return end_ == origin_ && steps_ <= channels_.horizon && !done();
  }
  /// In place of `add`, for such a one that is already calibrated, bounded and laid out as
  /// `values()`, but by `nodes` in place of rows. `lacks` are from `lacks()`.
  void blank(std::vector<double>& values, std::span<const NodeId> nodes, const Lacks& lacks) const;

  [[nodiscard]] std::int64_t origin() const { return origin_; }
  [[nodiscard]] std::int64_t steps() const { return steps_; }
  /// How many of them are at times that never have readings.
  [[nodiscard]] std::int64_t closed_steps() const;
  /// `[steps, nodes, 1 + quantiles, targets]`. NaN where a forecast would mean nothing.
  [[nodiscard]] std::span<const double> values() const;
  [[nodiscard]] Lacks lacks() const;
  /// The rows whose forecasts would differ if their past held other readings than their tracks
  /// show: those that met a bound, or that were fed back and not believed.
  [[nodiscard]] const std::vector<std::int64_t>& sensitive() const { return sensitive_; }

 private:
  [[nodiscard]] bool ended(std::int64_t node, std::int64_t target) const {
    const Track& track = past_->track(node * channels_.features + target);
    return track.silence >= read_ && track.silence > track.longest_gap;
  }
  /// Makes the arrays that `add` fills.
  void make_room();
  /// The next horizon's `[steps, nodes, features]`, with what is known in advance alone.
  [[nodiscard]] std::vector<double> known_readings() const;
  void add_cell(std::int64_t node, std::int64_t target, std::span<const double> predicted,
                std::vector<double>& readings);
  /// Goes on by a horizon with these readings.
  void feed(std::vector<double> readings);
  /// Passes over whole horizons that are closed, which need no model.
  void skip_closed();

  Channels channels_;
  std::int64_t kept_;  ///< The steps that `series_` must hold.
  std::int64_t blocks_;
  const Calibration* calibration_;
  Calibration::Factors factors_;
  std::int64_t read_;
  std::shared_ptr<const LocalSeries> past_;
  std::shared_ptr<const LocalSeries> series_;
  std::shared_ptr<LocalSeries> own_;  ///< The same, once it is a copy that takes the forecasts.
  std::vector<double> known_;
  std::int64_t origin_;
  std::int64_t end_;
  std::int64_t steps_;
  std::vector<bool> closed_;  ///< For each step of whole horizons.
  // Each `[nodes, blocks, targets]`: a quantile's gap at the last step that was fed back, and at
  // the end of the first horizon.
  std::vector<double> doubt_;
  std::vector<double> first_doubt_;
  std::vector<double> values_;
  std::vector<std::int64_t> sensitive_;
};

/// The targets, and then such as `speed_q0.1` for each quantile.
[[nodiscard]] std::vector<std::string> forecast_columns(const TrainedModel& model);

/// The steps that a model goes through to forecast `steps`.
[[nodiscard]] inline std::int64_t whole_horizons(std::int64_t steps, const Channels& channels) {
  return (steps + channels.horizon - 1) / channels.horizon * channels.horizon;
}

}  // namespace halograph
