#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>

#include <halograph/graph/filter_tiles.hpp>

#include "support/cells.hpp"
#include "support/files.hpp"

// Against PyTorch Geometric Temporal itself, through the files of pgt/make_fixtures.py.
namespace halograph::test {
namespace {

using Json = nlohmann::json;

const std::vector<std::string> kinds = {"gconv-gru", "gconv-lstm",  "gc-lstm",  "agcrn",
                                        "lrgcn",     "dygrencoder", "mpnn-lstm"};

struct Fixture {
  explicit Fixture(const std::string& name) {
    const std::string stem = std::string(PGT_FIXTURES) + "/" + name;
    const Json json = Json::parse(std::ifstream(stem + ".json"));
    shape = json.at("shape").get<Shape>();
    std::vector<Edge> edges;
    for (const Json& edge : json.at("edges"))
      edges.push_back({NodeId{edge[0].get<int>()}, NodeId{edge[1].get<int>()}, edge[2], edge[3]});
    graph = {shape[1], edges};
    x = json.at("x").get<Values>();
    expected = json.at("expected");
    state_dict = load_safetensors(stem + ".safetensors");
  }

  Shape shape;
  Snapshot graph;
  Values x;
  Outcome expected;
  std::vector<Weight> state_dict;
};

struct Twin {
  std::shared_ptr<Cell> cell;
  PgtLayer layer;
};

template <class Kind, class... Names>
Twin twin(const Kind& cell, const Names&... names) {
  return {std::make_shared<Kind>(cell), {"", cell, names...}};
}

Twin twin_of(const std::string& kind, const Placement& nodes) {
  Context& ctx = nodes.context();
  if (kind == "gconv-gru") return twin(GConvGru(ctx, {2, 3}, Basis::pgt_chebyshev));
  if (kind == "gconv-lstm") return twin(GConvLstm(ctx, {2, 3}, Basis::pgt_chebyshev));
  if (kind == "gc-lstm") return twin(GcLstm(ctx, {2, 3}, Basis::pgt_chebyshev));
  if (kind == "agcrn") return twin(Agcrn(nodes, {2, 3, 2, 2}), "nodes");
  if (kind == "lrgcn") return twin(Lrgcn(ctx, {2, 3, 2, 2}));
  if (kind == "dygrencoder") return twin(DyGrEncoder(ctx, {2, 3}));
  return twin(MpnnLstm(ctx, {.inputs = 2, .hidden = 3, .normalisation = Normalisation::pgt_gcn}));
}

Scenario replay(const std::string& kind, const Fixture& fixture) {
  return [=](Context& ctx) {
    const Placement placement(ctx, {fixture.graph});
    const Twin own = twin_of(kind, placement);
    from_pgt({own.layer}, fixture.state_dict);
    const Tensor x = placement.scatter(fixture.x, fixture.shape).with_gradient();
    const auto output = [&] { return own.cell->unroll({{placement, fixture.graph}, x}).back(); };
    // PGT's MPNN-LSTM normalises over a whole window in training, so only its evaluation compares.
    if (kind == "mpnn-lstm")
      return Outcome{{"y", placement.gather<double>(slice_channels(output(), 0, 6))}};
    Tensor y;
    backward(ctx, [&] {
      y = output();
      return sum(y * y);
    });
    Outcome outcome = {{"y", placement.gather<double>(y)},
                       {"x", placement.gather<double>(x.grad())}};
    Outcome gradients;
    add_gradients(gradients, *own.cell);
    for (const PgtLayer::Piece& piece : own.layer.pieces()) {
      for (const std::int64_t i : piece.elements)
        outcome[piece.name].push_back(gradients.at(piece.parameter)[i]);
    }
    return outcome;
  };
}

std::map<std::string, Shape> shapes_of(const std::vector<Weight>& weights) {
  std::map<std::string, Shape> shapes;
  for (const Weight& weight : weights) shapes[weight.name] = weight.shape;
  return shapes;
}

class Pgt : public OnDevices {};
HALOGRAPH_TEST_ON(Pgt, "cpu", "gpu", "gpu_in_stages");

TEST_P(Pgt, ItsSoundLayersGiveTheSameOutputsAndGradients) {
  for (const std::string& kind : kinds) {
    const Fixture fixture(kind);
    EXPECT_TRUE(agree(run_alone(replay(kind, fixture), Precision::fp64), fixture.expected, 1e-10))
        << kind;
    EXPECT_TRUE(agree(run(on(), replay(kind, fixture)), fixture.expected)) << kind;
  }
}

TEST_P(Pgt, AModelTrainedThereGivesTheSameOutputsOnShards) {
  const Fixture fixture("trained");
  const auto outputs = [&](Context& ctx) {
    const Placement placement(ctx, {fixture.graph});
    const GConvGru cell(ctx, {.inputs = 2, .hidden = 8}, Basis::pgt_chebyshev);
    const Linear head(ctx, 8, 1);
    from_pgt({{"recurrent", cell}, {"linear", head}}, fixture.state_dict);
    const Steps steps({placement, fixture.graph}, placement.scatter(fixture.x, fixture.shape));
    return Outcome{{"y", placement.gather<double>(head(cell.unroll(steps).back()))}};
  };
  EXPECT_TRUE(agree(run(on({2, 1}), outputs), fixture.expected, 1e-5));
}

TEST_P(Pgt, WeightsGoBackUnderItsNamesAndShapes) {
  for (const std::string& kind : kinds) {
    const Fixture fixture(kind);
    launch(on({2, 1}), [&](Context& ctx) {
      const Twin own = twin_of(kind, Placement(ctx, {fixture.graph}));
      const std::vector<Weight> start = read_weights(*own.cell);
      const Folder folder;
      save_safetensors(to_pgt({own.layer}), folder / "start");
      EXPECT_EQ(shapes_of(load_safetensors(folder / "start")), shapes_of(fixture.state_dict))
          << kind;
      from_pgt({own.layer}, fixture.state_dict);
      const std::vector<Weight> theirs = read_weights(*own.cell);
      EXPECT_FALSE(theirs == start) << kind;
      from_pgt({own.layer}, to_pgt({own.layer}));
      EXPECT_TRUE(read_weights(*own.cell) == theirs) << kind;
    });
  }
}

TEST_P(Pgt, WeightsThatWouldMeanSomethingElseAreRefused) {
  const Fixture fixture("trained");
  launch(on(), [&](Context& ctx) {
    const Linear head(ctx, 8, 1);
    const auto load = [&](const FilterCell::Options& options, Basis basis = Basis::pgt_chebyshev) {
      return [&, options, basis] {
        from_pgt({{"linear", head}, {"recurrent", GraphGru(ctx, basis, options)}},
                 fixture.state_dict);
      };
    };
    const std::vector<Weight> before = read_weights(head);
    EXPECT_TRUE(refuses(load({2, 8}, Basis::chebyshev), {"Basis::pgt_chebyshev"}));
    EXPECT_TRUE(refuses(load({2, 8}, Basis::diffusion), {"DCRNN"}));
    EXPECT_TRUE(refuses(load({2, 8, 1}), {"no layer takes", "lins.2"}));
    EXPECT_TRUE(refuses(load({2, 8, 3}), {"lack", "recurrent.conv_x_z.lins.3.weight"}));
    EXPECT_TRUE(refuses(load({3, 8}), {"[8, 2]", "[8, 3]"}));
    EXPECT_TRUE(refuses(
        [&] {
          std::ignore = to_pgt({{"a", head}, {"b", head}});
        },
        {"different names"}));
    const DyGrEncoder scaled(ctx, {.inputs = 2, .messages = Normalisation::gcn});
    EXPECT_TRUE(refuses([&] { std::ignore = PgtLayer("a", scaled); }, {"Normalisation::mean_in"}));
    EXPECT_TRUE(read_weights(head) == before);
  });
}

TEST_P(Pgt, ALaplacianWithLargeEntriesStaysRight) {
  // An entry of 10 would overflow in a tile, and so would one of 4.5 in the matrix of two hops.
  for (const auto& [weight, hops] : {std::pair(0.01, 1), {0.01, 2}, {0.05, 2}}) {
    const Snapshot cycle = graph_of(3, {{0, 1, 1}, {1, 2, weight}, {2, 0, 1}});
    const Filter filter{Basis::pgt_chebyshev, hops};
    EXPECT_FALSE(fits_tiles(cycle, filter));
    const Scenario scenario = through_one_cell({.graphs = {cycle}, .hidden = 32}, filter);
    EXPECT_TRUE(agree(run(fused_on(), scenario), run_alone(scenario), fused_tolerance()));
  }
}

}  // namespace
}  // namespace halograph::test
