#include <fmt/format.h>

#include <halograph/datasets/dataset_file.hpp>
#include <halograph/datasets/scaler.hpp>

#include "datasets/reading.hpp"
#include "datasets/stored.hpp"

// Nodes that come and go. On day d, the nodes 2d to 2d + 3 are active.
namespace halograph::test {
namespace {

class Churn : public Reading {
 protected:
  static std::string events_of(int days) {
    std::string text = "source,target,time,weight\n";
    for (int day = 0; day < days; ++day) {
      for (int i = 0; i < 3; ++i)
        text += fmt::format("{},{},{},{}\n", 2 * day + i, 2 * day + 3, day, i + 1);
    }
    return text;
  }

  static std::string table_of(int days, double level = 0) {
    std::string text = "id,time,v\n";
    for (int day = 0; day < days; ++day) {
      for (int i = 0; i < 4; ++i)
        text += fmt::format("{},{},{}\n", 2 * day + i, day, level + day + i);
    }
    return text;
  }

  /// All cells of that table.
  static Values cells_of(int days, double others, double level = 0) {
    Values all(days * (2 * days + 2), others);
    for (int day = 0; day < days; ++day) {
      for (int i = 0; i < 4; ++i) all[day * (2 * days + 2) + 2 * day + i] = level + day + i;
    }
    return all;
  }

  Dataset events(int days) {
    return with(&Sources::events, events_of(days), "", {.layout = {.step = "1"}});
  }
  Dataset table(int days, Absent absent = Absent::automatic, double level = 0) {
    return read(table_of(days, level), events_of(days),
                {.layout = {.node_column = "id", .absent = absent}});
  }
};

TEST_F(Churn, AnIdWithoutEventsReadsZero) {
  for (const int days : {3, 30}) {
    const Dataset dataset = events(days);
    const Readings& readings = dataset.sequences[0].readings;
    EXPECT_EQ(readings.sparse(), days == 30);
    Values expected(days * readings.nodes() * 2);
    for (int day = 0; day < days; ++day)
      std::ranges::copy(Values{0, 1, 0, 2, 0, 3, 6, 0},
                        &expected[(day * readings.nodes() + 2 * day) * 2]);
    EXPECT_EQ(readings.read_all<double>(), expected);
  }
}

TEST_F(Churn, ANodeWithoutARowIsMissingAndAbsentUnlessItReadsZero) {
  for (const int days : {3, 30}) {
    for (const double level : {0.1, 4e9}) {
      for (const bool zero : {false, true}) {
        const Sequence sequence =
            table(days, zero ? Absent::zero : Absent::automatic, level).sequences[0];
        const Readings dense(days, sequence.nodes(), 1, cells_of(days, zero ? 0 : NAN, level));
        EXPECT_EQ(sequence.readings.sparse(), days == 30);
        EXPECT_TRUE(same_bits(sequence.readings.read_all<double>(), dense.read_all<double>()));
        EXPECT_EQ(sequence.graphs[2].present_count(), zero ? sequence.nodes() : 4);
        EXPECT_TRUE(sequence.graphs[2].is_present(NodeId{4}));
      }
    }
  }
}

TEST_F(Churn, SummariesCountTheCellsThatAreNotListed) {
  for (const Dataset& sparse : {events(30), table(30)}) {
    Dataset dense = sparse;
    Readings& readings = dense.sequences[0].readings;
    readings = {30, readings.nodes(), readings.features(), readings.read_all()};
    EXPECT_EQ(summarise(sparse).observed, summarise(dense).observed);
    EXPECT_TRUE(agree(summarise(sparse).mean, summarise(dense).mean, 1e-12));
    EXPECT_TRUE(agree(Scaler::standard(sparse).scale, Scaler::standard(dense).scale, 1e-12));
  }
}

// As a grid, the larger has 800 million cells for each feature.
TEST_F(Churn, TenTimesTheDaysMakeTenTimesTheFile) {
  for (const bool timed : {false, true}) {
    const auto bytes = [&](int days) {
      save_dataset(timed ? events(days) : table(days), folder / "data.h5");
      EXPECT_EQ(summarise(load_dataset(folder / "data.h5")).nodes, 2 * days + 2);
      return std::filesystem::file_size(folder / "data.h5");
    };
    EXPECT_LT(bytes(20'000), 12 * bytes(2000));
  }
}

TEST_F(Churn, SequencesTakeTheirOwnPartOfASharedEdgeList) {
  const Dataset dataset = read(
      "run,id,time,v\nx,a,0,1\nx,b,0,1\ny,b,0,1\ny,c,0,1\n", "source,target\nb,c\nq,a\nb,a\nc,b\n",
      {.layout = {.node_column = "id", .sequence_column = "run"}, .drop_unknown_nodes = true});
  EXPECT_EQ(edges_of(dataset, 0), "b>a:1 ");
  EXPECT_EQ(edges_of(dataset, 1), "c>b:1 b>c:1 ");
  EXPECT_TRUE(noted("Dropped 1 edge"));
}

}  // namespace
}  // namespace halograph::test
