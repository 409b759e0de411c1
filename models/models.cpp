#include <fmt/format.h>

#include <algorithm>

#include <halograph/models/blend.hpp>
#include <halograph/models/models.hpp>
#include <halograph/models/registry.hpp>
#include <halograph/nn/activations.hpp>

namespace halograph {
namespace {

/// The mean of one or more networks, or their blend. Each learns from its own loss.
class Ensemble final : public Model {
 public:
  Ensemble(const Placement& nodes, const ModelSettings& settings, std::int64_t features)
      : name_(settings.name),
        channels_(settings.channels(features)),
        levels_(settings.quantiles),
        carries_(settings.carry_state),
        loss_(settings.loss),
        has_median_(!levels_.empty() && loss_ != LossKind::mae) {
    require_levels(levels_);
    const std::int64_t gaps =
        std::ssize(levels_) - std::count(levels_.begin(), levels_.end(), median);
    outputs_ = ((has_median_ ? 2 : 1) + gaps) * channels_.outputs();
    NetworkPlan plan{nodes, settings, channels_, outputs_};
    while (std::ssize(members_) < std::max(settings.members, 1)) {
      plan.member = static_cast<int>(members_.size());
      if (settings.members > 1) plan.prefix = fmt::format("member_{}.", plan.member + 1);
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
    if (!traits_of(settings).blends) return;
    if (carries_ || !settings.own_units)
      throw Error(name_ + " cannot blend with carried state or a fixed scaler");
    include(blend_.emplace(nodes.context(), settings, channels_));
  }

  Predictions predict(const Batch& batch, State& state) const override {
    if (blend_) return std::vector{(*blend_)(batch, each_prediction(batch))};
    std::vector<Tensor> means(batch.targets.size());
    each_member(batch, state, true, [&](const Forecasts& found) {
      for (std::size_t i = 0; i < means.size(); ++i) add_share(means[i], found.joined(i));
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
    // A penalty is never negative, so its mean is its mean distance from 0.
    const auto mean_penalty = [&](Predictions values) {
      std::vector<Target> zeros = batch.targets;
      for (std::int64_t i = 0; i < std::ssize(values); ++i) {
        values[i] = penalties(loss_, values[i], batch, i);
        zeros[i].values = zeros_like(zeros[i].values);
      }
      return masked_mae(weighted(values), zeros);
    };
    each_member(batch, state, false, [&](const Forecasts& found) {
      const std::vector<Predictions>& blocks = found.blocks;
      Tensor own = loss_ == LossKind::mae ? masked_mae(weighted(blocks[0]), targets)
                                          : mean_penalty(blocks[0]);
      if (has_median_) own = own + masked_mae(weighted(found.medians), targets);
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

  void fit_shares(const std::function<Batches()>& validation, double horizons) const override {
    if (!blend_) return;
    blend_->fit(validation, horizons, [&](const Batch& batch) { return each_prediction(batch); });
  }

 private:
  static constexpr double median = 0.5;

  /// One member's, for each of a batch's targets.
  struct Forecasts {
    std::vector<Predictions> blocks;  ///< The forecast, and then each quantile.
    std::vector<Tensor> medians{};

    [[nodiscard]] Tensor joined(std::size_t target) const {
      std::vector<Tensor> own;
      own.reserve(blocks.size());
      for (const Predictions& block : blocks) own.push_back(block[target]);
      return own.size() == 1 ? own[0] : concat_channels(own);
    }
  };

  /// Of a batch with one target.
  [[nodiscard]] std::vector<Tensor> each_prediction(const Batch& batch) const {
    std::vector<Tensor> all;
    State none;
    each_member(batch, none, true, [&](const Forecasts& found) { all.push_back(found.joined(0)); });
    return all;
  }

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

  void each_member(const Batch& batch, State& state, bool stretched,
                   const std::function<void(const Forecasts&)>& use) const {
    const auto size = static_cast<std::ptrdiff_t>(members_[0]->state_size());
    State next;
    for (std::ptrdiff_t i = 0; i < std::ssize(members_); ++i) {
      State own = batch.continues() && !state.empty()
                      ? State(state.begin() + i * size, state.begin() + (i + 1) * size)
                      : State();
      const Predictions outputs = (*members_[i])(batch, own);
      require_fitting(batch, outputs, own);
      use(forecasts(batch, outputs, stretched));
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
  [[nodiscard]] Forecasts forecasts(const Batch& batch, const std::vector<Tensor>& outputs,
                                    bool stretched) const {
    const std::int64_t width = channels_.outputs();
    const std::int64_t below =
        std::lower_bound(levels_.begin(), levels_.end(), median) - levels_.begin();
    Forecasts found{std::vector<Predictions>(1 + levels_.size(), std::vector<Tensor>())};
    std::vector<Predictions>& blocks = found.blocks;
    for (std::int64_t i = 0; i < std::ssize(outputs); ++i) {
      std::int64_t used = 0;
      const auto next = [&] {
        return levels_.empty() ? outputs[i] : slice_channels(outputs[i], used++ * width, width);
      };
      const auto value = [&] {
        return channels_.own_units ? next() : next() + last_values(batch, i);
      };
      Tensor point = value();
      // The reading that it stands for becomes its own softplus, and so is above 0.
      if (loss_ == LossKind::poisson) point = point + softplus(-(point + batch.anchors.at(i)));
      blocks[0].push_back(point);
      if (has_median_) point = found.medians.emplace_back(value());
      // A gap starts near a node's usual change, or at a third of a fixed scale.
      const double shift = channels_.own_units ? 0.5 : -1;
      const auto gap = [&](int side) {
        const Tensor plain = softplus(next() + shift);
        return stretched ? plain * broadcast(select(stretch_, side), point.shape()) : plain;
      };
      Tensor edge = point.detach();
      for (std::int64_t k = below; k > 0; --k) blocks[k].push_back(edge = edge - gap(0));
      edge = point.detach();
      for (std::int64_t k = below; k < std::ssize(levels_); ++k)
        blocks[k + 1].push_back(edge = levels_[k] == median ? edge : edge + gap(1));
    }
    return found;
  }

  std::string name_;
  Channels channels_;
  std::int64_t outputs_ = 0;  ///< Of each network.
  std::vector<double> levels_;
  bool carries_;
  LossKind loss_;
  bool has_median_;  ///< Apart from the forecast.
  Tensor stretch_;
  std::optional<Blend> blend_;
  std::vector<std::unique_ptr<Network>> members_;
};

}  // namespace

std::unique_ptr<Model> make_model(const Placement& nodes, const ModelSettings& settings,
                                  std::int64_t features) {
  return std::make_unique<Ensemble>(nodes, with_defaults(settings), features);
}

Tensor penalties(LossKind loss, const Tensor& forecast, const Batch& batch, std::int64_t index) {
  const Tensor& target = batch.targets.at(index).values;
  const Tensor error = forecast - target;
  if (loss != LossKind::poisson) return loss == LossKind::mae ? abs(error) : error * error;
  // The deviance. A little is added to both sides, which keeps it and its slope finite at 0.
  constexpr double least = 1e-3;
  const auto count = [&](const Tensor& value) {
    return relu(value + batch.anchors.at(index)) + least;
  };
  const Tensor truth = count(target);
  const Tensor mean = count(forecast);
  return 2 * (mean - truth - truth * log(mean / truth));
}

Predictor predictor_of(const Model& model) {
  return [&model, state = State()](const Batch& batch) mutable {
    Predictions predictions(std::vector<Tensor>{});
    batch.inputs.graph(0).context().step([&] { predictions = model.predict(batch, state); });
    return predictions;
  };
}

}  // namespace halograph
