#include <fmt/format.h>

#include <cmath>
#include <numbers>

#include <halograph/models/graph_wavenet.hpp>
#include <halograph/models/window_network.hpp>
#include <halograph/nn/activations.hpp>
#include <halograph/nn/dense_graph.hpp>

namespace halograph {

GraphWaveNet::GraphWaveNet(const Placement& nodes, const Options& options)
    : options_(options),
      start_(nodes.context(), options.inputs, options.hidden, options.prefix + "start"),
      skip_(nodes.context(), 2 * options.hidden * options.layers, 8 * options.hidden,
            options.prefix + "skip"),
      end_(nodes.context(), 8 * options.hidden, 16 * options.hidden, options.prefix + "end"),
      head_(nodes.context(), 16 * options.hidden, options.outputs, options.prefix + "head") {
  Context& ctx = nodes.context();
  const std::int64_t hidden = options.hidden;
  include(Modules{start_, skip_, end_, head_});
  // The embeddings start with a variance of 1.
  for (int i = 0; options.hops > 0 && i < 2; ++i) {
    const std::string name = options.prefix + (i == 0 ? "targets" : "sources");
    include(ends_.emplace_back(nodes, options.embedding, name, std::numbers::sqrt3));
  }
  for (int i = 1; i <= 2 * options.layers; ++i) {
    const std::string name = fmt::format("{}layer_{}.", options.prefix, i);
    include(temporal_.emplace_back(
        ctx, TemporalConv::Options{hidden, hidden, 2, 2 - i % 2, false, name + "temporal"}));
    if (i == 2 * options.layers) break;
    Spatial& spatial = spatial_.emplace_back(Spatial{
        {ctx, {hidden, hidden, options.hops, name + "given"}}, {}, {ctx, hidden, name + "norm"}});
    include(Modules{spatial.given, spatial.norm});
    if (ends_.empty()) continue;
    spatial.learned = add_parameter(ctx, name + "learned.weight", {options.hops * hidden, hidden},
                                    1 / std::sqrt((1 + 3 * options.hops) * hidden));
  }
}

Tensor GraphWaveNet::operator()(const Steps& steps) const {
  for (std::int64_t step = 0; step < steps.size(); ++step) {
    if (!steps.graph(step).presence().defined()) continue;
    throw Error(
        "Graph WaveNet links every node to every other, so it cannot run where nodes come "
        "and go");
  }
  const DeviceGraph& latest = steps.graph(steps.size() - 1);
  const Placement& rows = latest.placement();
  std::optional<DenseGraph> links;
  if (!ends_.empty()) {
    ends_[0].require_nodes(rows);
    links.emplace(ends_[0].placement(), ends_[0].weight(), ends_[1].weight(),
                  [](const Tensor& scores) { return softmax(relu(scores)); });
  }
  const auto diffuse = [&](const Spatial& layer, const DeviceGraph& graph, const Tensor& x) {
    const auto over_links = [&](const Tensor& own) { return links->diffuse(own, layer.learned); };
    return layer.given(graph, x, links ? links->as_one_graph(rows, x, over_links) : Tensor());
  };

  Tensor x = start_(last_steps(steps.all(), 1 + 3 * options_.layers));
  std::vector<Tensor> skips;
  for (const Spatial& layer : spatial_) {
    const Tensor h = temporal_[skips.size()](x);
    skips.push_back(select(h, -1));
    const Tensor heard = on_each_graph(steps, h, std::bind_front(diffuse, std::cref(layer)));
    x = add_and_norm(layer.norm, latest, x, heard, options_.dropout);
  }
  skips.push_back(squeeze(temporal_.back()(x), 0));
  return head_(relu(end_(relu(skip_(concat_channels(skips))))));
}

namespace {

std::unique_ptr<Network> make(const NetworkPlan& plan) {
  const ModelSettings& settings = plan.settings;
  return window_network(plan, GraphWaveNet(plan.nodes, {.inputs = plan.channels.inputs(),
                                                        .outputs = plan.outputs,
                                                        .hidden = settings.hidden,
                                                        .hops = settings.hops,
                                                        .layers = settings.layers,
                                                        .dropout = settings.get<double>("dropout"),
                                                        .prefix = plan.prefix}));
}

ModelTraits traits(const ModelSettings& settings) {
  return {.looks_ahead = knows_of_horizon(settings),
          .knows_nodes = true,
          .needs_all_nodes = true,
          .dense_graphs = settings.hops > 0 ? 2 : 0,
          .longest_axis = settings.size.horizon,
          .least_parameters = 1.0 * settings.hidden * settings.hidden *
                              (128 + settings.layers * (24 + settings.hops))};
}

Recipe recipe(const ModelSettings& /*settings*/, std::int64_t updates) {
  return {.learning_rate = 3e-3,
          .weight_decay = 0.05,
          .epochs = std::min(epochs_for(updates, 25, 4000), 100),
          .warm_up = 0.25,
          .average_decay = 1 - 1 / std::max(static_cast<double>(updates), 20.0)};
}

/// A longer window gets enough blocks to read all of it.
void fit_to_window(ModelSettings& settings, const Dataset& /*dataset*/) {
  if (settings.layers == ModelSettings::unset)
    settings.layers = std::clamp((settings.size.window + 1) / 3, 4, 64);
}

[[maybe_unused]] const ModelSpec& registered = register_model(
    {.name = "graph-wavenet",
     .options = {hidden_option(32), hops_option(), layers_option(4), dropout_option(0.3)},
     .make = make,
     .traits = traits,
     .recipe = recipe,
     .fit_to_data = fit_to_window});

}  // namespace
}  // namespace halograph
