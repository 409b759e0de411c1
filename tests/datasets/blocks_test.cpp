#include <fmt/format.h>

#include <algorithm>
#include <ctime>
#include <random>
#include <regex>
#include <set>
#include <thread>

#include <halograph/datasets/memory_file.hpp>
#include <halograph/graph/host_threads.hpp>

#include "datasets/reading.hpp"

namespace halograph::test {
namespace {

/// Tables so large that they are read in several blocks, on that many threads.
class Blocks : public Reading, public testing::WithParamInterface<int> {
 protected:
  Blocks() { set_host_threads(GetParam()); }
  ~Blocks() override { set_host_threads(before_); }

 private:
  int before_ = host_threads();
};

TEST_P(Blocks, RepeatedCellsThatDifferLateKeepTheirValues) {
  const std::vector<std::pair<std::string, float>> cells = {{"1", 1},
                                                            {"10", 10},
                                                            {"", -1},
                                                            {"NA", -1},
                                                            {"\"2.5\"", 2.5},
                                                            {"0.0000001", 1e-7F},
                                                            {"0.0000002", 2e-7F},
                                                            {"0.000000000000001", 1e-15F},
                                                            {"0.000000000000002", 2e-15F},
                                                            {"0.000000000000000000001", 1e-21F},
                                                            {"0.000000000000000000002", 2e-21F},
                                                            {"0.00000000000000000000001", 1e-23F},
                                                            {"0.00000000000000000000002", 2e-23F}};
  std::mt19937 random(1);
  std::string table = "a,b,c\n";
  Floats expected;
  while (expected.size() < 240'000) {
    const auto& [text, value] = cells[random() % cells.size()];
    table += fmt::format("7,{},{}\n", text, expected.size() % 900);
    expected.insert(expected.end(), {7, value, static_cast<float>(expected.size() % 900)});
  }
  EXPECT_EQ(values(read_alone(table)), expected);
  EXPECT_TRUE(refuses([&] { read_alone(table + "7,10x,1\n" + table.substr(6)); },
                      {"line 80002:", "'10x'"}));
}

TEST_P(Blocks, ShortNumbersReadAsTheStandardLibraryReadsThem) {
  std::mt19937 random(2);
  std::string table = "a;b\n0,5;4294967296,25\n";
  std::vector<double> expected = {0.5, 4294967296.25};
  while (expected.size() < 4000) {
    std::string cell = std::to_string(random()).substr(0, 1 + random() % 8);
    if (random() % 4 != 0) cell.insert(random() % (cell.size() + 1), ".");
    if (random() % 3 == 0) cell.insert(0, "-");
    expected.push_back(std::stod(cell));
    std::ranges::replace(cell, '.', ',');
    table += cell + (expected.size() % 2 == 0 ? '\n' : ';');
  }
  const Readings readings = read_alone(table).sequences[0].readings;
  EXPECT_EQ(reals_as<double>(readings.read_steps({0, readings.steps()})), expected);
  for (const std::string cell : {"-,", "1,2,3", "1-2", "--1", "1/2", "1:2", ","})
    EXPECT_TRUE(refuses([&] { read_alone("a;b\n0,5;" + cell + table.substr(3)); }, {cell}));
}

/// Writes a time, given in milliseconds since the start of 2024 in UTC.
using TimeWriter = std::function<std::string(std::int64_t)>;

std::vector<TimeWriter> time_writers() {
  const auto dated = [](const char* pattern, std::int64_t offset = 0) -> TimeWriter {
    return [=](std::int64_t millis) {
      const std::time_t seconds = 1'704'067'200 + offset + millis / 1000;
      std::tm parts{};
      std::array<char, 64> text{};
      std::strftime(text.data(), text.size(), pattern, gmtime_r(&seconds, &parts));
      return fmt::format(fmt::runtime(text.data()), millis % 1000);
    };
  };
  return {dated("%F %T"),
          dated("%FT%T.{:03}Z"),
          dated("%F %T+05:45", 345 * 60),
          dated("%d.%m.%Y %R"),
          dated("%-m/%-d/%Y %-I:%M:%S %p"),
          dated("%a, %d %b %Y %T GMT"),
          [](std::int64_t millis) { return fmt::to_string(1'704'067'200 + millis / 1000); },
          [](std::int64_t millis) { return fmt::to_string(1'704'067'200'000 + millis); },
          [](std::int64_t millis) {
            return fmt::format("{}.{:03}", 1'704'067'200 + millis / 1000, millis % 1000);
          }};
}

TEST_P(Blocks, ManyOddTimesFallIntoTheirStepsInEveryForm) {
  constexpr std::int64_t steps = 14 * 96;
  constexpr std::int64_t length = 900'000;
  std::mt19937 random(3);
  // Both ends of the first and the last step, so that those count as whole.
  std::vector<std::int64_t> times = {0, length - 1, (steps - 1) * length, steps * length - 1};
  while (times.size() < 6000)
    times.push_back(static_cast<std::int64_t>(random() % (steps * length)));
  // A long remark makes several blocks of few rows.
  const std::string remark(300, 'x');
  for (const TimeWriter& write : time_writers()) {
    std::string table = "source,target,time,remark\n";
    std::string signals = "time,a,remark\n";
    Floats counts(4 * steps);
    Floats sums(steps);
    for (const std::int64_t time : times) {
      table += fmt::format("a,b,{:?},{}\n", write(time), remark);
      if (time % 7 == 0) table += fmt::format("a,,{:?},\n", write(time + steps * length));
      signals += fmt::format("{:?},{},{}\n", write(time), time % 5, remark);
      counts[time / length * 4 + 1] = ++counts[time / length * 4 + 2];
      sums[time / length] += static_cast<float>(time % 5);
    }
    SCOPED_TRACE(write(times.back()));
    EXPECT_EQ(values(with(&Sources::events, table, "",
                          {.layout = {.step = "15min"}, .drop_blank_ends = true})),
              counts);
    EXPECT_EQ(values(read_alone(
                  signals, {.step = "15min", .combine = Combine::sum, .absent = Absent::zero})),
              sums);
    std::ranges::sort(times);
    if (random() % 2 == 0) std::ranges::shuffle(times, random);
  }
}

TEST_P(Blocks, ManyOddTimesFollowTheirPattern) {
  for (const std::string clock : {"%H:%M:%S", "%H:%S:%M"}) {
    std::string table = "time,a\n";
    Floats expected;
    for (int row = 0; row < 3600; ++row) {
      const auto [first, second] =
          clock == "%H:%M:%S" ? std::pair(row / 60, row % 60) : std::pair(row % 60, row / 60);
      table += fmt::format("24_01_31 07:{:02}:{:02},{}\n", first, second, row / 60);
      if (row % 60 == 0) expected.push_back(static_cast<float>(expected.size()));
    }
    EXPECT_EQ(values(read_alone(table, {.step = "1min", .time_pattern = "%y_%m_%d " + clock})),
              expected);
  }
}

TEST_P(Blocks, IdsThatStartAlikeAreInOrderAndKeepTheirSeparators) {
  std::mt19937 random(5);
  std::set<std::string> ids;
  std::string table = "source,target\n";
  for (int row = 0; row < 2000; ++row) {
    std::string id = std::string(random() % 3 * 120, 'x') + "Broadway, W";
    for (std::size_t letters = random() % 12; letters > 0; --letters) id += "a,\"b"[random() % 4];
    ids.insert(id);
    table += fmt::format("\"{0}\",\"{0}\"\n", std::regex_replace(id, std::regex("\""), "\"\""));
  }
  EXPECT_EQ(with(&Sources::edges, table).sequences[0].node_ids, Ids(ids.begin(), ids.end()));
}

TEST_P(Blocks, ABadTimeAmongManyIsToldWithItsLine) {
  const TimeWriter write = time_writers()[0];
  std::string table = "time,a\n";
  for (std::int64_t row = 0; row < 3000; ++row) table += write(row * 61'001) + ",1\n";
  for (const std::string bad : {"2024-01-02 24:01:00", "2024-01-02 13:60:00", "2024-01-02 13:01:7x",
                                "2024-01-32 13:01:00", "2024-01-02 13:01:00 PM"})
    EXPECT_TRUE(
        refuses([&] { read_alone(table + bad + ",1\n", {.step = "1h"}); }, {"line 3002:", bad}));
  EXPECT_TRUE(refuses([&] { read_alone(table + write(2500 * 61'001) + ",2\n", {.step = "1h"}); },
                      {"line 3002:", "on line 2502"}));
}

TEST_P(Blocks, ManyOddTimesPassTwiceThroughAnHour) {
  // The clocks of Berlin went back from 3:00 to 2:00 on that day.
  std::string table = "time,a\n";
  for (int second = 0; second < 6 * 3600; second += 5) {
    const int hour = second / 3600;
    table += fmt::format("2024-10-27 {:02}:{:02}:{:02},{}\n", hour < 3 ? hour : hour - 1,
                         second / 60 % 60, second % 60, hour);
  }
  EXPECT_EQ(values(read_alone(table, {.step = "1h", .time_zone = "Europe/Berlin"})),
            Floats({0, 1, 2, 3, 4, 5}));
}

TEST_P(Blocks, ManyNumberedEndsStayApartFromTheirOtherSpellings) {
  std::mt19937 random(4);
  const auto draw = [&] {
    const std::string number = std::to_string(random() % 60'000 * (random() % 9 == 0 ? 1999 : 1));
    return random() % 50 == 0 ? (random() % 2 == 0 ? "0" : "n") + number : number;
  };
  std::set<std::pair<std::string, std::string>> given;
  std::string table = "source,target\n";
  while (given.size() < 80'000) {
    const auto [edge, added] = given.emplace(draw(), draw());
    table += added ? fmt::format("{},{}\n", edge->first, edge->second) : "";
    if (given.size() % 1000 == 0) table += "99999999,\n";
  }
  const Sequence graph = with(&Sources::edges, table, "", {.drop_blank_ends = true}).sequences[0];
  std::set<std::string> ends;
  for (const Edge& edge : graph.graphs[0].edges()) {
    const auto ids =
        std::pair(graph.node_ids[number(edge.source)], graph.node_ids[number(edge.target)]);
    ASSERT_EQ(given.erase(ids), 1);
    ends.insert({ids.first, ids.second});
  }
  EXPECT_TRUE(given.empty());
  EXPECT_EQ(ends.size(), graph.node_ids.size());
}

TEST_P(Blocks, TheFirstOfSeveralFaultsIsTold) {
  std::string rows;
  for (int row = 0; row < 100'000; ++row) rows += "1.25,2.25,3.25\n";
  const std::string table = fmt::format("a,b,c\n{0}1,2,3,4\n{0}1,2\n{0}", rows);
  EXPECT_TRUE(refuses([&] { read_alone(table); }, {"line 100002:", "4 cells"}));
}

TEST_P(Blocks, ProgressIsToldOnTheCallingThread) {
  std::string table = "a,b\n";
  for (int row = 0; row < 300'000; ++row) table += "1.125,2.125\n";
  std::vector<std::thread::id> tellers;
  const auto tell = [&](const std::string&, double) {
    tellers.push_back(std::this_thread::get_id());
  };
  EXPECT_EQ(read(table, "source,target\n", {.progress = tell}).sequences[0].steps(), 300'000);
  ASSERT_FALSE(tellers.empty());
  EXPECT_EQ(tellers, std::vector(tellers.size(), std::this_thread::get_id()));
}

TEST_P(Blocks, AFrameReadsAsItsTextDoes) {
  constexpr std::int64_t rows = 120'000;
  const Ids names = {"north", "south", "east"};
  std::vector<std::int64_t> steps;
  std::vector<std::int32_t> nodes;
  std::vector<double> levels;
  std::string table = "step,node,level\n";
  for (std::int64_t row = 0; row < rows; ++row) {
    const bool blank = row % 10'007 == 5;
    steps.push_back(blank ? WholeColumn::missing : row / 3);
    nodes.push_back(blank ? -1 : static_cast<std::int32_t>(row % 3));
    levels.push_back(blank || row % 11 == 0 ? std::nan("") : static_cast<double>(row % 97) / 4);
    table += blank ? ",,\n" : fmt::format("{},{},{}\n", row / 3, names[row % 3], levels.back());
  }
  const MemoryFile::Content content =
      MemoryTable{rows,
                  {WholeColumn{{steps.data()}}, CodedColumn{{nodes.data()}, names},
                   Strided<double>{levels.data()}},
                  {"step", "node", "level"}};
  const MemoryFile frame("frame", content);
  const auto read_frame = [&] {
    return read_signals("frame", {.node_column = "node"}, std::nullopt, notes);
  };
  EXPECT_EQ(values(read_frame()), values(read_alone(table, {.node_column = "node"})));
  nodes[100'000] = -1;
  EXPECT_TRUE(refuses(read_frame, {"line 100002:", "no node id"}));
}

TEST_P(Blocks, AFramesTimesReadAsTheyAreWritten) {
  std::mt19937_64 random(6);
  // Each month has a change of that zone's clocks.
  for (const auto& [zone, start] : {std::pair("", -86'400L),
                                    {"Europe/Berlin", 1'729'000'000},
                                    {"Australia/Lord_Howe", 1'711'000'000},
                                    {"Asia/Kathmandu", 503'000'000}}) {
    const Cadence cadence{.clock = *zone == 0 ? Clock::local : Clock::utc, .zone = zone};
    std::vector<std::int64_t> times;
    std::vector<double> levels;
    std::string table = "time,level\n";
    while (times.size() < 3000) {
      const auto since = static_cast<std::int64_t>(random() % (30 * microseconds_a_day));
      times.push_back(start * microseconds_a_second +
                      (since % 3 == 0 ? since : since / 500'000 * 500'000));
      table +=
          fmt::format("{},{}\n", cadence.format(times.back()), levels.emplace_back(since % 97));
    }
    const MemoryFile::Content content =
        MemoryTable{3000,
                    {WholeColumn{{times.data()}, cadence}, Strided<double>{levels.data()}},
                    {"time", "level"}};
    const MemoryFile frame("frame", content);
    const TableLayout layout{.step = "5min", .combine = Combine::last, .time_zone = zone};
    const Dataset given = read_signals("frame", layout, std::nullopt, notes);
    const Dataset written = read_alone(table, layout);
    EXPECT_EQ(span_of(given), span_of(written));
    EXPECT_EQ(values(given), values(written)) << zone;
  }
}

INSTANTIATE_TEST_SUITE_P(Threads, Blocks, testing::Values(1, 5));

}  // namespace
}  // namespace halograph::test
