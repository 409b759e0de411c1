#include "support/cells.hpp"

#include <cmath>

#include <halograph/core/op.hpp>

namespace halograph::test {
namespace {

template <class Kind, class Options = typename Kind::Options>
std::shared_ptr<Cell> usual(const Placement& nodes, std::int64_t inputs, std::int64_t hidden) {
  return std::make_shared<Kind>(nodes.context(),
                                Options{.inputs = inputs, .hidden = hidden, .name = "cell"});
}

std::shared_ptr<Cell> agcrn(const Placement& nodes, std::int64_t inputs, std::int64_t hidden) {
  return std::make_shared<Agcrn>(nodes, Agcrn::Options{inputs, hidden, 2, 2, "cell"});
}

std::shared_ptr<Cell> lrgcn(const Placement& nodes, std::int64_t inputs, std::int64_t hidden) {
  return std::make_shared<Lrgcn>(nodes.context(), Lrgcn::Options{inputs, hidden, 2, 2, "cell"});
}

std::shared_ptr<Cell> mpnn_lstm(const Placement& nodes, std::int64_t inputs, std::int64_t hidden) {
  return std::make_shared<MpnnLstm>(nodes.context(), MpnnLstm::Options{inputs, hidden, 0, "cell"});
}

}  // namespace

const std::map<std::string, MakeCell>& every_cell() {
  static const std::map<std::string, MakeCell> all = {{"a3tgcn", usual<A3Tgcn, Tgcn::Options>},
                                                      {"agcrn", agcrn},
                                                      {"dcrnn", usual<DcrnnCell>},
                                                      {"dygrencoder", usual<DyGrEncoder>},
                                                      {"evolvegcn-h", usual<EvolveGcnH>},
                                                      {"evolvegcn-o", usual<EvolveGcnO>},
                                                      {"gc-lstm", usual<GcLstm>},
                                                      {"gconv-gru", usual<GConvGru>},
                                                      {"gconv-lstm", usual<GConvLstm>},
                                                      {"lrgcn", lrgcn},
                                                      {"mpnn-lstm", mpnn_lstm},
                                                      {"tgcn", usual<Tgcn>}};
  return all;
}

Snapshot with_two_types(const Snapshot& graph) {
  std::vector<Edge> edges = graph.edges();
  for (std::size_t i = 1; i < edges.size(); i += 2) edges[i].type = 1;
  return {graph.nodes(), edges};
}

Values values_for(const Parameter& parameter) {
  const std::int64_t size =
      parameter.rows ? parameter.rows->total * parameter.value.dim(2) : parameter.value.size();
  Values values = random_values(size, std::hash<std::string>()(parameter.name));
  // Wide layers would saturate.
  const double scale =
      parameter.rows ? 1 : std::min(1.0, 3 / std::sqrt(parameter.value.view().rows));
  for (double& value : values)
    value = static_cast<float>(parameter.name.ends_with("variance") ? 1.5 + value : scale * value);
  return values;
}

Scenario through_cell(const MakeCell& make, const Layers& layers, std::int64_t inputs) {
  return [=](Context& ctx) {
    const Placement placement = place(ctx, layers);
    const std::shared_ptr<Cell> cell = make(placement, inputs, layers.hidden);
    for (const Parameter& parameter : cell->parameters())
      assign_whole(parameter, values_for(parameter));
    const auto features = [&](std::int64_t channels, int seed) {
      const Shape shape = {std::ssize(layers.graphs), layers.graphs[0].nodes(), layers.batch,
                           channels};
      return placement.scatter(random_values(element_count(shape), seed), shape);
    };
    const Tensor x = features(inputs, 1).with_gradient();
    const Tensor slopes = features(cell->outputs(), 2);
    std::vector<DeviceGraph> graphs;
    graphs.reserve(layers.graphs.size());
    for (const Snapshot& graph : layers.graphs) graphs.emplace_back(placement, graph);

    Gradients gradients(Modules{*cell}.weights());
    Tensor y;
    gradients.compute([&] {
      std::vector<Tensor> each;
      each.reserve(x.dim(0));
      for (std::int64_t step = 0; step < x.dim(0); ++step) each.push_back(select(x, step));
      y = stack(cell->unroll({graphs, each}));
      return sum(y * slopes);
    });
    Outcome outcome = {{"y", placement.gather<double>(y)},
                       {"x", placement.gather<double>(x.grad())}};
    add_gradients(outcome, *cell);
    return outcome;
  };
}

}  // namespace halograph::test
