#include <fmt/format.h>

#include <halograph/core/op.hpp>
#include <halograph/nn/losses.hpp>

namespace halograph {
namespace {

using kernels::Penalty;

struct Loss {
  std::string_view name;
  Penalty penalty;
  double parameter = 0;
};

/// This rank's sum of penalties and count of observed targets.
Tensor local_totals(const Loss& loss, const Tensor& predicted, const Target& given) {
  const std::string_view op = loss.name;
  require_same_shape(op, predicted, given.values);
  if (given.mask.defined()) require_same_shape(op, given.values, given.mask);
  const Tensor prediction = dense(local(predicted));
  const Target target{dense(local(given.values)), dense(local(given.mask))};
  Result result(op, {prediction, target.values, target.mask}, {2});
  Context& ctx = result.context();
  const kernels::Residuals residuals{loss.penalty, prediction.view(), target.values.view(),
                                     target.mask.view(), loss.parameter};
  ctx.run(kernels::MaskedLoss{residuals, result.view()});
  return result.with_backward([&ctx, residuals, saved = std::pair(prediction, target),
                               d_prediction = Gradient(prediction),
                               d_target = Gradient(target.values)](kernels::View upstream) {
    if (d_prediction.wanted()) {
      ctx.run(kernels::MaskedLossGradient{residuals, upstream, d_prediction.destination()});
    }
    if (d_target.wanted()) {
      kernels::Residuals mirrored = residuals;
      std::swap(mirrored.prediction, mirrored.target);
      if (mirrored.penalty == Penalty::pinball) mirrored.parameter = 1 - mirrored.parameter;
      if (mirrored.penalty == Penalty::logistic) mirrored.penalty = Penalty::product;
      ctx.run(kernels::MaskedLossGradient{mirrored, upstream, d_target.destination()});
    }
  });
}

/// The first of two numbers over the second.
Tensor quotient(const Tensor& totals) {
  Result result("a loss", {totals}, {});
  const std::array<kernels::View, 3> both = {totals.view().columns(0, 1),
                                             totals.view().columns(1, 1)};
  totals.context().run(kernels::Map{kernels::Formula::mean, both, {result.view()}});
  return result.with_backward([totals, both, d_totals = Gradient(totals)](kernels::View upstream) {
    const auto [view, adds] = d_totals.destination();
    totals.context().run(
        kernels::MapGradient{kernels::Formula::mean,
                             both,
                             upstream,
                             {{{view.columns(0, 1), adds}, {view.columns(1, 1), adds}}}});
  });
}

Tensor masked_mean(const Loss& loss, const Predictions& predictions, const Targets& targets) {
  if (predictions.empty() || predictions.size() != targets.size()) {
    throw Error(fmt::format("{}: needs a target for each prediction, but got {} for {}", loss.name,
                            targets.size(), predictions.size()));
  }
  Tensor totals;
  Sharding parts;
  for (std::size_t i = 0; i < predictions.size(); ++i) {
    const Tensor part = local_totals(loss, predictions[i], targets[i]);
    const Sharding own =
        joint_sharding(loss.name, {predictions[i], targets[i].values, targets[i].mask});
    if (i > 0 && ((own.shard_axes == 0) != (parts.shard_axes == 0) ||
                  (own.replica_axes == 0) != (parts.replica_axes == 0))) {
      throw Error(
          fmt::format("{}: predictions 0 and {} are split differently over the ranks, as features "
                      "and weights are. Take a loss of each, and add those",
                      loss.name, i));
    }
    parts = own;
    totals = i == 0 ? part : totals + part;
  }
  return quotient(sum_over_parts(totals, parts));
}

}  // namespace

Tensor masked_mae(const Predictions& predictions, const Targets& targets) {
  return masked_mean({"masked_mae", Penalty::absolute}, predictions, targets);
}

Tensor masked_mse(const Predictions& predictions, const Targets& targets) {
  return masked_mean({"masked_mse", Penalty::squared}, predictions, targets);
}

Tensor masked_huber(const Predictions& predictions, const Targets& targets, double delta) {
  if (!(delta > 0))
    throw Error(fmt::format("masked_huber: delta is {}, but must be above 0", delta));
  return masked_mean({"masked_huber", Penalty::huber, delta}, predictions, targets);
}

Tensor masked_quantile(const Predictions& predictions, const Targets& targets, double level) {
  if (!(level > 0 && level < 1)) {
    throw Error(
        fmt::format("masked_quantile: the level is {}, but must lie between 0 and 1", level));
  }
  return masked_mean({"masked_quantile", Penalty::pinball, level}, predictions, targets);
}

Tensor masked_binary_cross_entropy(const Predictions& logits, const Targets& targets) {
  return masked_mean({"masked_binary_cross_entropy", Penalty::logistic}, logits, targets);
}

Tensor masked_cross_entropy(const Predictions& logits, const Targets& targets) {
  Predictions scaled = logits;
  // The mean is over elements, and a row has one for each class.
  for (Tensor& each : scaled) each = log_softmax(each) * static_cast<double>(each.dim(-1));
  return masked_mean({"masked_cross_entropy", Penalty::product}, scaled, targets);
}

}  // namespace halograph
