#pragma once

#include <halograph/core/op.hpp>

#include "nn/dense_windows.hpp"
#include "support/scenarios.hpp"

/// Runs a layer or a model on a window, for its result and all of its gradients.
namespace halograph::test::windows {

using dense::Window;
using Among = Window::Among;

inline constexpr int day_slots = 24;

/// A layer or a model on one rank.
struct Subject {
  Modules parameters;
  std::function<Tensor(const Steps&)> apply;
};
using Make = std::function<Subject(const Placement&)>;

template <class Layer, class Apply>
Subject subject(const Layer& layer, const Apply& apply) {
  return {{layer}, [=](const Steps& steps) { return apply(layer, steps); }};
}
template <class Model>
Subject subject(const Model& model) {
  return {{model}, model};
}

struct Inputs {
  int steps = 5;
  int nodes = 5;
  int batch = 2;
  int channels = 4;
  bool changing = false;
  bool absences = false;  ///< Of some nodes, and in the second step of all.
  bool dated = false;     ///< The channels from 1 to 4 are the calendar.

  [[nodiscard]] std::vector<Snapshot> graphs() const {
    std::vector<Snapshot> all;
    all.reserve(steps);
    for (int step = 0; step < steps; ++step) {
      const std::vector<Edge> edges =
          random_graph(nodes, 2 * nodes, changing ? step : 0).given_edges();
      const Snapshot graph(nodes, edges, EdgeFeatures{2, random_floats(2 * std::ssize(edges), 3)});
      std::vector<std::uint8_t> present(nodes);
      for (int node = 0; node < nodes; ++node)
        present[node] =
            !absences || step == 0 || (step > 1 && (node + step) % 3 > 0 && node >= nodes / 2) ? 1
                                                                                               : 0;
      all.push_back(graph.with_present(present));
    }
    return all;
  }

  /// The hour and the weekday of each step and sample.
  [[nodiscard]] std::vector<std::pair<int, int>> slots() const {
    std::vector<std::pair<int, int>> all(std::size_t{1} * steps * batch);
    for (int i = 0; i < steps * batch; ++i) all[i] = {i * 23 % day_slots, i * 3 % 7};
    return all;
  }

  [[nodiscard]] Values x() const {
    Values values = random_values(std::int64_t{steps} * nodes * batch * channels, 1);
    for (int row = 0; dated && row < steps * nodes * batch; ++row) {
      const auto [hour, weekday] = slots()[row / (nodes * batch) * batch + row % batch];
      // 5 January 1970 was a Monday. Every other sample is at the very start of its hour.
      const std::int64_t minutes = ((4 + weekday) * 24 + hour) * 60 + row % batch % 2 * 59;
      std::ranges::copy(Cadence{Clock::local}.calendar(minutes * 60 * microseconds_a_second),
                        &values[row * channels + 1]);
    }
    return values;
  }
};

inline Values start_of(const std::string& name, std::int64_t count) {
  Values values = random_values(count, std::hash<std::string>()(name));
  for (double& value : values) value = (name.ends_with("scale") ? 1 : 0) + value / 2;
  return values;
}

inline Steps steps_of(const Placement& rows, const Inputs& inputs, const Tensor& x) {
  const std::vector<Snapshot> snapshots = inputs.graphs();
  if (!inputs.changing) return {DeviceGraph(rows, snapshots[0]), x};
  std::vector<DeviceGraph> graphs;
  std::vector<Tensor> each;
  for (int step = 0; step < inputs.steps; ++step) {
    graphs.emplace_back(rows, snapshots[step]);
    each.push_back(select(x, step));
  }
  return {graphs, each};
}

/// The result `y`, and the gradients of its product with fixed random numbers. Parameters start as
/// the layer made them, unless `weights` is given, which then gets their new random values.
inline Scenario through(const Inputs& inputs, const Make& make, dense::Weights* weights = nullptr) {
  return [=](Context& ctx) {
    const Placement rows(ctx, inputs.graphs());
    const Subject made = make(rows);
    std::vector<Parameter> trained = made.parameters.parameters();
    std::erase_if(trained, [](const Parameter& parameter) { return !parameter.trained; });
    for (const Parameter& parameter : weights != nullptr ? trained : std::vector<Parameter>()) {
      const Values values =
          start_of(parameter.name, std::ssize(whole_values(parameter, parameter.value)));
      assign_whole(parameter, values);
      if (ctx.is_main())
        (*weights)[parameter.name] =
            dense::matrix(values, std::ssize(values) / parameter.value.dim(-1));
    }
    const Tensor x =
        rows.scatter(inputs.x(), {inputs.steps, inputs.nodes, inputs.batch, inputs.channels})
            .with_gradient();
    const TrainingMode mode(ctx, true);
    ForwardPass pass(ctx, [&] { return std::vector{made.apply(steps_of(rows, inputs, x))}; });
    Outcome outcome = {{"y", rows.gather<double>(pass.outputs()[0])}};
    Shape shape = pass.outputs()[0].shape();
    shape.end()[-3] = inputs.nodes;
    shape.end()[-2] = inputs.batch;
    std::vector<Tensor> leaves = made.parameters.weights();
    leaves.push_back(x);
    const std::vector<Tensor> found =
        pass.gradients({rows.scatter(random_values(element_count(shape), 2), shape)}, leaves);
    outcome["x"] = rows.gather<double>(found.back());
    for (std::size_t i = 0; i < trained.size(); ++i)
      outcome[trained[i].name] = whole_values(trained[i], found[i]);
    return outcome;
  };
}

inline Tensor on_all(const std::function<Tensor(const Tensor&)>& layer, const Steps& steps) {
  return layer(steps.all());
}

inline Make attention(int heads, int channels, Among among) {
  return [=](const Placement& rows) {
    return subject(SelfAttention(rows.context(), {channels, heads, "layer"}),
                   [=](const SelfAttention& layer, const Steps& steps) {
                     return among == Among::nodes
                                ? layer.over_nodes(steps, steps.all())
                                : layer.over_time(steps.all(), among == Among::earlier_steps);
                   });
  };
}

/// No hidden value is near relu's kink, where rounding would decide a gradient.
inline ResidualMlp away_from_kink(Context& ctx, const ResidualMlp::Options& options) {
  ResidualMlp layer(ctx, options);
  Values biases(options.hidden, 4);
  for (std::size_t i = 0; i < biases.size(); i += 3) biases[i] = -4;
  layer.parameter(options.name + ".inner.bias").assign(biases);
  layer.parameter(options.name + ".outer.bias").assign(random_values(options.channels, 1));
  // Its output stays small, so that the same holds for a block after it.
  Values weights = random_values(options.hidden * options.channels, 2);
  for (double& weight : weights) weight /= 4 * std::sqrt(options.hidden);
  layer.parameter(options.name + ".outer.weight").assign(weights);
  return layer;
}

inline Make mlp(const ResidualMlp::Options& options) {
  return [=](const Placement& rows) {
    return subject(
        away_from_kink(rows.context(), options),
        [=](const ResidualMlp& own, const Steps& steps) { return own(rows, steps.all()); });
  };
}

}  // namespace halograph::test::windows
