// What forecasting costs on long series, on nodes that come and go, on many small sequences and in
// a stream. Each mode makes its own data, and prints one line of JSON for each run.

#include <fmt/format.h>
#include <fmt/os.h>
#include <sys/resource.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <chrono>
#include <cmath>
#include <ctime>

#include <halograph/halograph.hpp>
#include <halograph/kernels/random.hpp>

namespace halograph::bench {
namespace {

struct Setup {
  std::filesystem::path folder;
  std::string device = "auto";
  std::string model = "dcrnn";
  int hidden = ModelSettings::unset;
  int batch = 0;
  int nodes = 0;
  int count = 0;
  int features = 2;
  bool train_only = false;
  std::size_t limit = std::size_t{160} << 20U;

  [[nodiscard]] TrainOptions training() const {
    return {.model = {.name = model, .hidden = hidden},
            .epochs = 1,
            .job = {.launch = {.devices = device}, .batch_size = batch}};
  }
};

double seconds_of(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// The most that the process has held so far.
double host_megabytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) / 1024;
}

float noise(std::uint64_t a, std::uint64_t b) {
  return static_cast<float>(kernels::mix(a, b) % 1024) / 1024;
}

/// Each node hears from `degree` others near it.
std::vector<Edge> nearby_edges(int nodes, int degree, std::uint64_t seed) {
  std::vector<Edge> edges;
  edges.reserve(std::int64_t{nodes} * degree);
  for (int i = 0; i < nodes * degree; ++i) {
    const auto offset = static_cast<int>(1 + i % degree * 3 + kernels::mix(seed, i) % 3);
    edges.push_back({NodeId{(i / degree + offset) % nodes}, NodeId{i / degree}});
  }
  return edges;
}

/// Waves that are computed when they are read.
Sequence waves(int steps, int nodes, int features, int degree, std::uint64_t seed) {
  const auto read = [=](std::span<const NodeId> some, Range range) -> Reals {
    std::vector<float> values;
    values.reserve(range.size() * some.size() * features);
    for (std::int64_t step = range.begin; step < range.end; ++step) {
      for (const NodeId node : some) {
        const auto wave = static_cast<float>(std::abs((step + number(node)) % 48 - 24));
        for (int k = 0; k < features; ++k)
          values.push_back(20 + wave + noise(seed + step, number(node) * features + k));
      }
    }
    return values;
  };
  Sequence sequence{.readings = {steps, nodes, features, read},
                    .graphs = {Snapshot(nodes, nearby_edges(nodes, degree, seed))}};
  for (int node = 0; node < nodes; ++node) sequence.node_ids.push_back(std::to_string(node));
  return sequence;
}

Dataset wave_series(int steps, int nodes, int features) {
  Dataset dataset{.cadence = {Clock::local, Spacing::fixed, microseconds_a_day / 24},
                  .sequences = {waves(steps, nodes, features, 8, 1)}};
  for (int k = 0; k < features; ++k) dataset.features.push_back(fmt::format("f{}", k));
  return dataset;
}

Dataset through_file(const Setup& setup, const Dataset& dataset) {
  save_dataset(dataset, setup.folder / "data.h5");
  return load_dataset(setup.folder / "data.h5");
}

struct Costs {
  TrainedModel model;
  std::map<std::string, double> figures;
};

/// Of the last epoch, and of `evaluate`, `forecast` and perhaps a report.
Costs measure(const Setup& setup, const Dataset& dataset, TrainOptions options, bool report) {
  Costs costs;
  std::map<std::string, double>& figures = costs.figures;
  auto since = std::chrono::steady_clock::now();
  options.progress = [&](const Progress& progress) {
    if (!progress.loss) return;
    const auto now = std::chrono::steady_clock::now();
    figures["epoch_s"] = std::chrono::duration<double>(now - std::exchange(since, now)).count();
  };
  options.job.tell = [](const std::string& sentence) { fmt::print(stderr, "{}\n", sentence); };
  Training training;
  const std::clock_t before = std::clock();
  const double whole = seconds_of([&] { training = train(dataset, options); });
  figures["train_cpu_s"] = static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC;
  if (options.epochs == 1) figures["epoch_s"] = training.seconds;
  figures["set_up_s"] = whole - training.seconds;
  figures["device_mb"] = static_cast<double>(training.ranks[0].peak_bytes) / (1 << 20);
  const TrainedModel& model = costs.model = std::move(training.model);
  if (setup.train_only) return costs;
  options.job.tell = nullptr;
  figures["evaluate_s"] = seconds_of([&] { std::ignore = evaluate(model, dataset, options.job); });
  figures["forecast_s"] =
      seconds_of([&] { std::ignore = forecast(model, dataset, {}, options.job); });
  if (report) {
    figures["report_s"] = seconds_of([&] {
      write_report({model, dataset, evaluate(model, dataset, options.job, Detail::by_node)},
                   setup.folder / "report.html");
    });
  }
  figures["host_mb"] = host_megabytes();
  return costs;
}

void print(const std::string& run, const std::map<std::string, double>& figures) {
  fmt::print(R"({{"run": "{}")", run);
  for (const auto& [name, value] : figures) fmt::print(R"(, "{}": {:.4g})", name, value);
  fmt::print("}}\n");
  std::ignore = std::fflush(stdout);
}

void print_ratios(const std::map<std::string, double>& measured,
                  const std::map<std::string, double>& base) {
  std::map<std::string, double> figures;
  for (const auto& [name, value] : measured) figures[name] = value / base.at(name);
  print("ratio", figures);
}

/// Events among 40 ids a day, of which 20 are new.
Dataset events(const Setup& setup, int days) {
  const std::filesystem::path path = setup.folder / "events.csv";
  {
    auto file = fmt::output_file(path.string());
    file.print("time,source,target\n");
    const Cadence daily{Clock::local, Spacing::fixed, microseconds_a_day};
    for (std::int64_t i = 0; i < std::int64_t{days} * 200; ++i) {
      const std::int64_t first = i / 200 * 20;
      file.print("{},u{},u{}\n", daily.format((10'000 + i / 200) * daily.step),
                 first + kernels::mix(1, i) % 40, first + kernels::mix(2, i) % 40);
    }
  }
  Notes notes;
  return through_file(setup, prepare({.layout = {.step = "1d"}, .events = path}, notes));
}

void time_churn(const Setup& setup) {
  const int days = setup.count > 0 ? setup.count : 500;
  TrainOptions options = setup.training();
  options.epochs = 2;
  // The same for both sizes, as the default would not be.
  if (setup.batch == 0) options.job.batch_size = 16;
  const auto run = [&](int count) {
    std::map<std::string, double> figures =
        measure(setup, events(setup, count), options, true).figures;
    figures["file_mb"] = static_cast<double>(file_size(setup.folder / "data.h5")) / (1 << 20);
    return figures;
  };
  run(60);
  const auto few = run(days);
  print(fmt::format("{} days", days), few);
  const auto many = run(10 * days);
  print(fmt::format("{} days", 10 * days), many);
  print_ratios(many, few);
}

void time_long_series(const Setup& setup) {
  const int nodes = setup.nodes > 0 ? setup.nodes : 207;
  const int steps =
      setup.count > 0 ? setup.count
                      : static_cast<int>(10 * setup.limit / sizeof(float) / nodes / setup.features);
  TrainOptions options = setup.training();
  options.targets = {"f0"};
  // The limit must hold a step, and the series grows with the limit.
  if (setup.hidden == ModelSettings::unset) options.model.hidden = 32;
  options.job.launch.recompute = Recompute::never;
  if (setup.batch == 0) options.job.batch_size = 16;
  std::ignore = train(wave_series(200, nodes, setup.features), options);
  const Dataset dataset = through_file(setup, wave_series(steps, nodes, setup.features));
  options.job.launch.memory_limit = setup.limit;
  const Costs limited = measure(setup, dataset, options, false);
  print("limited", limited.figures);
  options.job.launch.memory_limit = 0;
  const Costs resident = measure(setup, dataset, options, false);
  print("resident", resident.figures);
  print_ratios(limited.figures, resident.figures);
  if (limited.model.weights != resident.model.weights) throw Error("the weights differ");
  fmt::print(stderr, "The weights have the same bits.\n");
}

/// The model's forward passes alone: replayed back to back, on a batch that is already on the
/// device. Returns the seconds for the test part, or for one window.
double forward_seconds(const Setup& setup, const TrainedModel& trained, const Dataset& dataset,
                       bool one_window) {
  const ModelSettings& settings = trained.settings;
  const int batch_size = one_window ? 1 : trained.run.batch_size;
  double seconds = 0;
  launch({.devices = setup.device}, [&](Context& ctx) {
    const Windows windows(ctx, dataset,
                          {.window = settings.size.window,
                           .horizon = settings.size.horizon,
                           .batch_size = batch_size,
                           .ahead = traits_of(settings).looks_ahead});
    const auto model = make_model(windows.placement(), settings, std::ssize(dataset.features));
    const Predictor predict = predictor_of(*model);
    Batches batches = windows.in_order(Part::test);
    const auto passes = static_cast<double>(one_window ? 1 : batches.size());
    const Batch batch = *batches.begin();
    constexpr int repeats = 8;
    const auto run = [&] {
      for (int i = 0; i < repeats; ++i) std::ignore = predict(batch);
      ctx.synchronize();
    };
    run();
    const double all = seconds_of(run) / repeats * passes;
    if (ctx.is_main()) seconds = all;
  });
  return seconds;
}

void time_wide_series(const Setup& setup) {
  Dataset dataset = through_file(setup, wave_series(setup.count > 0 ? setup.count : 8760,
                                                    setup.nodes > 0 ? setup.nodes : 8600, 1));
  Costs costs = measure(setup, dataset, setup.training(), false);
  if (setup.train_only) return print("wide", costs.figures);
  Readings& readings = dataset.sequences[0].readings;
  readings = {readings.steps(), readings.nodes(), 1, readings.read_all<float>()};
  costs.figures["evaluate_loaded_s"] =
      seconds_of([&] { std::ignore = evaluate(costs.model, dataset, setup.training().job); });
  costs.figures["forward_s"] = forward_seconds(setup, costs.model, dataset, false);
  print("wide", costs.figures);
}

void time_sequences(const Setup& setup) {
  const auto run = [&](int count) {
    Dataset dataset{.features = {"value"}, .independent = true};
    for (int i = 0; i < count; ++i) {
      dataset.sequences.push_back(waves(10, 6, 1, 2, std::uint64_t{16} * i));
      dataset.sequences.back().name = std::to_string(i);
    }
    dataset = through_file(setup, dataset);
    return measure(setup, dataset, setup.training(), false).figures;
  };
  const int count = setup.count > 0 ? setup.count : 100'000;
  run(200);
  const auto few = run(count / 10);
  print(fmt::format("{} sequences", count / 10), few);
  const auto many = run(count);
  print(fmt::format("{} sequences", count), many);
  print_ratios(many, few);
}

void time_pushes(const Setup& setup) {
  const int nodes = setup.nodes > 0 ? setup.nodes : 10'000;
  const int pushes = setup.count > 0 ? setup.count : 200;
  const Dataset dataset = wave_series(64, nodes, 1);
  TrainOptions options = setup.training();
  options.model.size = {12, 12};
  const TrainedModel model = train(dataset, options).model;
  const std::vector<double> all = dataset.sequences[0].readings.read_all<double>();
  const auto milliseconds = [&](const std::function<double(int step)>& seconds_at) {
    std::vector<double> times(12 + pushes);
    for (int step = 0; step < 12 + pushes; ++step) times[step] = 1000 * seconds_at(step);
    std::sort(times.begin() + 12, times.end());
    return times[12 + pushes / 2];
  };
  const auto in_stream = [&](bool new_edges) {
    Forecaster stream(model, {setup.device});
    return milliseconds([&](int step) {
      const auto first = all.begin() + std::int64_t{step % 48} * nodes;
      const std::vector<double> readings(first, first + nodes);
      std::optional<Snapshot> graph;
      if (new_edges) graph.emplace(nodes, nearby_edges(nodes, 8, 2 + step));
      return seconds_of([&] {
        stream.push(step * dataset.cadence.step, readings, graph);
        if (stream.ready()) std::ignore = stream.forecast();
      });
    });
  };
  const double fixed = in_stream(false);
  const double changing = in_stream(true);
  const double snapshot = milliseconds([&](int step) {
    const std::vector<Edge> edges = nearby_edges(nodes, 8, step);
    return seconds_of([&] { std::ignore = Snapshot(nodes, edges); });
  });
  print("push and forecast", {{"fixed_edges_ms", fixed},
                              {"forward_ms", 1000 * forward_seconds(setup, model, dataset, true)},
                              {"new_edges_ms", changing},
                              {"making_a_snapshot_ms", snapshot},
                              {"ratio", changing / fixed},
                              {"ratio_with_snapshot", (changing + snapshot) / fixed}});
}

}  // namespace
}  // namespace halograph::bench

int main(int count, char** words) {
  using namespace halograph;
  const std::map<std::string, void (*)(const bench::Setup&)> modes = {
      {"churn", bench::time_churn},
      {"long", bench::time_long_series},
      {"wide", bench::time_wide_series},
      {"sequences", bench::time_sequences},
      {"pushes", bench::time_pushes}};
  bench::Setup setup;
  int status = 0;
  try {
    CLI::App app("Times forecasting on data of several shapes.", "halograph-bench-series");
    std::string mode;
    app.add_option("mode", mode)->required()->check(CLI::IsMember(modes));
    app.add_flag("--train-only", setup.train_only, "Leaves out evaluate and forecast");
    app.add_option("--device", setup.device);
    app.add_option("--model", setup.model)->capture_default_str();
    app.add_option("--hidden", setup.hidden)->check(CLI::PositiveNumber);
    app.add_option("--batch", setup.batch)->check(CLI::PositiveNumber);
    app.add_option("--nodes", setup.nodes, "For long, wide and pushes")->check(CLI::PositiveNumber);
    app.add_option("--count", setup.count, "The days, steps, sequences or pushes")
        ->check(CLI::PositiveNumber);
    app.add_option("--features", setup.features, "For long")->check(CLI::PositiveNumber);
    app.add_option("--memory-limit", setup.limit, "For long, whose series is ten times this")
        ->transform(CLI::AsSizeValue(false));
    try {
      app.parse(count, words);
    } catch (const CLI::ParseError& request) {
      return app.exit(request) == 0 ? 0 : 1;
    }
    std::string folder = std::filesystem::temp_directory_path() / "halograph-bench-XXXXXX";
    if (mkdtemp(folder.data()) == nullptr) throw Error("cannot make the folder " + folder);
    setup.folder = folder;
    modes.at(mode)(setup);
  } catch (const std::exception& failure) {
    std::cerr << "halograph-bench-series: " << failure.what() << '\n';
    status = 1;
  }
  std::error_code ignored;
  if (!setup.folder.empty()) std::filesystem::remove_all(setup.folder, ignored);
  return status;
}
