#include "arguments.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace halograph::cli {
namespace {

void declare_prepare(CLI::App& command, Arguments& arguments) {
  Sources& sources = arguments.sources;
  TableLayout& layout = sources.layout;
  add_output(command, arguments, "The dataset file to write");
  command.add_option("--signals", sources.signals, "A table of readings: a column a node, or long");
  command.add_option("--time-column", layout.time_column, "Found from the header if not given");
  command.add_option("--node-column", layout.node_column,
                     "Marks a long table: a row a node and time");
  command.add_option("--value-columns", layout.value_columns, "The columns to read, such as A,B")
      ->delimiter(',');
  command.add_option("--sequence-column", layout.sequence_column, "Marks independent sequences");
  command.add_option("--missing-value", layout.missing_values, "A number that means no reading");
  command.add_option("--step", layout.step, "Floors times to a grid, such as 5min, 1h or 1d");
  command.add_option("--edges", sources.edges,
                     "source, target and optionally weight, time, sequence");
  command.add_option("--adjacency", sources.adjacency, "A matrix with a row for each source");
  command.add_option("--events", sources.events, "source, target, time and optionally weight");
  command.add_option("--pgt", sources.pgt, "A JSON dataset of PyTorch Geometric Temporal");
  command.add_flag("--unweighted", sources.unweighted, "Give every edge weight 1");
  command.add_flag("--drop-unknown-nodes", sources.drop_unknown_nodes,
                   "Drop the graph's nodes that the signals lack");
  add_dialect(command, layout);
}

void declare_inspect(CLI::App& command, Arguments& arguments) {
  command.add_option("file", arguments.data, "A dataset or a model")->required();
  add_json(command, arguments);
}

void declare_partition(CLI::App& command, Arguments& arguments) {
  command.add_option("data", arguments.data, "A dataset")->required();
  command.add_option("--shards", arguments.job.launch.shards, "How many parts")
      ->required()
      ->check(positive);
  add_by(command, arguments.job);
  command.add_option("-o,--output", arguments.output, "Write the dataset with its partition here");
  add_json(command, arguments);
}

void declare_demo(CLI::App& command, Arguments& arguments) {
  command.add_option("-o,--output", arguments.output, "Its folder; halograph-demo by default");
}

void declare_doctor(CLI::App& /*command*/, Arguments& /*arguments*/) {}

struct Command {
  const char* name;
  void (*declare)(CLI::App&, Arguments&);
  void (*run)(const Arguments&);
  bool on_every_process;
  const char* summary;
  const char* example;
};

constexpr std::array<Command, 8> commands = {{
    {"prepare", declare_prepare, run_prepare, false, "Make a dataset from tables and a graph",
     "--signals speeds.csv --edges roads.csv --missing-value 0 -o data.h5"},
    {"inspect", declare_inspect, run_inspect, false, "Describe a dataset or a model", "data.h5"},
    {"partition", declare_partition, run_partition, false, "Split a dataset's graph into shards",
     "data.h5 --shards 4 -o sharded.h5"},
    {"train", declare_train, run_train, true, "Train a forecasting model",
     "data.h5 --devices cuda:0,cuda:1 -o model.h5"},
    {"evaluate", declare_evaluate, run_evaluate, true, "Score a model beside the baselines",
     "model.h5 data.h5 --report report.html"},
    {"forecast", declare_forecast, run_forecast, true, "Forecast past the end of the data",
     "model.h5 latest.csv -o forecast.csv"},
    {"demo", declare_demo, run_demo, false, "Simulate traffic, train on it and forecast",
     "-o demo"},
    {"doctor", declare_doctor, run_doctor, false, "Check the GPUs and the paths between them", ""},
}};

}  // namespace

void add_by(CLI::App& command, JobOptions& job) {
  add_choice<std::optional<PartitionBy>, PartitionBy>(
      command, "--by", job.by, {{"nodes", PartitionBy::nodes}, {"edges", PartitionBy::edges}},
      "Partition by nodes (the default), or by edges for a graph with hubs");
}

void add_output(CLI::App& command, Arguments& arguments, const std::string& help) {
  command.add_option("-o,--output", arguments.output, help)->required();
}

void add_json(CLI::App& command, Arguments& arguments) {
  command.add_flag("--json", arguments.json, "Print one JSON object");
}

void add_dialect(CLI::App& command, TableLayout& layout) {
  add_choice<DecimalMark>(command, "--decimal", layout.decimal,
                          {{"point", DecimalMark::point}, {"comma", DecimalMark::comma}},
                          "Where the file leaves it open");
  add_choice<DateOrder>(
      command, "--date-order", layout.date_order,
      {{"day-first", DateOrder::day_first}, {"month-first", DateOrder::month_first}},
      "For dates such as 01/02/2024");
  add_choice<Header>(command, "--header", layout.header,
                     {{"yes", Header::present}, {"no", Header::absent}},
                     "Whether the signals' first row names the columns");
  add_choice<TimeFormat>(command, "--time-format", layout.time_format,
                         {{"steps", TimeFormat::steps},
                          {"unix", TimeFormat::unix_time},
                          {"spreadsheet", TimeFormat::spreadsheet}},
                         "What times that are bare numbers count");
  command.add_option("--time-zone", layout.time_zone,
                     "Where the clocks were, such as Europe/Berlin");
  command.add_option("--encoding", layout.encoding,
                     "Of text that is not UTF-8, such as windows-1252 or utf-16");
}

void run(std::vector<std::string> words) {
  CLI::App app("Forecasting on graphs, on one device or many.", "halograph");
  app.set_version_flag("--version", "halograph " HALOGRAPH_VERSION);
  app.require_subcommand(1);
  Arguments arguments;
  std::vector<std::string> names;
  for (const Command& command : commands) {
    CLI::App& declared = *app.add_subcommand(command.name, command.summary);
    declared.footer(fmt::format("Example: halograph {} {}", command.name, command.example));
    command.declare(declared, arguments);
    names.emplace_back(command.name);
  }
  if (words.empty() ||
      (!words[0].starts_with('-') && !std::count(names.begin(), names.end(), words[0]))) {
    throw Error(
        fmt::format("{}: the commands are {}",
                    words.empty() ? "give a command" : "there is no command '" + words[0] + "'",
                    fmt::join(names, ", ")));
  }
  const std::string help = words[0].starts_with('-') ? "" : words[0] + " ";
  try {
    std::reverse(words.begin(), words.end());
    app.parse(words);
  } catch (const CLI::Success& request) {
    if (is_main_process()) app.exit(request);
    return;
  } catch (const CLI::ParseError& fault) {
    throw Error(fmt::format("{}. See `halograph {}--help`", fault.what(), help));
  }
  arguments.job.tell = [](const std::string& sentence) { fmt::print(stderr, "{}\n", sentence); };
  arguments.job.launch.on_stuck = [](const std::string& cause) {
    fmt::print(stderr, "halograph: {}\n", cause);
    std::_Exit(1);
  };
  for (const Command& command : commands) {
    if (app.got_subcommand(command.name) && (command.on_every_process || is_main_process())) {
      command.run(arguments);
    }
  }
}

}  // namespace halograph::cli
