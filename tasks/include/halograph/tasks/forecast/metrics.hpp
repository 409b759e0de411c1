#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <halograph/kernels/public.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// Sums over observed targets, in the data's units. Parts of the data add up, so the means do not
/// depend on batches or ranks. A mean over no target is undefined.
struct Errors {
  std::int64_t count = 0;
  std::int64_t nonzero = 0;
  double absolute = 0;
  double squared = 0;
  double relative = 0;
  std::int64_t covered = 0;  ///< The targets from the lowest quantile to the highest.

  void add(double prediction, double target);
  void merge(const Errors& other);

  [[nodiscard]] std::optional<double> mae() const;
  [[nodiscard]] std::optional<double> rmse() const;
  /// In per cent, over the targets that are not 0.
  [[nodiscard]] std::optional<double> mape() const;
  /// The share that is covered, which means something only with two quantiles or more.
  [[nodiscard]] std::optional<double> coverage() const;
};

struct Scores {
  std::vector<Errors> by_horizon;

  [[nodiscard]] Errors overall() const;
};

/// A rule that needs no model, scored on the same targets.
struct Baseline {
  std::string name;
  Scores scores;

  /// The name with spaces for underscores.
  [[nodiscard]] std::string label() const;
};

inline constexpr std::array baseline_names = {"last_value", "historical_average", "seasonal_naive",
                                              "resting_value"};

/// One node's errors in one feature, over all horizons.
struct NodeScore {
  std::int32_t sequence = 0;
  std::int32_t node = 0;  ///< Its position in the sequence's `node_ids`.
  std::int64_t count = 0;
  double mae = 0;
  double baseline_mae = 0;  ///< Of the first baseline.
  /// In the order of `baseline_names`. Only those that the evaluation has mean anything.
  std::array<double, baseline_names.size()> baseline_maes{};
  double coverage = 0;  ///< As in `Errors`.
};

/// One node's forecasts of one feature, beside its readings. NaN stands for none.
struct Trace {
  NodeScore of;
  bool worst = false;           ///< Among the nodes with the highest error, or else the median one.
  std::int64_t first_step = 0;  ///< The step of the sequence that each list starts at.
  std::vector<double> truth{};
  std::vector<double> nearest{};   ///< Made one step before.
  std::vector<double> furthest{};  ///< Made a whole horizon before.
  std::vector<double> low{};       ///< Its lowest and its highest quantile, if there are two.
  std::vector<double> high{};
};

struct FeatureDetail {
  std::vector<NodeScore> nodes;  ///< Those with an observed target, from the highest error down.
  std::vector<Trace> traces;
};

/// Sums over observed targets, for one quantile.
struct QuantileScore {
  double level = 0;
  std::int64_t count = 0;
  std::int64_t below = 0;  ///< Targets at or below the forecast.
  double pinball = 0;
  std::int64_t level_with = 0;  ///< Those of them that equal it, as at a bound of 0.

  void add(double prediction, double target);
  void merge(const QuantileScore& other);

  [[nodiscard]] std::optional<double> share_below() const;
  [[nodiscard]] std::optional<double> loss() const;
};

/// One of several targets, which may each have their own units, over all horizons.
struct TargetScore {
  std::string name;
  std::vector<Errors> errors;  ///< The model's, and then each baseline's.
};

/// One of a backtest's stretches, which has a model of its own.
struct Fold {
  std::string from;  ///< The first time that was forecast. The model has seen all before it.
  std::string to;
  std::vector<Errors> errors;  ///< The model's, and then each baseline's.
};

/// The forecasts from one origin of the part that is scored, beside what came.
struct Prediction {
  std::size_t sequence = 0;
  std::int64_t origin = 0;  ///< The time of the first step that is forecast.
  /// `[horizon, nodes, targets and then each quantile's]`, in the data's units and node order.
  std::vector<double> values{};
  std::vector<double> truth{};  ///< `[horizon, nodes, targets]`. NaN where nothing is scored.
};
using TakePrediction = std::function<void(const Prediction&)>;

enum class Detail { totals, by_node };

struct Evaluation {
  Scores model;
  /// First `last_value`: the last observed value at or before the forecast's origin, or without
  /// one the training mean. Then `historical_average` and, where the data reaches a season back,
  /// `seasonal_naive`. Last is `resting_value`, where most of a target's readings are one value.
  std::vector<Baseline> baselines;
  std::vector<FeatureDetail> features{};  ///< Of the targets, and only with `Detail::by_node`.
  std::vector<QuantileScore> quantiles{};
  std::vector<TargetScore> by_target{};  ///< Empty if there is only one.
  /// The first and the last time that was forecast. Empty for independent sequences.
  std::string from{};
  std::string to{};
  std::int64_t sequences = 0;  ///< That were scored.
  std::int64_t left_out = 0;   ///< Readings that are too wild to be real, and so were not scored.
  /// Nodes that first moved after the training part, whose last reading stands in for the model.
  std::int64_t unlearned = 0;
  std::vector<Fold> folds{};  ///< Of a backtest.
  bool of_means = false;      ///< Whether the model forecasts means, which are judged by the RMSE.

  /// The share of the targets from the lowest quantile to the highest, if there are two.
  [[nodiscard]] std::optional<double> coverage() const;
  /// A sentence on which targets were scored.
  [[nodiscard]] std::string scope() const;
  /// A sentence that compares the model's error with the best baseline's, or one for each target.
  [[nodiscard]] std::string verdict() const;
  /// Throws if there is none of that name.
  [[nodiscard]] const Scores& baseline(const std::string& name) const;
};

/// Four significant digits, whole numbers from 1,000 on, and `undefined` for none.
[[nodiscard]] std::string format_figure(std::optional<double> value);

}  // namespace halograph
