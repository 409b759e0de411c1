#pragma once

#include <memory>

#include <halograph/models/settings.hpp>
#include <halograph/nn/cell.hpp>
#include <halograph/train/batch.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// A registered model on the batches of `Windows`. A call starts from `state` if the batch
/// continues another, and leaves its last state there.
class Model : public Module {
 public:
  virtual ~Model() = default;

  /// The forecast, and then each quantile's. Those never cross.
  [[nodiscard]] virtual Predictions predict(const Batch& batch, State& state) const = 0;
  /// The forecast's masked loss, plus the quantiles' mean pinball loss, with the batch's weights.
  [[nodiscard]] virtual Tensor loss(const Batch& batch, State& state) const = 0;
  /// Sets the factors on the quantiles' distances below and above the median. They start at 1, and
  /// the loss does not see them.
  virtual void stretch_intervals(double below, double above) const = 0;
  /// If its traits say that it `blends`, brings the shares nearer to the best ones for the
  /// `validation` batches, which cover that many `horizons`. The loss does not see them.
  /// Collective.
  virtual void fit_shares(const std::function<Batches()>& /*validation*/,
                          double /*horizons*/) const {}
};

/// `nodes` is where the nodes lie, for a model that knows them.
/// Throws, listing the names there are, for an unknown one.
[[nodiscard]] std::unique_ptr<Model> make_model(const Placement& nodes,
                                                const ModelSettings& settings,
                                                std::int64_t features);

/// The loss of each of a forecast's values for `batch.targets[index]`, before weights and masks.
[[nodiscard]] Tensor penalties(LossKind loss, const Tensor& forecast, const Batch& batch,
                               std::int64_t index);

/// `model` as a function that keeps the state between batches, and replays its steps.
[[nodiscard]] Predictor predictor_of(const Model& model);

}  // namespace halograph
