#include <fmt/format.h>

#include <algorithm>

#include <halograph/core/ops.hpp>
#include <halograph/models/registry.hpp>
#include <halograph/models/window_network.hpp>
#include <halograph/nn/agcrn.hpp>
#include <halograph/nn/dygr_encoder.hpp>
#include <halograph/nn/evolve_gcn.hpp>
#include <halograph/nn/graph_gru.hpp>
#include <halograph/nn/lrgcn.hpp>
#include <halograph/nn/mpnn_lstm.hpp>
#include <halograph/nn/tgcn.hpp>

// The models that are a stack of one kind of cell, and a linear head.
namespace halograph {
namespace {

struct Layer {
  Context& ctx;
  const Placement& nodes;
  std::int64_t inputs;
  std::int64_t hidden;
  int hops;
  int types;
  std::string name;
};

using MakeCell = std::shared_ptr<const Cell> (*)(const Layer&);

template <class Kind>
std::shared_ptr<const Cell> with_hops(const Layer& layer) {
  return std::make_shared<Kind>(
      layer.ctx,
      typename Kind::Options{
          .inputs = layer.inputs, .hidden = layer.hidden, .hops = layer.hops, .name = layer.name});
}

template <class Kind, class Options = typename Kind::Options>
std::shared_ptr<const Cell> without_hops(const Layer& layer) {
  return std::make_shared<Kind>(
      layer.ctx, Options{.inputs = layer.inputs, .hidden = layer.hidden, .name = layer.name});
}

std::shared_ptr<const Cell> agcrn(const Layer& layer) {
  return std::make_shared<Agcrn>(
      layer.nodes,
      Agcrn::Options{
          .inputs = layer.inputs, .hidden = layer.hidden, .hops = layer.hops, .name = layer.name});
}

std::shared_ptr<const Cell> lrgcn(const Layer& layer) {
  return std::make_shared<Lrgcn>(layer.ctx, Lrgcn::Options{layer.inputs, layer.hidden, layer.types,
                                                           std::min(layer.types, 4), layer.name});
}

CellStack make_cells(const NetworkPlan& plan, MakeCell make) {
  const ModelSettings& settings = plan.settings;
  std::vector<std::shared_ptr<const Cell>> cells;
  for (int layer = 1; layer <= settings.layers; ++layer) {
    cells.push_back(make({plan.context(), plan.nodes,
                          layer == 1 ? plan.channels.inputs() : cells.back()->outputs(),
                          settings.hidden, settings.hops, settings.edge_types,
                          plan.prefix + (layer == 1 ? "cell" : fmt::format("cell_{}", layer))}));
  }
  return CellStack(cells);
}

class CellNetwork final : public Network {
 public:
  CellNetwork(const NetworkPlan& plan, MakeCell make)
      : cells_(make_cells(plan, make)),
        looks_ahead_(traits_of(plan.settings).looks_ahead),
        head_(make_head(plan, cells_.outputs() + (looks_ahead_ ? plan.channels.ahead() : 0))) {
    include(Modules{cells_, head_});
  }

  [[nodiscard]] std::size_t state_size() const override { return cells_.state_size(); }

  Predictions operator()(const Batch& batch, State& state) const override {
    const std::vector<Tensor> shown = cells_.unroll(batch.inputs, state);
    std::vector<Tensor> outputs;
    for (std::int64_t i = 0; i < std::ssize(batch.targets); ++i) {
      const Tensor& h = shown[batch.step_of_target(i)];
      outputs.push_back(head_(looks_ahead_ ? concat_channels({h, batch.ahead.at(i)}) : h));
    }
    return outputs;
  }

 private:
  CellStack cells_;
  bool looks_ahead_;
  Linear head_;
};

ModelTraits cell_traits(const ModelSettings& settings) {
  return {.looks_ahead = knows_of_horizon(settings),
          .longest_axis = std::max(settings.hidden, settings.size.horizon),
          .least_parameters = 1.0 * settings.layers * settings.hidden * settings.hidden *
                              std::max(settings.hops, 0)};
}

ModelTraits agcrn_traits(const ModelSettings& settings) {
  ModelTraits traits = cell_traits(settings);
  traits.knows_nodes = traits.needs_all_nodes = true;
  traits.dense_graphs = 2 * settings.layers;
  return traits;
}

ModelTraits lrgcn_traits(const ModelSettings& settings) {
  ModelTraits traits = cell_traits(settings);
  traits.longest_axis = std::max<std::int64_t>(traits.longest_axis, settings.edge_types);
  return traits;
}

bool register_cells() {
  const auto add = [](const char* name, const std::vector<Option>& options, MakeCell make,
                      ModelTraits (*traits)(const ModelSettings&) = cell_traits) {
    const auto network = [make](const NetworkPlan& plan) {
      return std::make_unique<CellNetwork>(plan, make);
    };
    register_model({name, options, network, traits});
  };
  const std::vector<Option> any_reach = {hidden_option(), hops_option(), layers_option()};
  // For the cells whose reach is part of their definition.
  const std::vector<Option> fixed_reach = {hidden_option(), layers_option()};
  add("a3tgcn", fixed_reach, without_hops<A3Tgcn, Tgcn::Options>);
  add("agcrn", any_reach, agcrn, agcrn_traits);
  add("dcrnn", any_reach, with_hops<DcrnnCell>);
  add("dygrencoder", any_reach, with_hops<DyGrEncoder>);
  add("evolvegcn-h", fixed_reach, without_hops<EvolveGcnH>);
  add("evolvegcn-o", fixed_reach, without_hops<EvolveGcnO>);
  add("gc-lstm", any_reach, with_hops<GcLstm>);
  add("gconv-gru", any_reach, with_hops<GConvGru>);
  add("gconv-lstm", any_reach, with_hops<GConvLstm>);
  add("lrgcn", fixed_reach, lrgcn, lrgcn_traits);
  add("mpnn-lstm", fixed_reach, without_hops<MpnnLstm>);
  add("tgcn", fixed_reach, without_hops<Tgcn>);
  return true;
}

[[maybe_unused]] const bool registered = register_cells();

}  // namespace
}  // namespace halograph
