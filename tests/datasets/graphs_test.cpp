#include <halograph/datasets/dataset_file.hpp>

#include "datasets/reading.hpp"

namespace halograph::test {
namespace {

using Graphs = Reading;

const std::string signals = "time,a,b\n0,1,2\n1,3,4\n2,5,6\n";

TEST_F(Graphs, ABadWeightIsRefusedWithTheWayOut) {
  for (const std::string weight : {"-2", "NaN", "inf"}) {
    const std::string edges = "source,target,weight\nb,a,1\na,b," + weight + "\n";
    EXPECT_TRUE(refuses([&] { read(signals, edges); }, {"edges.csv, line 3", "--unweighted"}));
    EXPECT_EQ(edges_of(read(signals, edges, {.unweighted = true})), "b>a:1 a>b:1 ");
  }
}

TEST_F(Graphs, RepeatedEdgesAreMergedAndReported) {
  for (const char* rows : {"a,b,1\nb,a,5\na,b,2\n", "a,b,2\na,b,1\nb,a,5\n"}) {
    notes.clear();
    EXPECT_EQ(edges_of(read(signals, std::string("source,target,weight\n") + rows)),
              "b>a:5 a>b:3 ");
    EXPECT_TRUE(noted("Merged 1"));
  }
}

TEST_F(Graphs, DistancesAreNeverTakenForWeights) {
  EXPECT_TRUE(
      refuses([&] { read(signals, "from,to,cost\na,b,100\na,b,100\n"); }, {"cost", "--distances"}));
  EXPECT_TRUE(refuses([&] { read(signals, "a,a,0\na,b,100\n"); }, {"--distances", "--affinities"}));
  const std::string matrix = "0,5,9\n5,0,4\n9,4,0\n";
  EXPECT_TRUE(refuses([&] { with(&Sources::adjacency, matrix); }, {"--distances", "--affinities"}));
  EXPECT_EQ(summarise(with(&Sources::adjacency, matrix, "", {.affinities = true})).edges, 6);
}

TEST_F(Graphs, TimedEdgesMakeASnapshotForEachStep) {
  EXPECT_EQ(edges_of(read(signals, "time,source,target\n2,b,a\n0,a,b\n")), "a>b:1 | | b>a:1 ");
}

TEST_F(Graphs, ANodeWithoutARowIsAbsentFromThatSnapshot) {
  const Dataset dataset = read("time,id,v\n0,a,1\n0,b,1\n1,b,1\n", "time,source,target\n0,a,b\n",
                               {.layout = {.node_column = "id"}});
  const auto present = dataset.sequences[0].graphs[1].present_nodes();
  EXPECT_EQ(std::vector(present.begin(), present.end()), std::vector{NodeId{1}});
}

TEST_F(Graphs, EventsFallIntoSteps) {
  const auto events = folder.write(
      "events.csv",
      "source,target,time\nb,a,2024-01-01 00:15\na,b,2024-01-01 00:00\na,a,2024-01-01 00:05\n");
  const Dataset dataset = prepare({.layout = {.step = "5min"}, .events = events}, notes);
  EXPECT_EQ(edges_of(dataset), "a>b:1 | a>a:1 | | b>a:1 ");
  EXPECT_EQ(values(dataset), (std::vector<float>{0, 1, 1, 0, 1, 1, 0, 0, 0, 0, 0, 0, 1, 0, 0, 1}));
}

TEST_F(Graphs, ASymmetricMatrixMarketFileGivesBothDirections) {
  const auto path = folder.write(
      "g.mtx", "%%MatrixMarket matrix coordinate real symmetric\n% c\n3 3 2\n2 1 0.5\n3 3 2\n");
  EXPECT_EQ(edges_of(prepare({.edges = path}, notes)), "2>1:0.5 1>2:0.5 3>3:2 ");
  const auto cut =
      folder.write("cut.mtx", "%%MatrixMarket matrix coordinate real general\n3 3 2\n2 1 0.5\n");
  EXPECT_TRUE(refuses([&] { std::ignore = prepare({.edges = cut}, notes); }, {"cut.mtx"}));
}

TEST_F(Graphs, AnNpyMatrixHasARowForEachSourceInEitherOrder) {
  const auto matrix = [&](bool by_columns, std::size_t bytes) {
    return with(&Sources::adjacency,
                npy("|u1", "(2, 2)", std::string("\0\7\0\0", bytes), by_columns), signals);
  };
  EXPECT_EQ(edges_of(matrix(false, 4)), "a>b:7 ");
  EXPECT_EQ(edges_of(matrix(true, 4)), "b>a:7 ");
  EXPECT_TRUE(refuses([&] { matrix(false, 3); }, {"graph", "cut short"}));
}

TEST_F(Graphs, ATextMatrixMayHaveIdsAlongItsSides) {
  for (const char* matrix :
       {"0,7\n2,0\n", "0 7\n2 0\n", "0;7,0;\n2;0;\n", "b,a\n0,2\n7,0\n", ",a,b\nb,2,\na,0,7\n",
        "b,0,2\na,7,0\n", "\"b\" \"a\"\n\"b\" 0 2\n\"a\" 7 0\n", ",0,1\n0,0,7\n1,2,0\n",
        "0,1\n0,7\n2,0\n", "%%MatrixMarket matrix array real general\n2 2\n0\n2\n7\n0\n"}) {
    EXPECT_EQ(edges_of(with(&Sources::adjacency, matrix, signals)), "b>a:2 a>b:7 ") << matrix;
  }
  EXPECT_TRUE(refuses([&] { with(&Sources::adjacency, "0,1,0\n1,0,0\n", signals); }, {"square"}));
  EXPECT_TRUE(refuses([&] { with(&Sources::adjacency, "0,1\n-2,0\n", signals); },
                      {"line 2", "--unweighted"}));
}

TEST_F(Graphs, AHeaderMayBeACommentOrInAnyOrder) {
  for (const char* edges :
       {"# Nodes: 2\n# FromNodeId\tToNodeId\na\tb\n", "# ToNodeId\tFromNodeId\nb\ta\n",
        "\"# Nodes: 2\"\n\"# FromNodeId\"\t\"ToNodeId\"\n\"a\"\t\"b\"\n",
        ",# Nodes: 2\nToNodeId,# FromNodeId\nb,a\n", "To Station,From Station\nb,a\n",
        ",source,target,Remarks\n0,a,b,ok\n", "a b\n# the end\n"}) {
    EXPECT_EQ(edges_of(read(signals, edges)), "a>b:1 ") << edges;
  }
  EXPECT_EQ(edges_of(read(signals, "Source,Target,Type,Id\na,b,Undirected,0\n")), "b>a:1 a>b:1 ");
  EXPECT_EQ(edges_of(read("time,0,1\n0,1,2\n", "0.000e+00 1.000e+00 5.000e-01\n")), "0>1:0.5 ");
  EXPECT_EQ(edges_of(read("time,A,B\n0,1,2\n", "source,target\na,b\n")), "A>B:1 ");
}

TEST_F(Graphs, EdgesOfDifferentTypesStayApartAlsoInTheFile) {
  save_dataset(read(signals, "source,target,weight,type\na,b,1,road\na,b,2,rail\na,b,4,road\n"),
               folder / "data.h5");
  const Dataset dataset = load_dataset(folder / "data.h5");
  EXPECT_EQ(edges_of(dataset), "a>b:2:rail a>b:5:road ");
  EXPECT_EQ(dataset.sequences[0].graphs[0].types(), 2);
  EXPECT_EQ(dataset.notes, notes);
}

TEST_F(Graphs, AMatrixKeepsItsNodesWhateverTheOrderOfFlagsOrLabels) {
  EXPECT_EQ(
      edges_of(with(&Sources::adjacency, "0,1,0\n0,0,0\n0,0,0\n", "time,a,b,c\n0,1,2,3\n1,4,5,6\n",
                    {.layout = {.value_columns = {"c", "b", "a"}}})),
      "a>b:1 ");
  EXPECT_EQ(edges_of(with(&Sources::adjacency, ",3,1,2\n3,0,1,0\n1,0,0,0\n2,0,0,0\n",
                          "1.5,2,3\n4,5,6\n")),
            "2>0:1 ");
  EXPECT_TRUE(noted("by position"));
}

TEST_F(Graphs, AnEdgeIsNotTakenForAComment) {
  const std::string edges = "#rust,#go\n#go,zig\nzig,c\nc,#rust\n";
  EXPECT_TRUE(refuses([&] { with(&Sources::edges, edges); }, {"line 2", "comment or an edge"}));
  EXPECT_EQ(summarise(with(&Sources::edges, "source,target\n" + edges)).edges, 4);
  EXPECT_EQ(edges_of(with(&Sources::edges, "#old,edge\na,b\n")), "a>b:1 ");
}

TEST_F(Graphs, AnOptionThatCouldDoNothingIsRefused) {
  const auto refused = [&](std::filesystem::path Sources::*kind, const std::string& file,
                           const Sources& sources, const std::string& part) {
    EXPECT_TRUE(refuses([&] { with(kind, file, "", sources); }, {part}));
  };
  refused(&Sources::edges, "a,b,1,2\n", {.weight_column = "5"}, "no column '5'");
  refused(&Sources::edges, "a,b\n", {.cutoff = 0.9}, "--cutoff");
  refused(&Sources::edges, "a,b\n", {.axes = Axes::planar}, "--axes");
  refused(&Sources::distances, "a,b,1\n", {.affinities = true}, "--affinities");
  const std::string events = "source,target,time\na,b,2024-01-01\n";
  refused(&Sources::events, events, {.layout = {.time_column = "sent", .step = "1d"}},
          "no column 'sent'");
  refused(&Sources::events, events, {.layout = {.step = "1d", .combine = Combine::max}},
          "--combine");
  refused(&Sources::adjacency, "%%MatrixMarket matrix coordinate real general\n2 2 1\n1 2 nan\n",
          {.unweighted = true}, "line 3");
}

}  // namespace
}  // namespace halograph::test
