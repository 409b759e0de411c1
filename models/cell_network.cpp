#include <fmt/format.h>

#include <map>

#include <halograph/core/ops.hpp>
#include <halograph/nn/agcrn.hpp>
#include <halograph/nn/dygr_encoder.hpp>
#include <halograph/nn/evolve_gcn.hpp>
#include <halograph/nn/graph_gru.hpp>
#include <halograph/nn/lrgcn.hpp>
#include <halograph/nn/mpnn_lstm.hpp>
#include <halograph/nn/tgcn.hpp>

#include "network.hpp"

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

struct Maker {
  MakeCell make;
  bool has_hops = true;
};

const std::map<std::string, Maker>& makers() {
  static const std::map<std::string, Maker> all = {
      {"a3tgcn", {without_hops<A3Tgcn, Tgcn::Options>, false}},
      {"agcrn", {agcrn}},
      {"dcrnn", {with_hops<DcrnnCell>}},
      {"dygrencoder", {with_hops<DyGrEncoder>}},
      {"evolvegcn-h", {without_hops<EvolveGcnH>, false}},
      {"evolvegcn-o", {without_hops<EvolveGcnO>, false}},
      {"gc-lstm", {with_hops<GcLstm>}},
      {"gconv-gru", {with_hops<GConvGru>}},
      {"gconv-lstm", {with_hops<GConvLstm>}},
      {"lrgcn", {lrgcn, false}},
      {"mpnn-lstm", {without_hops<MpnnLstm>, false}},
      {"tgcn", {without_hops<Tgcn>, false}}};
  return all;
}

CellStack make_cells(const NetworkPlan& plan) {
  const ModelSettings& settings = plan.settings;
  std::vector<std::shared_ptr<const Cell>> cells;
  for (int layer = 1; layer <= settings.layers; ++layer) {
    cells.push_back(makers()
                        .at(settings.name)
                        .make({plan.nodes.context(), plan.nodes,
                               layer == 1 ? plan.channels.inputs() : cells.back()->outputs(),
                               settings.hidden, settings.hops, settings.edge_types,
                               layer == 1 ? "cell" : fmt::format("cell_{}", layer)}));
  }
  return CellStack(cells);
}

class CellNetwork final : public Network {
 public:
  explicit CellNetwork(const NetworkPlan& plan)
      : cells_(make_cells(plan)),
        looks_ahead_(plan.settings.looks_ahead()),
        head_(make_head(plan, cells_.outputs() + (looks_ahead_ ? plan.channels.ahead() : 0))) {
    include(Modules{cells_, head_});
  }

  [[nodiscard]] std::size_t state_size() const override { return cells_.state_size(); }

  std::vector<Tensor> operator()(const Batch& batch, State& state) const override {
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

}  // namespace

bool ModelSettings::has_hops() const {
  return !makers().contains(name) || makers().at(name).has_hops;
}

std::vector<std::string> cell_names() {
  std::vector<std::string> names;
  for (const auto& [name, maker] : makers()) names.push_back(name);
  return names;
}

std::unique_ptr<Network> make_cell_network(const NetworkPlan& plan) {
  return std::make_unique<CellNetwork>(plan);
}

}  // namespace halograph
