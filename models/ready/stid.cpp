#include <fmt/format.h>

#include <halograph/models/stid.hpp>
#include <halograph/models/window_network.hpp>

namespace halograph {

Stid::Stid(const Placement& nodes, const Options& options)
    : options_(options),
      series_(nodes.context(), {.inputs = options.inputs,
                                .outputs = options.hidden,
                                .kernel = options.window,
                                .name = options.prefix + "series"}),
      nodes_(nodes, options.hidden, options.prefix + "nodes",
             glorot(nodes.partition().nodes(), options.hidden)),
      calendar_(nodes.context(), {options.hidden, options.day_slots, options.prefix + "calendar"}),
      head_(nodes.context(), 4 * options.hidden, options.outputs, options.prefix + "head") {
  include(Modules{series_, nodes_, calendar_, head_});
  const std::int64_t width = 4 * options.hidden;
  for (int layer = 1; layer <= options.layers; ++layer) {
    const std::string name = fmt::format("{}layer_{}", options.prefix, layer);
    include(layers_.emplace_back(nodes.context(),
                                 ResidualMlp::Options{width, width, options.dropout, name}));
  }
}

Tensor Stid::operator()(const Steps& steps) const {
  const Placement& rows = steps.graph(0).placement();
  const Tensor x = window_of("Stid", steps, options_.window, options_.inputs);
  const Tensor series = squeeze(series_(x), 0);
  const Tensor now = slice_channels(select(x, -1), options_.calendar, Channels::calendar);
  return ResidualMlp::chain(rows, layers_,
                            {series, nodes_(rows, steps.batch()), calendar_(rows, now)}, &head_);
}

namespace {

std::unique_ptr<Network> make(const NetworkPlan& plan) {
  const ModelSettings& settings = plan.settings;
  return window_network(plan, Stid(plan.nodes, {.inputs = plan.channels.inputs(),
                                                .outputs = plan.outputs,
                                                .calendar = plan.channels.first_calendar(),
                                                .window = settings.size.window,
                                                .day_slots = settings.get<int>("day_slots"),
                                                .hidden = settings.hidden,
                                                .layers = settings.layers,
                                                .dropout = settings.get<double>("dropout"),
                                                .prefix = plan.prefix}));
}

ModelTraits traits(const ModelSettings& settings) {
  return {.looks_ahead = knows_of_horizon(settings),
          .knows_nodes = true,
          .longest_axis = std::max({settings.hidden, settings.size.window, settings.size.horizon}),
          .least_parameters = 32.0 * settings.layers * settings.hidden * settings.hidden,
          .batch_size = 32};
}

Recipe recipe(const ModelSettings& /*settings*/, std::int64_t /*updates*/) {
  return {.learning_rate = 2e-3, .weight_decay = 1e-4, .epochs = 100};
}

[[maybe_unused]] const ModelSpec& registered = register_model(
    {.name = "stid",
     .options = {hidden_option(32), layers_option(3), dropout_option(0.15), day_slots_option()},
     .make = make,
     .traits = traits,
     .recipe = recipe,
     .fit_to_data = fit_day_slots});

}  // namespace
}  // namespace halograph
