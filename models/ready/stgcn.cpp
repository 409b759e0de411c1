#include <fmt/format.h>

#include <halograph/models/stgcn.hpp>
#include <halograph/models/window_network.hpp>
#include <halograph/nn/activations.hpp>

namespace halograph {
namespace {

constexpr int kernel = 3;
constexpr int steps_a_block = 2 * (kernel - 1);

GatedTemporalConv gated(Context& ctx, std::int64_t inputs, std::int64_t outputs, int steps,
                        const std::string& name) {
  return {ctx,
          {.inputs = inputs, .outputs = outputs, .kernel = steps, .name = name},
          TemporalGate::linear};
}

}  // namespace

Stgcn::Stgcn(Context& ctx, const Options& options)
    : options_(options),
      last_(gated(ctx, options.hidden, options.hidden,
                  std::max(options.window - options.layers * steps_a_block, 1),
                  options.prefix + "last")),
      head_(ctx, options.hidden, options.outputs, options.prefix + "head") {
  require_size("Stgcn", "layers", options.layers);
  include(Modules{last_, head_});
  const std::int64_t hidden = options.hidden;
  const std::int64_t narrow = std::max<std::int64_t>(hidden / 4, 1);
  for (int i = 1; i <= options.layers; ++i) {
    const std::string name = fmt::format("{}block_{}.", options.prefix, i);
    const Block& block = blocks_.emplace_back(
        Block{gated(ctx, i == 1 ? options.inputs : hidden, hidden, kernel, name + "before"),
              {ctx, {hidden, narrow, options.hops, name + "spatial"}},
              gated(ctx, narrow, hidden, kernel, name + "after"),
              {ctx, hidden, name + "norm"}});
    include(Modules{block.before, block.spatial, block.after, block.norm});
  }
}

Tensor Stgcn::operator()(const Steps& steps) const {
  Tensor h = last_steps(aligned_steps(steps),
                        std::max(options_.window, options_.layers * steps_a_block + 1));
  for (const Block& block : blocks_) {
    const auto hear = [&](const DeviceGraph& graph, const Tensor& x) {
      return relu(block.spatial(graph, x));
    };
    h = block.after(on_each_graph(steps, block.before(h), hear), block.norm);
  }
  return head_(squeeze(last_(h), 0));
}

namespace {

std::unique_ptr<Network> make(const NetworkPlan& plan) {
  const ModelSettings& settings = plan.settings;
  return window_network(plan, Stgcn(plan.context(), {.inputs = plan.channels.inputs(),
                                                     .outputs = plan.outputs,
                                                     .window = settings.size.window,
                                                     .hidden = settings.hidden,
                                                     .hops = settings.hops,
                                                     .layers = settings.layers,
                                                     .prefix = plan.prefix}));
}

ModelTraits traits(const ModelSettings& settings) {
  const int left = settings.size.window - settings.layers * steps_a_block;
  return {.looks_ahead = knows_of_horizon(settings),
          .longest_axis = std::max({settings.hidden, settings.size.horizon, left}),
          .least_parameters = 1.0 * settings.layers * settings.hidden * settings.hidden,
          .batch_size = 50};
}

Recipe recipe(const ModelSettings& /*settings*/, std::int64_t /*updates*/) {
  return {.learning_rate = 1e-3, .weight_decay = 0, .epochs = 50};
}

[[maybe_unused]] const ModelSpec& registered =
    register_model({.name = "stgcn",
                    .options = {hidden_option(), hops_option(), layers_option(2)},
                    .make = make,
                    .traits = traits,
                    .recipe = recipe});

}  // namespace
}  // namespace halograph
