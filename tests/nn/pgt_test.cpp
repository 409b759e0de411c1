#include <fstream>
#include <nlohmann/json.hpp>

#include "support/cells.hpp"

// Against PyTorch Geometric Temporal itself, through the files of pgt/make_fixtures.py.
namespace halograph::test {
namespace {

using Json = nlohmann::json;

std::shared_ptr<Cell> cell_like_pgts(const std::string& kind, const Placement& nodes,
                                     std::int64_t inputs, std::int64_t hidden) {
  Context& ctx = nodes.context();
  const FilterCell::Options options{inputs, hidden, 2, "cell"};
  if (kind == "gconv-gru") return std::make_shared<GraphGru>(ctx, Basis::pgt_chebyshev, options);
  if (kind == "gconv-lstm") return std::make_shared<GConvLstm>(ctx, options, Basis::pgt_chebyshev);
  if (kind == "gc-lstm") return std::make_shared<GcLstm>(ctx, options, Basis::pgt_chebyshev);
  return every_cell().at(kind)(nodes, inputs, hidden);
}

Scenario replay(const std::string& kind, const Json& fixture) {
  return [=](Context& ctx) {
    const Shape shape = fixture.at("shape");
    std::vector<Edge> edges;
    for (const Json& edge : fixture.at("edges"))
      edges.push_back({NodeId{edge[0].get<int>()}, NodeId{edge[1].get<int>()}, edge[2], edge[3]});
    const Snapshot graph(shape[1], edges);
    const Placement placement(ctx, {graph});
    const std::int64_t hidden = fixture.at("hidden");
    const std::shared_ptr<Cell> cell = cell_like_pgts(kind, placement, shape[3], hidden);
    for (const Parameter& parameter : cell->parameters())
      assign_whole(parameter, fixture.at("weights").at(parameter.name));
    const Tensor x = placement.scatter(fixture.at("x").get<Values>(), shape).with_gradient();
    const auto output = [&] { return cell->unroll({{placement, graph}, x}).back(); };
    // PGT's MPNN-LSTM normalises over a whole window in training, so only its evaluation compares.
    if (kind == "mpnn-lstm")
      return Outcome{{"y", placement.gather<double>(slice_channels(output(), 0, 2 * hidden))}};
    Tensor y;
    backward(ctx, [&] {
      y = output();
      return sum(y * y);
    });
    Outcome outcome = {{"y", placement.gather<double>(y)},
                       {"x", placement.gather<double>(x.grad())}};
    add_gradients(outcome, *cell);
    return outcome;
  };
}

class Pgt : public OnDevices {};
HALOGRAPH_TEST_ON(Pgt, "cpu", "gpu");

TEST_P(Pgt, ItsSoundLayersGiveTheSameOutputsAndGradients) {
  for (const std::string kind :
       {"gconv-gru", "gconv-lstm", "gc-lstm", "agcrn", "lrgcn", "dygrencoder", "mpnn-lstm"}) {
    const Json fixture =
        Json::parse(std::ifstream(std::filesystem::path(PGT_FIXTURES) / (kind + ".json")));
    const Outcome expected = fixture.at("expected");
    EXPECT_TRUE(agree(run_alone(replay(kind, fixture), Precision::fp64), expected, 1e-10)) << kind;
    EXPECT_TRUE(agree(run(on(), replay(kind, fixture)), expected)) << kind;
  }
}

}  // namespace
}  // namespace halograph::test
