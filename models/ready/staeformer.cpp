#include <fmt/format.h>

#include <halograph/models/staeformer.hpp>
#include <halograph/models/window_network.hpp>
#include <halograph/nn/activations.hpp>

namespace halograph {

Staeformer::Staeformer(const Placement& nodes, const Options& options)
    : options_(options),
      inputs_(nodes.context(), options.inputs, options.hidden, options.prefix + "inputs"),
      calendar_(nodes.context(), {options.hidden, options.day_slots, options.prefix + "calendar"}),
      adaptive_(
          nodes, options.window * options.adaptive, options.prefix + "adaptive",
          glorot(nodes.partition().nodes() * options.adaptive, options.window * options.adaptive)),
      head_(nodes.context(), {.inputs = options.width(),
                              .outputs = options.outputs,
                              .kernel = options.window,
                              .name = options.prefix + "head"}) {
  Context& ctx = nodes.context();
  const std::int64_t width = options.width();
  include(Modules{inputs_, calendar_, adaptive_, head_});
  for (int i = 0; i < 2 * options.layers; ++i) {
    const std::string name = fmt::format(
        "{}{}_{}.", options.prefix, i < options.layers ? "time" : "space", i % options.layers + 1);
    const Layer& layer =
        layers_.emplace_back(Layer{{ctx, {width, options.heads, name + "attention"}},
                                   {ctx, width, name + "first_norm"},
                                   {ctx, width, options.feed_forward, name + "inner"},
                                   {ctx, options.feed_forward, width, name + "outer"},
                                   {ctx, width, name + "second_norm"}});
    include(
        Modules{layer.attention, layer.first_norm, layer.inner, layer.outer, layer.second_norm});
  }
}

Tensor Staeformer::operator()(const Steps& steps) const {
  const DeviceGraph& graph = steps.graph(0);
  const Placement& rows = graph.placement();
  const Tensor x = window_of("Staeformer", steps, options_.window, options_.inputs);
  const Tensor own = unflatten(adaptive_(rows, 1), 2, {options_.window, options_.adaptive});
  const Tensor adaptive =
      broadcast(permute(own, {2, 0, 1, 3}), {x.dim(0), x.dim(1), x.dim(2), options_.adaptive});
  const Tensor times = calendar_(rows, slice_channels(x, options_.calendar, Channels::calendar));
  Tensor h = concat_channels({inputs_(x), times, adaptive});
  for (int i = 0; i < std::ssize(layers_); ++i) {
    const Layer& layer = layers_[i];
    const Tensor heard =
        i < options_.layers ? layer.attention.over_time(h) : layer.attention.over_nodes(steps, h);
    h = add_and_norm(layer.first_norm, graph, h, heard, options_.dropout);
    h = add_and_norm(layer.second_norm, graph, h, layer.outer(relu(layer.inner(h))),
                     options_.dropout);
  }
  return squeeze(head_(h), 0);
}

namespace {

std::unique_ptr<Network> make(const NetworkPlan& plan) {
  const ModelSettings& settings = plan.settings;
  const Staeformer::Options options{.inputs = plan.channels.inputs(),
                                    .outputs = plan.outputs,
                                    .calendar = plan.channels.first_calendar(),
                                    .window = settings.size.window,
                                    .day_slots = settings.get<int>("day_slots"),
                                    .hidden = settings.hidden,
                                    .adaptive = settings.get<int>("adaptive"),
                                    .heads = settings.get<int>("heads"),
                                    .feed_forward = settings.get<int>("feed_forward"),
                                    .layers = settings.layers,
                                    .dropout = settings.get<double>("dropout"),
                                    .prefix = plan.prefix};
  if (options.width() % options.heads == 0)
    return window_network(plan, Staeformer(plan.nodes, options));
  throw OptionError("heads", fmt::format("must divide three times `hidden` plus `adaptive`, which "
                                         "is {}, but is {}",
                                         options.width(), options.heads));
}

ModelTraits traits(const ModelSettings& settings) {
  const double width = 3.0 * settings.hidden + settings.get<int>("adaptive");
  return {.looks_ahead = knows_of_horizon(settings),
          .knows_nodes = true,
          .longest_axis = std::max(settings.size.window, settings.size.horizon),
          .least_parameters =
              4 * width * settings.layers * (2 * width + settings.get<int>("feed_forward")),
          .batch_size = 16};
}

Recipe recipe(const ModelSettings& /*settings*/, std::int64_t updates) {
  return {.learning_rate = 1e-3,
          .weight_decay = 0.05,
          .epochs = std::min(epochs_for(updates, 15, 4000), 40),
          .warm_up = 0.25,
          .average_decay = 1 - 1 / std::max(static_cast<double>(updates), 20.0)};
}

/// Unless it was given, `adaptive` grows until the heads share the channels equally.
void fit_to_data(ModelSettings& settings, const Dataset& dataset) {
  fit_day_slots(settings, dataset);
  if (settings.options.contains("adaptive")) return;
  const ModelSettings full = with_defaults(settings);
  const int heads = full.get<int>("heads");
  const int adaptive = full.get<int>("adaptive");
  const auto over = static_cast<int>((std::int64_t{3} * full.hidden + adaptive) % heads);
  settings.set("adaptive", adaptive + (heads - over) % heads);
}

[[maybe_unused]] const ModelSpec& registered = register_model(
    {.name = "staeformer",
     .options = {hidden_option(24),
                 layers_option(3),
                 {"adaptive", 80, "Channels that it learns for each step and node", 1},
                 {"heads", 4, "Heads of attention", 1},
                 {"feed_forward", 256, "Channels within a transformer's feed-forward layer", 1},
                 dropout_option(0.1),
                 day_slots_option()},
     .make = make,
     .traits = traits,
     .recipe = recipe,
     .fit_to_data = fit_to_data});

}  // namespace
}  // namespace halograph
