#include <fmt/format.h>

#include <halograph/datasets/dataset_file.hpp>

#include "datasets/reading.hpp"

namespace halograph::test {
namespace {

using Columns = std::vector<Attribute>;

class Attributes : public Reading {
 protected:
  Dataset stored(const Dataset& dataset) {
    save_dataset(dataset, folder / "data.h5");
    return load_dataset(folder / "data.h5");
  }

  /// With -1 for one that is not known.
  static Values known(Values all) {
    for (double& value : all) value = std::isnan(value) ? -1 : value;
    return all;
  }

  const std::string signals = "time,a,b,c\n2024-01-01,1,2,3\n2024-01-02,4,5,6\n2024-01-03,7,8,9\n";
};

TEST_F(Attributes, NodesGetNumbersAndCategoriesByTheirIds) {
  const auto file =
      folder.write("nodes.csv", "lanes;site;area;zip\n2,5;b;NA;007\nNA;a;EU;7\n9;z;;7\n");
  const Dataset dataset = stored(read(signals, "a,b\n", {.node_features = file}));
  EXPECT_EQ(dataset.node_features,
            (Columns{{"lanes"}, {"area", {"EU", "NA"}}, {"zip", {"007", "7"}}}));
  EXPECT_EQ(known(dataset.sequences[0].node_features), (Values{-1, 0, 1, 2.5, 1, 0, -1, -1, -1}));
  EXPECT_TRUE(noted("1 node(s) have no row of features"));
  folder.write("nodes.csv", "id,lanes\nx,1\n");
  EXPECT_TRUE(refuses([&] { read(signals, "a,b\n", {.node_features = file}); }, {"no row is for"}));
}

TEST_F(Attributes, CovariatesHaveBothPassesThroughARepeatedHour) {
  std::string table = "time,node,load,price\n";
  for (const char* node : {"a", "b"}) {
    for (int price = 0; const char* hour : {"00", "01", "02", "02", "03", "04"})
      table += fmt::format("2024-10-27 {}:00,{},5,{}\n", hour, node, ++price);
  }
  const Dataset dataset = read(table, "a,b\n",
                               {.layout = {.node_column = "node", .time_zone = "Europe/Berlin"},
                                .covariate_columns = {"price"}});
  EXPECT_EQ(known(dataset.sequences[0].covariates), (Values{1, 2, 3, 4, 5, 6}));
}

TEST_F(Attributes, RowsOfNoNodeLeaveNumbersAsTheyAre) {
  const auto file = folder.write("nodes.csv", "id,length\n,km\na,10\nb,2\nz,many\nc,3\n");
  const Dataset dataset = read(signals, "a,b\n", {.node_features = file});
  EXPECT_EQ(dataset.node_features, (Columns{{"length"}}));
  EXPECT_EQ(dataset.sequences[0].node_features, (Values{10, 2, 3}));
}

TEST_F(Attributes, CovariatesFallIntoTheStepsAndMayGoOn) {
  const auto file =
      folder.write("weather.csv",
                   "when,rain,sky\n2024-01-01 18:00,3,dark\n2024-01-01 06:00,1,clear\n"
                   "2024-01-03 00:00,,clear\n2024-01-04 00:00,5,\n2023-12-31 00:00,9,dark\n");
  const Dataset dataset = stored(read(signals, "a,b\n", {.covariates = file}));
  EXPECT_EQ(dataset.covariates, (Columns{{"rain"}, {"sky", {"clear", "dark"}}}));
  EXPECT_EQ(known(dataset.sequences[0].covariates), (Values{2, 1, -1, -1, -1, 0, 5, -1}));
  EXPECT_TRUE(noted("1 step(s) have no row of covariates"));
}

TEST_F(Attributes, MayBeColumnsOfALongTable) {
  const std::string table = "time,id,kind,rain,v\n0,a,bus,1,5\n0,b,tram,1,6\n1,a,bus,2,7\n";
  const Sources sources{.layout = {.node_column = "id"},
                        .node_feature_columns = {"kind"},
                        .covariate_columns = {"rain"}};
  const Dataset dataset = read(table, "a,b\n", sources);
  EXPECT_EQ(dataset.features, std::vector<std::string>{"v"});
  EXPECT_EQ(dataset.sequences[0].node_features, (Values{0, 1}));
  EXPECT_EQ(dataset.sequences[0].covariates, (Values{1, 2}));
  EXPECT_TRUE(
      refuses([&] { read(table + "1,b,bus,2,8\n", "a,b\n", sources); }, {"line 5", "'kind'"}));
  EXPECT_TRUE(
      refuses([&] { read(table + "1,b,tram,3,8\n", "a,b\n", sources); }, {"line 5", "'rain'"}));
}

TEST_F(Attributes, EdgesKeepTheirFeaturesAndStayApart) {
  const std::string edges =
      "source,target,type,km,road\nb,a,x,1.5,lane\nz,a,x,9,lane\nb,a,x,2,\na,b,y,3,avenue\n";
  const Sources sources{.drop_unknown_nodes = true, .edge_features = {"km", "road"}};
  const Dataset dataset = stored(read(signals, edges, sources));
  EXPECT_EQ(dataset.edge_features, (std::vector<std::string>{"km", "road=avenue", "road=lane"}));
  EXPECT_EQ(edges_of(dataset), "b>a:1:x b>a:1:x a>b:1:y ");
  EXPECT_EQ(dataset.sequences[0].graphs[0].given_features().values,
            (std::vector<float>{1.5, 0, 1, 2, 0, 0, 3, 1, 0}));
  EXPECT_TRUE(
      refuses([&] { read(signals, edges + "a,c,x,,lane\n", sources); }, {"line 6", "'km'"}));
}

TEST_F(Attributes, MustFitTheirDataset) {
  Dataset dataset = read(signals, "a,b\n");
  dataset.node_features = {{"kind", {"bus"}}};
  EXPECT_TRUE(refuses([&] { dataset.validate(); }, {"node features"}));
  dataset.sequences[0].node_features = {0, 0, 1};
  EXPECT_TRUE(refuses([&] { dataset.validate(); }, {"'kind'"}));
}

}  // namespace
}  // namespace halograph::test
