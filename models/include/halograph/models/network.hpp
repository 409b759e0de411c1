#pragma once

#include <halograph/models/settings.hpp>
#include <halograph/nn/cell.hpp>
#include <halograph/nn/linear.hpp>
#include <halograph/train/batch.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// The part of a forecasting model that is its own: the layers from a batch of `Windows` to each
/// target's change from its last reading. The loss, the quantiles and the mean over members are the
/// same for all models, and are added round it.
class Network : public Module {
 public:
  virtual ~Network() = default;

  /// For each of the batch's targets, `[nodes, batch, NetworkPlan::outputs]`. There is one target,
  /// or with `carry_state` one for each step. `state` is then what the last call left there if the
  /// batch continues that one, and it is empty otherwise.
  [[nodiscard]] virtual Predictions operator()(const Batch& batch, State& state) const = 0;
  /// How many tensors a call leaves in `state`. With none, `carry_state` is refused.
  [[nodiscard]] virtual std::size_t state_size() const { return 0; }
};

/// What a network is built from. It lasts only while that is done, so keep copies of its parts.
struct NetworkPlan {
  const Placement& nodes;         ///< Where the nodes lie, for parameters that belong to them.
  const ModelSettings& settings;  ///< With a value for each of the model's options.
  Channels channels;
  /// `channels.outputs()` for the forecast, and as many again for each quantile. With the MAE
  /// the forecast is the median, and otherwise that has its own whenever there are quantiles.
  std::int64_t outputs = 0;
  /// Tells the members apart. Put it before any name that you give a layer or a parameter.
  std::string prefix{};
  int member = 0;  ///< Counted from 0, for a model whose members are of several kinds.

  [[nodiscard]] Context& context() const { return nodes.context(); }
};

/// A last layer that starts at 0, so that a model that has learned little forecasts the last
/// reading.
[[nodiscard]] Linear make_head(const NetworkPlan& plan, std::int64_t inputs);

}  // namespace halograph
