#pragma once

#include <vector>

#include <halograph/core/tensor.hpp>

/// A loss is the sum over every rank's observed targets, divided by their count; with none it is 0.
/// Calls are collective. A prediction's shape must equal its target's.
namespace HALOGRAPH_PUBLIC halograph {

struct Target {
  Tensor values;
  /// Not 0 where a value is observed. What lies under a 0 is never used. Undefined means all.
  Tensor mask{};
};

/// One tensor, or one for each of several targets, such as a sequence's.
struct Predictions : std::vector<Tensor> {
  Predictions(Tensor only) : vector{std::move(only)} {}
  Predictions(std::vector<Tensor> each) : vector(std::move(each)) {}
};

struct Targets : std::vector<Target> {
  Targets(Tensor values, Tensor mask = {}) : vector{Target{std::move(values), std::move(mask)}} {}
  Targets(Target only) : vector{std::move(only)} {}
  Targets(std::vector<Target> each) : vector(std::move(each)) {}
};

[[nodiscard]] Tensor masked_mae(const Predictions& predictions, const Targets& targets);
[[nodiscard]] Tensor masked_mse(const Predictions& predictions, const Targets& targets);
/// Half the squared error up to an error of `delta`, and linear beyond.
[[nodiscard]] Tensor masked_huber(const Predictions& predictions, const Targets& targets,
                                  double delta = 1);
/// The pinball loss, which is least for predictions that this share of the targets lies below.
[[nodiscard]] Tensor masked_quantile(const Predictions& predictions, const Targets& targets,
                                     double level);
/// Each element is a logit, and its target the probability of a yes.
[[nodiscard]] Tensor masked_binary_cross_entropy(const Predictions& logits, const Targets& targets);
/// The last axis is the classes, and the targets are their probabilities: one-hot for a label.
/// A row counts once, so mask it whole.
[[nodiscard]] Tensor masked_cross_entropy(const Predictions& logits, const Targets& targets);

}  // namespace halograph
