#pragma once

#include <halograph/models/models.hpp>
#include <halograph/nn/linear.hpp>

namespace halograph {

/// One ready network: cells that read the window, and a head that gives each target's change from
/// its last observed value, and the gaps between its quantiles.
class Network : public Module {
 public:
  virtual ~Network() = default;

  [[nodiscard]] virtual std::size_t state_size() const = 0;
  /// For each of the batch's targets, `outputs` channels of changes, and as many for each gap.
  [[nodiscard]] virtual std::vector<Tensor> operator()(const Batch& batch, State& state) const = 0;
};

struct NetworkPlan {
  const Placement& nodes;
  const ModelSettings& settings;
  Channels channels;
  std::int64_t outputs = 0;  ///< Of the head.
  std::string prefix{};      ///< Of its parameters' names.
};

/// It starts at 0, so that a model that has learned little forecasts the last reading.
[[nodiscard]] inline Linear make_head(const NetworkPlan& plan, std::int64_t inputs) {
  Linear head(plan.nodes.context(), inputs, plan.outputs, plan.prefix + "head");
  for (const Parameter& part : head.parameters())
    part.value.assign(std::vector<float>(part.value.size()));
  return head;
}

/// The names of the models that are one kind of cell and a linear head.
[[nodiscard]] std::vector<std::string> cell_names();
[[nodiscard]] std::unique_ptr<Network> make_cell_network(const NetworkPlan& plan);
[[nodiscard]] std::unique_ptr<Network> make_default_network(const NetworkPlan& plan);

}  // namespace halograph
