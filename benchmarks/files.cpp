// What dataset files cost: under node churn, for many small sequences, and for a long series.
// It makes its own data in a temporary folder, and prints a line of JSON for each case.

#include <fmt/format.h>
#include <fmt/os.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <random>

#include <halograph/datasets/dataset_file.hpp>
#include <halograph/datasets/prepare.hpp>

namespace {

using namespace halograph;
namespace fs = std::filesystem;

double seconds_of(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

struct TemporaryFolder {
  fs::path path = fs::temp_directory_path() / fmt::format("halograph-bench-{}", getpid());

  TemporaryFolder() { fs::create_directory(path); }
  ~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }
};

struct Cost {
  double cpu_seconds = 0;
  double peak_bytes = 0;
};

/// Runs `work` in a process of its own, which has its own peak of memory.
Cost cost_of(const std::function<void()>& work) {
  std::fflush(stdout);
  const pid_t child = fork();
  if (child == 0) {
    try {
      work();
    } catch (const std::exception& fault) {
      fmt::print(stderr, "{}\n", fault.what());
      std::_Exit(1);
    }
    std::fflush(stdout);
    std::_Exit(0);
  }
  int status = 0;
  rusage usage{};
  if (child < 0 || wait4(child, &status, 0, &usage) < 0 || status != 0)
    throw Error("a case failed");
  const auto seconds = [](const timeval& time) {
    return static_cast<double>(time.tv_sec) + 1e-6 * static_cast<double>(time.tv_usec);
  };
  return {seconds(usage.ru_utime) + seconds(usage.ru_stime),
          1024 * static_cast<double>(usage.ru_maxrss)};
}

/// 40 ids are active on each day, of which 20 are new, and they have 200 events.
void write_churn(const fs::path& folder, int days) {
  std::mt19937 random(1);
  auto events = fmt::output_file((folder / "events.csv").string());
  auto table = fmt::output_file((folder / "table.csv").string());
  events.print("source,target,time\n");
  table.print("id,time,value\n");
  for (int day = 0; day < days; ++day) {
    for (int i = 0; i < 200; ++i) {
      const auto source = 20 * day + random() % 40;
      events.print("n{},n{},{}\n", source, 20 * day + random() % 40, day);
    }
    for (int i = 0; i < 40; ++i) table.print("n{},{},{}\n", 20 * day + i, day, random() % 100);
  }
}

/// Prepares, saves, opens and summarises the data, and then that of ten times the days.
void time_churn(const fs::path& folder) {
  const Sources events{.layout = {.step = "1"}, .events = folder / "events.csv"};
  const Sources table{.signals = folder / "table.csv",
                      .layout = {.node_column = "id"},
                      .edges = folder / "events.csv"};
  const double idle = cost_of([] {}).peak_bytes;
  for (const Sources& sources : {events, table}) {
    std::array<std::array<double, 3>, 2> figures{};
    for (const int large : {0, 1}) {
      write_churn(folder, large != 0 ? 10'000 : 1000);
      const Cost cost = cost_of([&] {
        Notes notes;
        save_dataset(prepare(sources, notes), folder / "churn.h5");
        std::ignore = summarise(load_dataset(folder / "churn.h5"));
      });
      figures.at(large) = {static_cast<double>(fs::file_size(folder / "churn.h5")),
                           cost.peak_bytes - idle, cost.cpu_seconds};
    }
    const auto& [small, large] = figures;
    fmt::print(R"({{"case": "churn, {}", "file_mb": {:.1f}, "memory_mb": {:.0f}, "cpu_s": {:.2f}, )"
               R"("file_ratio": {:.1f}, "memory_ratio": {:.1f}, "time_ratio": {:.1f}}})"
               "\n",
               sources.events.empty() ? "long table" : "events", large[0] / 1e6, large[1] / 1e6,
               large[2], large[0] / small[0], large[1] / small[1], large[2] / small[2]);
  }
}

/// Sequences of 6 nodes and 10 steps. Their bytes are 4 for a reading and 8 for a distinct edge.
void time_sequences(const fs::path& folder, int count, const std::string& graphs) {
  std::mt19937 random(1);
  double bytes = 0;
  const auto new_graph = [&] {
    std::vector<Edge> edges(graphs == "no edges" ? 0 : 12);
    for (int i = 0; i < std::ssize(edges); ++i)
      edges[i] = {NodeId{i / 2}, static_cast<NodeId>(i % 2 * 3 + random() % 3)};
    bytes += 8 * static_cast<double>(edges.size());
    return Snapshot(6, edges);
  };
  const Snapshot shared = new_graph();
  Dataset dataset{.features = {"value"}, .independent = true};
  dataset.sequences.resize(count);
  for (int i = 0; i < count; ++i) {
    Sequence& sequence = dataset.sequences[i];
    sequence.name = std::to_string(i);
    for (int node = 0; node < 6; ++node)
      sequence.node_ids.push_back(std::to_string(graphs == "one graph" ? node : 6 * i + node));
    std::vector<float> values(60);
    for (float& value : values) value = static_cast<float>(random() % 1000);
    sequence.readings = {10, 6, 1, values};
    bytes += 240;
    for (int step = 0; step < (graphs == "a graph a step" ? 10 : 1); ++step)
      sequence.graphs.push_back(graphs == "one graph" ? shared : new_graph());
  }
  const fs::path path = folder / "sequences.h5";
  const double save = seconds_of([&] { save_dataset(dataset, path); });
  Dataset loaded;
  const double open = seconds_of([&] { loaded = load_dataset(path); });
  const double summary = seconds_of([&] { std::ignore = summarise(loaded); });
  fmt::print(R"({{"case": "{} sequences, {}", "file_ratio": {:.2f}, "save_s": {:.2f}, )"
             R"("open_s": {:.2f}, "summary_s": {:.2f}}})"
             "\n",
             count, graphs, static_cast<double>(fs::file_size(path)) / bytes, save, open, summary);
}

/// A series that is never in memory: it is saved, partitioned, summarised and read in windows.
void time_series(const fs::path& folder) {
  constexpr int steps = 30'000;
  constexpr int nodes = 8600;
  const fs::path path = folder / "series.h5";
  const auto make = [](std::span<const NodeId> some, Range range) {
    return std::vector<float>(some.size() * range.size(), static_cast<float>(range.begin));
  };
  const double idle = cost_of([] {}).peak_bytes;
  const Cost cost = cost_of([&] {
    Dataset dataset{
        .features = {"value"},
        .sequences = {{.readings = {steps, nodes, 1, make}, .graphs = {Snapshot(nodes, {})}}}};
    std::vector<NodeId> order;
    for (int node = 0; node < nodes; ++node) {
      dataset.sequences[0].node_ids.push_back(std::to_string(node));
      order.push_back(NodeId{node});
    }
    const double save = seconds_of([&] { save_dataset(dataset, path); });
    dataset = load_dataset(path);
    partition_dataset(dataset, 2, PartitionBy::nodes);
    const double copy = seconds_of([&] { save_dataset(dataset, path); });
    dataset = load_dataset(path);
    const double summary = seconds_of([&] { std::ignore = summarise(dataset); });
    std::mt19937 random(1);
    std::ranges::shuffle(order, random);
    constexpr int batches = 100;
    const double windows = seconds_of([&] {
      for (int i = 0; i < 16 * batches; ++i) {
        const std::int64_t first = random() % (steps - 24);
        std::ignore = dataset.sequences[0].readings.read(order, {first, first + 24});
      }
    });
    fmt::print(
        R"({{"case": "series", "save_s": {:.2f}, "save_again_s": {:.2f}, "summary_s": {:.2f}, )"
        R"("16_windows_ms": {:.2f}, )",
        save, copy, summary, 1000 * windows / batches);
  });
  fmt::print(R"("file_mb": {}, "memory_mb": {:.0f}}})"
             "\n",
             fs::file_size(path) / 1'000'000, (cost.peak_bytes - idle) / 1e6);
}

}  // namespace

int main(int count, char** words) try {
  const std::string mode = count == 2 ? words[1] : "";
  if (mode != "churn" && mode != "sequences" && mode != "series") {
    fmt::print(stderr, "usage: halograph-bench-files churn|sequences|series\n");
    return 2;
  }
  const TemporaryFolder folder;
  if (mode == "churn") time_churn(folder.path);
  if (mode == "series") time_series(folder.path);
  if (mode == "sequences") {
    for (const char* graphs : {"no edges", "one graph", "a graph each", "a graph a step"})
      cost_of([&] { time_sequences(folder.path, 100'000, graphs); });
    cost_of([&] { time_sequences(folder.path, 1'000'000, "a graph each"); });
  }
} catch (const std::exception& fault) {
  std::fprintf(stderr, "%s\n", fault.what());
  return 1;
}
