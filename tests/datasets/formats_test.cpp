#include "datasets/reading.hpp"

namespace halograph::test {
namespace {

class Formats : public Reading {
 protected:
  Dataset open(const std::string& name, const TableLayout& layout = {}) {
    return read_signals(folder / name, layout, {}, notes);
  }
  void run(const std::string& command) { ASSERT_EQ(shell(folder, command).status, 0) << command; }

  static inline const std::string zip = "/usr/bin/python3 -m zipfile -c ";
};

TEST_F(Formats, ArchivesAreUnpackedAndChecked) {
  std::string table = "time,a\n";
  Floats expected;
  for (int step = 0; step < 500; ++step) {
    table += std::to_string(step) + "," + std::to_string(step * step % 997) + "\n";
    expected.push_back(static_cast<float>(step * step % 997));
  }
  folder.write("Größe.csv", table);
  run("gzip < Größe.csv > s.gz && xz < Größe.csv > s.xz && mkdir __MACOSX && echo x | tee README > "
      "__MACOSX/._Größe.csv && " +
      zip + "s.zip README __MACOSX Größe.csv");
  for (const char* name : {"s.gz", "s.xz", "s.zip"}) {
    EXPECT_EQ(values(open(name)), expected) << name;
    std::string bytes = read_file(folder / name);
    folder.write("cut", bytes.substr(0, bytes.size() / 2));
    EXPECT_TRUE(refuses([&] { open("cut"); }, {"cut", "damaged"})) << name;
    bytes[bytes.size() / 2] ^= 1;
    folder.write("flipped", bytes);
    EXPECT_TRUE(refuses([&] { open("flipped"); }, {"flipped"})) << name;
  }
  run("cp Größe.csv other.csv && " + zip +
      "two.zip Größe.csv other.csv && tar czf s.tgz other.csv");
  EXPECT_TRUE(refuses([&] { open("two.zip"); }, {"Größe.csv", "other.csv"}));
  EXPECT_TRUE(refuses([&] { open("s.tgz"); }, {"unpack"}));
}

TEST_F(Formats, PicklesAndWorkbooksGetTheWayToConvertThem) {
  for (const std::string& pickle :
       {std::string("\x80\x04\x95"), std::string("(lp0\nI1\na."), npy("|O", "(1,)", "")}) {
    folder.write("data", pickle);
    EXPECT_TRUE(refuses([&] { open("data"); }, {"pickle", "to_csv"}));
  }
  run("mkdir xl && touch xl/workbook.xml && " + zip + "book.xlsx xl");
  EXPECT_TRUE(refuses([&] { open("book.xlsx"); }, {"workbook", "CSV"}));
}

TEST_F(Formats, AnArrayHasStepsNodesAndFeatures) {
  folder.write("data.npy", npy("|i1", "(2, 2, 2)", "\1\2\3\4\5\6\7\10"));
  folder.write("by_columns.npy", npy("|i1", "(2, 2, 2)", "\1\5\3\7\2\6\4\10", true));
  run(zip + "pems.npz by_columns.npy data.npy");
  for (const char* name : {"data.npy", "by_columns.npy", "pems.npz"})
    EXPECT_EQ(values(open(name)), (Floats{1, 2, 3, 4, 5, 6, 7, 8})) << name;
  EXPECT_EQ(values(open("pems.npz", {.value_columns = {"1"}, .missing_values = {4}})),
            (Floats{2, -1, 6, 8}));
  folder.write("half.npy", npy(">f2", "(3,)", std::string("\x3e\0\xc0\0\x7e\0", 6)));
  EXPECT_EQ(values(open("half.npy")), (Floats{1.5, -2, -1}));
}

TEST_F(Formats, APandasFrameKeepsItsColumnsOrderAndItsZone) {
  const Dataset dataset = open(sample(folder, "pandas-fixed.h5").filename());
  EXPECT_EQ(dataset.sequences[0].node_ids, (Ids{"a", "b", "c"}));
  EXPECT_EQ(values(dataset), (Floats{1, 4, 1.5, 2, 5, -1, 3, 6, 2}));
  EXPECT_EQ(span_of(dataset), "3 of 1h from 2024-03-31T01:00:00+01:00");
  EXPECT_TRUE(noted("'remark'"));
  EXPECT_TRUE(
      refuses([&] { open(sample(folder, "pandas-table.h5").filename()); }, {"fixed", "to_csv"}));
}

TEST_F(Formats, LibCitysFilesAreFoundBesideEachOther) {
  const auto signals =
      folder.write("x.dyna",
                   "dyna_id,type,time,entity_id,traffic_speed\n0,state,2012-03-01T00:00:00Z,7,1\n1,"
                   "state,2012-03-01T00:05:00Z,7,2\n"
                   "2,state,2012-03-01T00:00:00Z,3,3\n3,state,2012-03-01T00:05:00Z,3,4\n");
  folder.write(
      "x.geo",
      "geo_id,type,coordinates\n7,Point,\"[-118.3, 34.1]\"\n3,LineString,\"[[1, 2], [3, 4]]\"\n");
  folder.write("x.rel", "rel_id,type,origin_id,destination_id,cost\n0,geo,7,3,40\n");
  const Dataset dataset = prepare({.signals = signals}, notes);
  EXPECT_EQ(dataset.features, Ids{"traffic_speed"});
  EXPECT_EQ(values(dataset), (Floats{3, 1, 4, 2}));
  EXPECT_EQ(edges_of(dataset), "7>3:0.367879 ");
  EXPECT_EQ(dataset.sequences[0].locations.points,
            (std::vector<std::array<double, 2>>{{2, 3}, {-118.3, 34.1}}));
  folder.write("x.rel",
               "rel_id,type,origin_id,destination_id,link_weight\n0,geo,7,3,0\n1,geo,3,7,2\n");
  EXPECT_EQ(edges_of(prepare({.signals = signals}, notes)), "3>7:2 ");
}

TEST_F(Formats, LibCitysConfigurationIsFollowed) {
  const auto signals = folder.write(
      "x.dyna", "dyna_id,type,time,entity_id,flow,speed\n0,state,0,7,1,2\n1,state,0,3,3,4\n");
  folder.write("roads.rel", "rel_id,type,origin_id,destination_id,lanes,far\n0,geo,7,3,2,40\n");
  folder.write("x.ext", "ext_id,time,rain,wind\n0,0,5,6\n");
  const auto with_info = [&](const std::string& info) {
    folder.write("config.json", R"({"info": {"rel_file": "roads", )" + info + "}}");
    return prepare({.signals = signals}, notes);
  };
  const Dataset links = with_info(
      R"("data_col": ["speed"], "ext_col": "wind", "set_weight_link_or_dist": "link", "bidir_adj_mx": true)");
  EXPECT_EQ(values(links), (Floats{4, 2}));
  EXPECT_EQ(edges_of(links), "7>3:1 3>7:1 ");
  EXPECT_EQ(links.sequences[0].covariates, Values{6});
  EXPECT_EQ(edges_of(with_info(R"("weight_col": "lanes")")), "7>3:2 ");
  const std::string kernel =
      R"("weight_col": "far", "calculate_weight_adj": true, "weight_adj_epsilon": )";
  EXPECT_EQ(edges_of(with_info(kernel + "0.1")), "7>3:0.367879 ");
  EXPECT_EQ(edges_of(with_info(kernel + "0.5")), "");
  EXPECT_TRUE(refuses([&] { with_info(R"("data_col": 7)"); }, {"config.json"}));
}

TEST_F(Formats, SciPysSparseMatrixIsAGraph) {
  const auto matrix = [&](const std::string& format, const std::string& starts) {
    folder.write("format.npy", npy("|S3", "()", format));
    folder.write("shape.npy", npy("|i1", "(2,)", "\3\3"));
    folder.write("data.npy", npy("|i1", "(2,)", "\5\7"));
    for (const char* name : {"indices.npy", "col.npy"})
      folder.write(name, npy("|i1", "(2,)", "\2\1"));
    folder.write("row.npy", npy("|i1", "(2,)", std::string("\0\2", 2)));
    folder.write("indptr.npy", npy("|i1", "(4,)", std::string(1, '\0') + starts));
    run(zip + "m.npz *.npy");
    return edges_of(prepare({.adjacency = folder / "m.npz"}, notes));
  };
  EXPECT_EQ(matrix("csr", "\1\1\2"), "2>1:7 0>2:5 ");
  EXPECT_EQ(matrix("coo", "\1\1\2"), "2>1:7 0>2:5 ");
  EXPECT_EQ(matrix("csc", "\1\1\2"), "2>0:5 1>2:7 ");
  EXPECT_TRUE(refuses([&] { matrix("csr", "\1\1\1"); }, {"damaged"}));
  EXPECT_TRUE(refuses([&] { matrix("dia", "\1\1\2"); }, {"tocsr"}));
}

}  // namespace
}  // namespace halograph::test
