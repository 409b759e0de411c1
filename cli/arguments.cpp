#include "arguments.hpp"

#include <halograph/version.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace halograph::cli {
namespace {

void add_signals(CLI::App& command, Sources& sources) {
  TableLayout& layout = sources.layout;
  command.option_defaults()->group("Signals");
  command.add_option("--signals", sources.signals,
                     "A wide or long table, .npy, .npz, pandas HDF5 or LibCity .dyna");
  command.add_option("--time-column", layout.time_column, "Found from the table if not given");
  command.add_option("--node-column", layout.node_column,
                     "Marks a long table: a row a node and time");
  command.add_option("--value-columns", layout.value_columns, "The columns to read, such as A,B")
      ->delimiter(',');
  command.add_option("--ignore-columns", layout.ignored_columns, "The columns to leave out")
      ->delimiter(',');
  command.add_option("--sequence-column", layout.sequence_column, "Marks independent sequences");
  const auto add_missing = [&layout](const std::vector<std::string>& words) {
    for (const std::string& word : words) {
      double number = 0;
      if (CLI::detail::lexical_cast(word, number)) {
        layout.missing_values.push_back(number);
      } else {
        layout.missing_words.push_back(word);
      }
    }
  };
  command.add_option_function<std::vector<std::string>>("--missing-value", add_missing,
                                                        "A number or a word that means no reading");
  command.add_option("--step", layout.step, "Floors times to a grid, such as 5min, 1h, 1d or 1mo");
  add_choice<Combine>(command, "--combine", layout.combine,
                      {{"mean", Combine::mean},
                       {"sum", Combine::sum},
                       {"min", Combine::min},
                       {"max", Combine::max},
                       {"last", Combine::last}},
                      "For several readings in one step; mean by default");
}

void add_graph(CLI::App& command, Sources& sources) {
  command.option_defaults()->group("Graph");
  command.add_option("--edges", sources.edges,
                     "source, target and optionally weight, time, sequence, type");
  command.add_option("--adjacency", sources.adjacency,
                     "A matrix with a row for each source: text, .npy or Matrix Market");
  command.add_option("--distances", sources.distances, "A list or a matrix of distances");
  command.add_option(
      "--coordinates", sources.coordinates,
      "id, latitude, longitude or id, x, y. Beside another graph, for the report's map");
  command
      .add_option("--correlation", sources.correlation,
                  "With no graph: links each node to that many others that move like it")
      ->check(positive);
  command.add_option("--events", sources.events, "source, target, time and optionally weight");
  command.add_option("--pgt", sources.pgt, "A JSON dataset of PyTorch Geometric Temporal");
  command
      .add_option("--neighbours", sources.neighbours,
                  "Of each node, by its coordinates; 8 by default")
      ->check(positive);
  command
      .add_option("--radius", sources.radius,
                  "Links nodes within that many kilometres, or units of x and y")
      ->check(above_zero);
  add_choice<Axes>(command, "--axes", sources.axes,
                   {{"lat-lon", Axes::latitude_longitude},
                    {"lon-lat", Axes::longitude_latitude},
                    {"x-y", Axes::planar}},
                   "What the coordinates are");
  command.add_option("--sigma", sources.sigma, "A distance d weighs exp(-(d/sigma)^2)")
      ->check(above_zero);
  command.add_option("--cutoff", sources.cutoff, "Drops distances that weigh less")
      ->capture_default_str();
  command.add_option("--weight-column", sources.weight_column,
                     "The edges' column of weights or distances");
  command.add_flag("--affinities", sources.affinities,
                   "The values are weights, though they look like distances");
  command.add_flag("--unweighted", sources.unweighted, "Give every edge weight 1");
  command.add_flag("--drop-unknown-nodes", sources.drop_unknown_nodes,
                   "Drop the graph's nodes that the signals lack");
}

void declare_prepare(CLI::App& command, Arguments& arguments) {
  add_output(command, arguments, "The dataset file to write");
  add_signals(command, arguments.sources);
  add_graph(command, arguments.sources);
  command.option_defaults()->group("Where a file is ambiguous");
  add_dialect(command, arguments.sources.layout);
}

void declare_fetch(CLI::App& command, Arguments& arguments) {
  std::string sets;
  for (const PublicSet& set : public_sets())
    sets += fmt::format("{}{}: {}", sets.empty() ? "" : "\n", set.name, set.summary);
  command.add_option("name", arguments.public_set, sets);
  command.add_option("-o,--output", arguments.output, "Also prepare it, as this dataset file");
  command.add_option("--cache", arguments.fetching.cache,
                     "Where it is kept; ~/.cache/halograph by default");
  command.add_option("--mirror", arguments.fetching.mirror,
                     "Another place that has COMMIT/dataset/NAME.json");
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
  const char* examples;  ///< One on each line.
};

constexpr std::array<Command, 9> commands = {{
    {"prepare", declare_prepare, run_prepare, false, "Make a dataset from tables and a graph",
     "--signals speeds.csv --edges roads.csv --missing-value 0 -o data.h5\n"
     "--signals weather.csv --node-column station --coordinates stations.csv -o data.h5\n"
     "--signals sales.csv --step 1d --combine sum --correlation 8 -o data.h5\n"
     "--signals PEMS04.npz --start 2018-01-01 --step 5min --distances PEMS04.csv -o data.h5\n"
     "--events messages.txt --step 1d -o data.h5"},
    {"fetch", declare_fetch, run_fetch, false, "Download a public dataset",
     "chickenpox -o data.h5"},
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

std::string examples_of(const Command& command) {
  const std::string start = fmt::format("\n  halograph {} ", command.name);
  std::string text = "Examples:" + start;
  for (const char letter : std::string_view(command.examples))
    text += letter == '\n' ? start : std::string(1, letter);
  return text;
}

/// The parser itself would take a mistyped flag's value for something else, and complain of that.
void check_flags(const CLI::App& command, const std::vector<std::string>& words) {
  for (const std::string& word : words) {
    if (word == "--") return;
    const std::string flag = word.substr(0, word.find('='));
    if (!flag.starts_with("--") || command.get_option_no_throw(flag) != nullptr) continue;
    std::vector<std::string> flags;
    for (const CLI::Option* option : command.get_options()) {
      if (option->nonpositional()) flags.push_back(option->get_name());
    }
    throw Error(fmt::format("{} has no flag {}: its flags are {}", command.get_name(), flag,
                            fmt::join(flags, ", ")));
  }
}

/// The parser itself would read 010 as octal.
void read_integers_as_decimal(CLI::App& command) {
  const auto strip = [](std::string word) {
    while (word.size() > 1 && word[0] == '0' &&
           std::isdigit(static_cast<unsigned char>(word[1])) != 0)
      word.erase(0, 1);
    return word;
  };
  for (CLI::Option* option : command.get_options()) {
    if (option->get_type_name().find("INT") != std::string::npos) option->transform(strip);
  }
}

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
  command.add_option("--start", layout.start,
                     "The time of the first row, where the rows have none");
}

void run(std::vector<std::string> words) {
  CLI::App app("Forecasting on graphs, on one device or many.", "halograph");
  app.set_version_flag("--version", "halograph " HALOGRAPH_VERSION);
  app.require_subcommand(1);
  app.footer(
      "Example:\n"
      "  halograph prepare --signals speeds.csv --coordinates sensors.csv -o data.h5\n"
      "  halograph train data.h5 -o model.h5\n"
      "  halograph train data.h5 -o model.h5 --resume\n"
      "  halograph forecast model.h5 speeds.csv -o forecast.csv");
  Arguments arguments;
  std::vector<std::string> names;
  for (const Command& command : commands) {
    CLI::App& declared = *app.add_subcommand(command.name, command.summary);
    declared.footer(examples_of(command));
    command.declare(declared, arguments);
    read_integers_as_decimal(declared);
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
  if (!help.empty()) check_flags(*app.get_subcommand(words[0]), words);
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
