#include <fmt/format.h>

#include <halograph/datasets/dataset_file.hpp>

#include "datasets/reading.hpp"

namespace halograph::test {
namespace {

class Totals : public Reading {
 protected:
  /// Five steps of the nodes a, b, c and `last`, which reads their sum plus `off`.
  static std::string table(bool wide, const std::string& last, int off = 0) {
    std::string text = wide ? "time,a,b,c," + last + "\n" : "time,id,v\n";
    for (int step = 0; step < 5; ++step) {
      text += fmt::format(fmt::runtime(wide ? "{0},{1},7,{2},{4}\n"
                                            : "{0},a,{1}\n{0},b,7\n{0},c,{2}\n{0},{3},{4}\n"),
                          step, step, step * step, last, step + 7 + step * step + off);
    }
    return text;
  }

  Ids nodes(const std::string& signals, const TableLayout& layout = {}) {
    return read_alone(signals, layout).sequences[0].node_ids;
  }

  const Ids parts = {"a", "b", "c"};
};

TEST_F(Totals, AreKnownByTheirNameOrTheirReadings) {
  for (const bool wide : {true, false}) {
    TableLayout layout{.node_column = wide ? "" : "id"};
    for (const char* name : {"Total", "Total sales", "World"}) {
      EXPECT_EQ(nodes(table(wide, name), layout), parts) << name;
      EXPECT_TRUE(noted(fmt::format("total(s) '{}'", name)));
    }
    EXPECT_EQ(nodes(table(wide, "Grand Total", 9), layout), parts);
    for (const char* name : {"Total Wine", "World"})
      EXPECT_EQ(nodes(table(wide, name, 1), layout).size(), 4) << name;
    EXPECT_EQ(read(table(wide, "Total"), "a,Total\n", {.layout = layout}).nodes(), 4);
    layout.keep_totals = true;
    EXPECT_EQ(nodes(table(wide, "Total"), layout).size(), 4);
  }
  EXPECT_EQ(nodes(table(true, "Total"), {.value_columns = {"a", "total"}}), (Ids{"a", "Total"}));
}

TEST_F(Totals, OfGroupsAreLeftOutToo) {
  EXPECT_EQ(nodes("time,a,b,North Total,c,South Total,Total\n0,1,2,3,4,4,7\n"), parts);
  EXPECT_EQ(nodes("time,shop,item,v\n0,n,tea,1\n0,n,Total,1\n", {.node_column = "shop,item"}),
            Ids{"n/tea"});
}

TEST_F(Totals, AreLeftOutOfAFreshTable) {
  save_dataset(read_alone(table(false, "All"), {.node_column = "id"}), folder / "data.h5");
  const Dataset stored = load_dataset(folder / "data.h5");
  const auto fresh = folder.write("fresh.csv", "time,id,v\n5,All,3\n5,a,1\n5,b,2\n");
  EXPECT_EQ(values(read_signals(fresh, stored.layout, stored.cadence, notes)), (Floats{1, 2}));
}

TEST_F(Totals, AreNotAddedToTheirParts) {
  const std::string rows = "time,id,sex,v\n0,a,F,1\n0,a,M,2\n0,a,Both sexes,";
  const TableLayout layout{.node_column = "id", .combine = Combine::sum};
  EXPECT_EQ(values(read_alone(rows + "3\n", layout)), Floats{3});
  EXPECT_TRUE(noted("1 row(s) with 'Both sexes' in column 'sex'"));
  EXPECT_EQ(values(read_alone(rows + "1\n", layout)), Floats{4});
}

TEST_F(Totals, ALastRowOfSumsIsNoStep) {
  const std::string rows = "day,a,b\nMon,1,\nTue,2,5\nWed,4,6\nAll,7,";
  const TableLayout layout{.time_column = "none"};
  EXPECT_EQ(values(read_alone(rows + "11\n", layout)), (Floats{1, -1, 2, 5, 4, 6}));
  EXPECT_TRUE(noted("line 5"));
  EXPECT_EQ(read_alone(rows + "12\n", layout).sequences[0].steps(), 4);
}

TEST_F(Totals, AnyNodeCanBeIgnoredWhereNodesComeAndGo) {
  std::string signals = "time,id,v\n";
  for (int step = 0; step < 9; ++step) signals += fmt::format("{0},n{0},{0}\n{0},All,9\n", step);
  TableLayout layout{.node_column = "id", .ignored_nodes = {"All"}};
  const Dataset dataset =
      read(signals, "source,target,time\nn1,n1,1\nn1,n1,2\n", {.layout = layout});
  EXPECT_TRUE(dataset.sequences[0].readings.sparse());
  EXPECT_EQ(dataset.sequences[0].readings.read(std::array{NodeId{4}}, {4, 5}), Floats{4});
  EXPECT_EQ(edges_of(dataset), "| n1>n1:1 | | | | | | | ");
  layout.ignored_nodes = {"Al"};
  EXPECT_TRUE(refuses([&] { read_alone(signals, layout); }, {"no node 'Al'", "'All'"}));
}

}  // namespace
}  // namespace halograph::test
