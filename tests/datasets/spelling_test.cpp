#include <halograph/datasets/dataset_file.hpp>
#include <halograph/datasets/fresh_table.hpp>

#include "datasets/reading.hpp"

// The files of one command are often written by different programs.
namespace halograph::test {
namespace {

class Spellings : public Reading {
 protected:
  Values covariates(const std::string& signals, const std::string& table,
                    const TableLayout& layout) {
    const Sources sources{.layout = layout, .covariates = folder.write("weather.csv", table)};
    Values all = read(signals, "a,a\n", sources).sequences[0].covariates;
    for (double& value : all) value = std::isnan(value) ? -1 : value;
    return all;
  }

  const std::string hours = "time,a\n2024-01-01 01:00,1\n2024-01-01 02:00,2\n";
  const std::string rain =
      "time,rain\n2024-01-01 00:00,5\n2024-01-01 01:00,6\n2024-01-01 02:00,7\n";
};

TEST_F(Spellings, TheDecimalMarkIsEachFilesOwn) {
  const std::string signals = "time;a;b\n0;1.201;2\n";
  const auto edges = [&](const std::string& rows, const std::vector<TableLayout>& others = {}) {
    return edges_of(
        read(signals, rows, {.layout = {.decimal = DecimalMark::comma, .others = others}}));
  };
  EXPECT_EQ(edges("a,b,1.234\n"), "a>b:1.234 ");
  EXPECT_EQ(edges("a;b;0.5\n"), "a>b:0.5 ");
  EXPECT_EQ(edges("a;b;1.234\n"), "a>b:1234 ");
  EXPECT_TRUE(refuses([&] { edges("a b 1.234\n"); }, {"--read-as edges '--decimal"}));
  EXPECT_EQ(edges("a b 1.234\n", {{.decimal = DecimalMark::point, .file = "edges"}}), "a>b:1.234 ");
  EXPECT_EQ(edges_of(read("time,a,b\n0,1,2\n", "a;b;1,234\n",
                          {.layout = {.decimal = DecimalMark::comma}})),
            "a>b:1.234 ");
  EXPECT_TRUE(refuses([&] { edges("a,b\n", {{.file = "covariates"}}); }, {"--read-as", "'edges'"}));
}

TEST_F(Spellings, AnEncodingLeavesUtf8Alone) {
  const Sources sources{.layout = {.encoding = "windows-1252"}};
  EXPECT_EQ(edges_of(read("time,\xE9\n0,1\n", "\u00e9,\u00e9\n", sources)), "\u00e9>\u00e9:1 ");
  EXPECT_EQ(edges_of(read("time,\u00e9\n0,1\n", "\xE9,\xE9\n", sources)), "\u00e9>\u00e9:1 ");
}

TEST_F(Spellings, TheOrderOfDayAndMonthIsEachFilesOwn) {
  const std::string days = "date,a\n11/03/2024,1\n12/03/2024,2\n13/03/2024,3\n";
  const std::string open = "date,rain\n03/11/2024,5\n03/12/2024,6\n";
  for (TableLayout layout : {TableLayout(), TableLayout{.date_order = DateOrder::day_first},
                             TableLayout{.time_pattern = "%d/%m/%Y"}}) {
    EXPECT_EQ(covariates(days, open + "03/13/2024,7\n", layout), (Values{5, 6, 7}));
    EXPECT_EQ(covariates(days, "date,rain\n12/03/2024,6\n", layout), (Values{-1, 6, -1}));
    EXPECT_TRUE(refuses([&] { covariates(days, open, layout); }, {"swapped", "--read-as"}));
    layout.others = {{.date_order = DateOrder::month_first, .file = "covariates"}};
    EXPECT_EQ(covariates(days, open, layout), (Values{5, 6, -1}));
  }
}

TEST_F(Spellings, HoursThatEndAreNotAssumedOfAnotherFile) {
  TableLayout layout{.hour_ending = true};
  EXPECT_TRUE(
      refuses([&] { covariates(hours, rain, layout); }, {"--read-as covariates --hour-starting"}));
  layout.others = {{.file = "covariates"}};
  EXPECT_EQ(covariates(hours, rain, layout), (Values{5, 6, 7}));
  layout.others[0].hour_ending = true;
  EXPECT_EQ(covariates(hours, rain, layout), (Values{6, 7}));
}

TEST_F(Spellings, AFileMayHaveItsOwnZoneAlsoWhenItIsFresh) {
  TableLayout layout{.time_zone = "Europe/Berlin"};
  EXPECT_EQ(covariates(hours, rain, layout), (Values{6, 7}));
  EXPECT_EQ(covariates(hours, "Time (UTC)" + rain.substr(4), layout), (Values{5, 6, 7}));
  layout.others = {{.time_zone = "UTC", .file = "covariates"}};
  const auto weather = folder.write("weather.csv", rain);
  save_dataset(read(hours, "a,a\n", {.layout = layout, .covariates = weather}), folder / "d.h5");
  const Dataset stored = load_dataset(folder / "d.h5");
  EXPECT_EQ(stored.sequences[0].covariates, (Values{5, 6, 7}));
  const Sources fresh{.signals = folder / "signals.csv",
                      .layout = stored.layout,
                      .covariates = weather,
                      .covariate_columns = {"rain"}};
  EXPECT_EQ(read_fresh_table(fresh, stored.cadence, notes).sequences[0].covariates,
            (Values{5, 6, 7}));
}

}  // namespace
}  // namespace halograph::test
