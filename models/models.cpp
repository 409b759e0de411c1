#include <fmt/format.h>

#include <algorithm>

#include <halograph/models/models.hpp>
#include <halograph/models/registry.hpp>
#include <halograph/nn/activations.hpp>

namespace halograph {
namespace {

/// The mean of one or more networks. Each learns from its own loss.
class Ensemble final : public Model {
 public:
  Ensemble(const Placement& nodes, const ModelSettings& settings, std::int64_t features)
      : name_(settings.name),
        channels_(settings.channels(features)),
        levels_(settings.quantiles),
        carries_(settings.carry_state) {
    require_levels(levels_);
    const std::int64_t gaps =
        std::ssize(levels_) - std::count(levels_.begin(), levels_.end(), median);
    outputs_ = (1 + gaps) * channels_.outputs();
    NetworkPlan plan{nodes, settings, channels_, outputs_};
    while (std::ssize(members_) < std::max(settings.members, 1)) {
      if (settings.members > 1) plan.prefix = fmt::format("member_{}.", members_.size() + 1);
      members_.push_back(find_model(name_).make(plan));
      if (!members_.back()) throw Error(fmt::format("the `make` of {} gave no network", name_));
      include(*members_.back());
    }
    if (carries_ && members_[0]->state_size() == 0)
      throw OptionError("carry_state", fmt::format("is on, but {} has no state", name_));
    const auto by_node = [](const Parameter& parameter) { return parameter.rows != nullptr; };
    if (std::ranges::any_of(parameters(), by_node) && !traits_of(settings).knows_nodes)
      throw Error(name_ + " has parameters for each node, so its traits must set `knows_nodes`");
    if (gaps > 0) stretch_ = add_parameter("stretch", Tensor::full(nodes.context(), {2}, 1), false);
  }

  Predictions predict(const Batch& batch, State& state) const override {
    std::vector<Tensor> means(batch.targets.size());
    each_member(batch, state, [&](const std::vector<Predictions>& blocks) {
      for (std::size_t i = 0; i < means.size(); ++i) {
        std::vector<Tensor> own;
        own.reserve(blocks.size());
        for (const Predictions& block : blocks) own.push_back(block[i]);
        add_share(means[i], own.size() == 1 ? own[0] : concat_channels(own));
      }
    });
    return means;
  }

  Tensor loss(const Batch& batch, State& state) const override {
    const auto weighted = [&](std::vector<Tensor> values) {
      for (std::size_t i = 0; i < batch.weights.size(); ++i)
        values[i] = values[i] * batch.weights[i];
      return values;
    };
    std::vector<Target> targets = batch.targets;
    for (std::size_t i = 0; i < batch.weights.size(); ++i)
      targets[i].values = targets[i].values * batch.weights[i];
    Tensor mean;
    each_member(batch, state, [&](const std::vector<Predictions>& blocks) {
      Tensor own = masked_mae(weighted(blocks[0]), targets);
      for (std::size_t k = 0; k < levels_.size(); ++k) {
        own = own + masked_quantile(weighted(blocks[k + 1]), targets, levels_[k]) /
                        static_cast<double>(levels_.size());
      }
      add_share(mean, own);
    });
    return mean;
  }

  void stretch_intervals(double below, double above) const override {
    if (stretch_.defined()) stretch_.assign(std::vector{below, above});
  }

 private:
  static constexpr double median = 0.5;

  void add_share(Tensor& mean, const Tensor& value) const {
    const Tensor share =
        members_.size() == 1 ? value : value / static_cast<double>(members_.size());
    mean = mean.defined() ? mean + share : share;
  }

