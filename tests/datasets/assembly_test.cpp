#include <fmt/format.h>

#include <random>

#include <halograph/graph/host_threads.hpp>

#include "datasets/reading.hpp"

// The quick ways through large tables give what the plain ones do.
namespace halograph::test {
namespace {

using Assembly = Reading;

TEST_F(Assembly, RowsReadAlikeHoweverTheyAreQuotedAndPadded) {
  std::mt19937 random(1);
  const Ids ids = {"a", "\u00e9", "say \"x\"", "x, y"};
  const auto written = [&](const std::string& cell) {
    std::string quoted = "\"";
    for (const char letter : cell) quoted.append(letter == '"' ? 2 : 1, letter);
    const bool must = cell.find_first_of("\",") != std::string::npos;
    const std::string text = must || random() % 4 == 0 ? quoted + '"' : cell;
    return random() % 8 == 0 ? " " + text + " " : text;
  };
  std::string table = "time,id,v\n";
  Floats expected;
  for (int row = 0; row < 4000; ++row) {
    const bool missing = random() % 16 == 0;
    expected.push_back(missing ? -1 : static_cast<float>(row) / 4);
    table += fmt::format("{},{},{}{}{}", written(std::to_string(row / 4)),
                         written(ids[std::array{0, 2, 3, 1}[row % 4]]),
                         written(missing ? "" : fmt::to_string(expected.back())),
                         random() % 8 == 0 ? "," : "",
                         std::array{"\n", "\r\n", "\r", "\n\n"}[random() % 4]);
  }
  const Dataset dataset = read_alone(table, {.node_column = "id"});
  EXPECT_EQ(dataset.sequences[0].node_ids, (Ids{ids[0], ids[2], ids[3], ids[1]}));
  EXPECT_EQ(values(dataset), expected);
}

TEST_F(Assembly, UnixTimesFallIntoTheirMinutesInAnyUnit) {
  for (const std::string unit : {"", "999"}) {
    std::string table = "source,target,time\n";
    for (const int second : {0, 59, 60, 299, 300, 301, 299, 599, 600, 899})
      table += fmt::format("a,a,{}{}\n", 1'704'067'200 + second, unit);
    EXPECT_EQ(values(with(&Sources::events, table, "", {.layout = {.step = "5min"}})),
              (Floats{5, 5, 3, 3, 2, 2}));
    EXPECT_TRUE(refuses(
        [&] { with(&Sources::events, table + "a,a,17040:7200", "", {.layout = {.step = "5min"}}); },
        {"line 12"}));
  }
}

TEST_F(Assembly, ALateNeedForDoublesKeepsAllDigitsAndCountsRowsOnce) {
  constexpr int steps = 70'000;
  std::string table = "time,a\n0,0.1\n";
  for (int step = 0; step < steps; ++step)
    table += fmt::format("{},{}\n", step, step + 1 < steps ? "0.1" : "4000000001");
  const Values all = read_alone(table).sequences[0].readings.read_all<double>();
  EXPECT_EQ(all.front(), 0.1);
  EXPECT_EQ(all.back(), 4'000'000'001);
  EXPECT_TRUE(noted("\"1 row(s) repeated"));
}

TEST_F(Assembly, ALargeWideTableIsPutInOrderInPlace) {
  constexpr int nodes = 4096;
  constexpr int steps = 4400;
  std::string table = "time";
  std::string ones;
  for (int node = 0; node < nodes; ++node) table += fmt::format(",n{}", node);
  for (int node = 1; node < nodes; ++node) ones += ",1";
  Floats expected(steps);
  for (int row = 0; row < steps; ++row) {
    const int step = row * 7 % steps;
    expected[step] = step == 9 ? -1 : static_cast<float>(step);
    if (step != 9) table += fmt::format("\n{0},{0}{1}", step, ones);
  }
  const Readings readings = read_alone(table).sequences[0].readings;
  Floats first = readings.read(std::array{NodeId{0}});
  for (float& value : first) value = std::isnan(value) ? -1 : value;
  EXPECT_EQ(first, expected);
  EXPECT_FALSE(readings.holds_doubles());
}

TEST_F(Assembly, EventsInAnyOrderGiveTheirCountsOnAnyThreads) {
  constexpr int nodes = 50;
  constexpr int hours = 24;
  std::mt19937 random(2);
  std::string table = "source,target,time\n";
  Floats expected(hours * nodes * 2);
  for (int row = 0; row < 100'000; ++row) {
    const auto [source, target, hour] =
        std::array{random() % nodes, random() % nodes, row / 3 * 7UL % hours};
    table += fmt::format("{},{},2024-01-01 {:02}:{:02}:{:02}\n", source, target, hour, row / 3 % 59,
                         random() % 60);
    ++expected[(hour * nodes + target) * 2];
    ++expected[(hour * nodes + source) * 2 + 1];
  }
  const int threads = host_threads();
  for (const int count : {1, 3}) {
    set_host_threads(count);
    EXPECT_EQ(values(with(&Sources::events, table, "", {.layout = {.step = "1h"}})), expected);
  }
  set_host_threads(threads);
}

}  // namespace
}  // namespace halograph::test
