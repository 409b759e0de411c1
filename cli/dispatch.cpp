#include <halograph/version.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <halograph/parallel/agreement.hpp>
#include <halograph/parallel/exit.hpp>

#include "arguments.hpp"
#include "signals.hpp"
#include "terminal.hpp"

namespace halograph::cli {
namespace {

std::string program_name = "halograph";

void declare_demo(CLI::App& command, Arguments& arguments) {
  command.add_option("-o,--output", arguments.output, "Its folder; halograph-demo by default");
}

void declare_doctor(CLI::App& command, Arguments& arguments) {
  CLI::Option* train = command.add_flag("--train", arguments.try_grids,
                                        "Also train a small job on each grid, against one rank");
  command
      .add_option("--devices", arguments.job.launch.devices,
                  "auto (the GPUs, else the CPU), or one entry a rank: cuda:0,cuda:1")
      ->needs(train);
  // An owner should not wait ten minutes to learn that a link is dead.
  command.preparse_callback(
      [&arguments](std::size_t) { arguments.job.launch.stall_deadline = std::chrono::minutes(1); });
}

struct Command {
  const char* name;
  void (*declare)(CLI::App&, Arguments&);
  void (*run)(const Arguments&);
  bool on_every_process;
  const char* summary;
  const char* examples;  ///< One on each line.
};

constexpr std::array<Command, 11> commands = {{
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
    {"train", declare_train, run_train, true, "Train a model to forecast, or to fill gaps",
     "data.h5 --devices cuda:0,cuda:1 -o model.h5\n"
     "data.h5 --split 2024-03-01,2024-04-01 --loss poisson --known holiday -o model.h5\n"
     "data.h5 --from last-week.h5 --refit -o model.h5\n"
     "data.h5 --task impute -o imputer.h5"},
    {"evaluate", declare_evaluate, run_evaluate, true, "Score a model beside the baselines",
     "model.h5 data.h5 --report report.html"},
    {"backtest", declare_backtest, run_backtest, true,
     "Train and score again and again, along the data",
     "data.h5 --folds 4 --predictions predictions.csv"},
    {"forecast", declare_forecast, run_forecast, true, "Forecast past the end of the data",
     "model.h5 latest.csv -o forecast.csv"},
    {"impute", declare_impute, run_impute, true, "Fill the gaps in the data",
     "imputer.h5 speeds.csv -o filled.csv"},
    {"demo", declare_demo, run_demo, false, "Simulate traffic, train on it and forecast",
     "-o demo"},
    {"doctor", declare_doctor, run_doctor, true, "Check the GPUs and the paths between them",
     "--train"},
}};

std::string examples_of(const Command& command) {
  const std::string start = fmt::format("\n  {} {} ", program_name, command.name);
  std::string text = "Examples:" + start;
  for (const char letter : std::string_view(command.examples))
    text += letter == '\n' ? start : std::string(1, letter);
  return text;
}

/// The parser itself would take a mistyped flag's value for something else, and complain of that.
void check_flags(const CLI::App& command, const std::vector<std::string>& words) {
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    if (word == "--") return;
    // Its second value is itself a run of flags.
    if (word == "--read-as") i += 2;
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

/// Of any command: an error in `evaluate` may advise training with other options.
bool is_flag(const std::string& flag) {
  Arguments unused;
  return std::ranges::any_of(commands, [&](const Command& command) {
    CLI::App declared;
    try {
      command.declare(declared, unused);
    } catch (const Error&) {
      // A model's option clashes with a flag, which `run` reports. The flags before it still count.
    }
    return declared.get_option_no_throw(flag) != nullptr;
  });
}

void declare(const std::string& name, CLI::App& declared, Arguments& arguments) {
  const auto* command = std::ranges::find(commands, name, &Command::name);
  if (command == commands.end()) throw Error(fmt::format("there is no command '{}'", name));
  command->declare(declared, arguments);
  read_integers_as_decimal(declared);
}

std::vector<std::string> flags_given(const CLI::App& parsed) {
  std::vector<std::string> flags;
  for (const CLI::Option* option : parsed.parse_order()) {
    if (option->nonpositional()) flags.push_back(option->get_name());
  }
  return flags;
}

}  // namespace

std::vector<Flag> flags_of(const std::string& command) {
  Arguments unused;
  CLI::App declared;
  declared.set_help_flag();
  declare(command, declared, unused);
  std::vector<Flag> flags;
  for (const CLI::Option* option : declared.get_options()) {
    if (!option->nonpositional()) continue;
    // Such as `TEXT:{mae,mse}`.
    const std::string type = option->get_items_expected_max() > 0 ? option->get_type_name() : "";
    const std::size_t open = type.find('{');
    flags.push_back({option->get_name(),
                     type.substr(0, type.find(':')),
                     {},
                     option->get_items_expected_max() > 1,
                     option->get_delimiter() == ',',
                     option->get_description()});
    if (open != std::string::npos)
      flags.back().choices =
          CLI::detail::split(type.substr(open + 1, type.find('}') - open - 1), ',');
  }
  return flags;
}

Arguments parse_flags(const std::string& command, std::vector<std::string> words) {
  Arguments arguments;
  CLI::App declared;
  declared.set_help_flag();
  declare(command, declared, arguments);
  for (CLI::Option* option : declared.get_options()) {
    if (!option->nonpositional() || option->check_name("--output")) option->required(false);
  }
  try {
    std::reverse(words.begin(), words.end());
    declared.parse(words);
  } catch (const CLI::ParseError& fault) {
    throw Error(fault.what());
  }
  arguments.given = flags_given(declared);
  return arguments;
}

void set_program_name(std::string name) { program_name = std::move(name); }

void note_with_flags(const std::string& sentence) {
  note(respell_options(sentence, [](const std::string& option) {
    return is_flag(flag_of(option)) ? flag_of(option) : "";
  }));
}

void note_failure(const std::string& cause) { note_with_flags(program_name + ": " + cause); }

void run(std::vector<std::string> words) {
  CLI::App app("Forecasting on graphs, on one device or many.", program_name);
  app.set_version_flag("--version", "halograph " HALOGRAPH_VERSION);
  app.require_subcommand(1);
  app.footer(
      fmt::format("Example:\n"
                  "  {0} prepare --signals speeds.csv --coordinates sensors.csv -o data.h5\n"
                  "  {0} train data.h5 -o model.h5\n"
                  "  {0} train data.h5 -o model.h5 --resume\n"
                  "  {0} forecast model.h5 speeds.csv -o forecast.csv",
                  program_name));
  Arguments arguments;
  std::vector<std::string> names;
  for (const Command& command : commands) {
    CLI::App& declared = *app.add_subcommand(command.name, command.summary);
    declared.footer(examples_of(command));
    declare(command.name, declared, arguments);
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
    throw Error(fmt::format("{}. See `{} {}--help`", fault.what(), program_name, help));
  }
  arguments.job.tell = note_with_flags;
  arguments.job.launch.on_stuck = [](const std::string& cause) {
    note_failure(cause);
    std::_Exit(1);
  };
  for (const Command& command : commands) {
    if (!app.got_subcommand(command.name)) continue;
    arguments.given = flags_given(*app.get_subcommand(command.name));
    // Only `train` has a checkpoint to keep. A signal ends the others at once.
    StopRequest stop;
    if (command.run == run_train) arguments.stop = [&stop] { return stop.came(); };
    // Counting the processes refuses srun's separate tasks, which would all write one output.
    if (command.run != run_inspect && command.run != run_doctor)
      std::ignore = process_count(arguments.job.launch.stall_deadline);
    if (!command.on_every_process) wait_at_exit_without_deadline();
    if (command.on_every_process || is_main_process()) command.run(arguments);
  }
}

}  // namespace halograph::cli