  void require_fitting(const Batch& batch, const Predictions& outputs, const State& state) const {
    if (outputs.size() != batch.targets.size()) {
      throw Error(fmt::format("{} gave {} tensor(s), but the batch has {} target(s)", name_,
                              outputs.size(), batch.targets.size()));
    }
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const Tensor& target = batch.targets[i].values;
      const Shape wanted = {target.dim(0), target.dim(1), outputs_};
      if (outputs[i].shape() == wanted) continue;
      throw Error(fmt::format("{} gave shape {}, but must give [nodes, batch, plan.outputs]: {}",
                              name_, to_string(outputs[i].shape()), to_string(wanted)));
    }
    if (carries_ && state.size() != members_[0]->state_size()) {
      throw Error(fmt::format("{} left {} tensor(s) of state, but its state_size() is {}", name_,
                              state.size(), members_[0]->state_size()));
    }
  }

  /// Gives `use` each member's forecasts, and then those of each quantile.
  void each_member(const Batch& batch, State& state,
                   const std::function<void(const std::vector<Predictions>&)>& use) const {
    const auto size = static_cast<std::ptrdiff_t>(members_[0]->state_size());
    State next;
    for (std::ptrdiff_t i = 0; i < std::ssize(members_); ++i) {
      State own = batch.continues() && !state.empty()
                      ? State(state.begin() + i * size, state.begin() + (i + 1) * size)
                      : State();
      const Predictions outputs = (*members_[i])(batch, own);
      require_fitting(batch, outputs, own);
      use(forecasts(batch, outputs));
      for (std::size_t k = 0; carries_ && k < own.size(); ++k) next.push_back(own[k].detach());
    }
    state = std::move(next);
  }

  /// For each step of the horizon. In a node's own units they are 0.
  [[nodiscard]] Tensor last_values(const Batch& batch, std::int64_t target) const {
    const Tensor last =
        slice_channels(batch.inputs.x(batch.step_of_target(target)), 0, channels_.targets);
    return concat_channels(std::vector(channels_.horizon, last));
  }

  /// Each quantile lies a positive gap beyond its neighbour on the side of the median.
  [[nodiscard]] std::vector<Predictions> forecasts(const Batch& batch,
                                                   const std::vector<Tensor>& outputs) const {
    const std::int64_t width = channels_.outputs();
    const std::int64_t below =
        std::lower_bound(levels_.begin(), levels_.end(), median) - levels_.begin();
    std::vector<Predictions> blocks(1 + levels_.size(), std::vector<Tensor>());
    for (std::int64_t i = 0; i < std::ssize(outputs); ++i) {
      Tensor point = levels_.empty() ? outputs[i] : slice_channels(outputs[i], 0, width);
      if (!channels_.own_units) point = point + last_values(batch, i);
      blocks[0].push_back(point);
      std::int64_t used = 0;
      // A gap starts near a node's usual change, or at a third of a fixed scale.
      const double shift = channels_.own_units ? 0.5 : -1;
      const auto gap = [&](int side) {
        return softplus(slice_channels(outputs[i], ++used * width, width) + shift) *
               broadcast(select(stretch_, side), point.shape());
      };
      Tensor edge = point.detach();
      for (std::int64_t k = below; k > 0; --k) blocks[k].push_back(edge = edge - gap(0));
      edge = point.detach();
      for (std::int64_t k = below; k < std::ssize(levels_); ++k)
        blocks[k + 1].push_back(edge = levels_[k] == median ? edge : edge + gap(1));
    }
    return blocks;
  }

  std::string name_;
  Channels channels_;
  std::int64_t outputs_ = 0;  ///< Of each network.
  std::vector<double> levels_;
  bool carries_;
  Tensor stretch_;
  std::vector<std::unique_ptr<Network>> members_;
};

}  // namespace

std::unique_ptr<Model> make_model(const Placement& nodes, const ModelSettings& settings,
                                  std::int64_t features) {
  return std::make_unique<Ensemble>(nodes, with_defaults(settings), features);
}

Predictor predictor_of(const Model& model) {
  return [&model, state = State()](const Batch& batch) mutable {
    Predictions predictions(std::vector<Tensor>{});
    batch.inputs.graph(0).context().step([&] { predictions = model.predict(batch, state); });
    return predictions;
  };
}

}  // namespace halograph
