#pragma once

#include <filesystem>
#include <string>
#include <variant>
#include <vector>

#include <halograph/datasets/fetch.hpp>
#include <halograph/tasks/forecast/backtest.hpp>
#include <halograph/tasks/impute/impute.hpp>

#include "terminal.hpp"

/// Each command calls the library, and prints. Results go to standard output, and progress to
/// standard error.
namespace halograph::cli {

struct Arguments {
  std::filesystem::path data;
  std::filesystem::path model;
  std::filesystem::path output;
  std::filesystem::path report;
  bool json = false;
  bool try_grids = false;
  Sources sources;
  std::string public_set;
  FetchOptions fetching;
  TrainOptions training;
  JobOptions job;
  std::vector<int> steps;
  std::vector<std::string> split;
  std::string origin;
  std::filesystem::path predictions;
  int folds = BacktestOptions().folds;
  std::string task = forecast_task;
  std::filesystem::path truth;
  std::vector<std::string> given;  ///< The flags that were, by their long names.

  // No flag sets these. They differ between the program and the Python package.

  Display display = standard_error();
  std::function<bool()> stop;
  TakePrediction take;
  /// Datasets in memory, by the names that `data` and `truth` give them.
  std::map<std::filesystem::path, Dataset> held;
};

/// One of a command's flags.
struct Flag {
  std::string name;  ///< Such as `--learning-rate`.
  std::string type;  ///< `INT`, `UINT`, `FLOAT`, `TEXT`, `FILE` and the like. Empty for a switch.
  std::vector<std::string> choices;
  bool list = false;
  bool commas = false;  ///< Whether a list is one word with commas, or else the flag again.
  std::string help;
};

[[nodiscard]] std::vector<Flag> flags_of(const std::string& command);
/// Parses a command's flags alone. Its other arguments, and its output, may be left out.
[[nodiscard]] Arguments parse_flags(const std::string& command, std::vector<std::string> words);

/// Parses the words after the program's name, and runs the command. Throws if it fails.
void run(std::vector<std::string> words);

/// The name that help and errors give the program.
void set_program_name(std::string name);
/// A library's sentence on standard error, with the options that it names spelt as flags.
void note_with_flags(const std::string& sentence);
/// The same after the program's name.
void note_failure(const std::string& cause);

// The commands' work. Each writes the files that are named, and returns what is left to print.

struct Prepared {
  Dataset dataset;
  DatasetSummary summary;
};
struct Scored {
  TrainedModel model;
  Dataset dataset;
  Evaluation evaluation;
};
struct Imputed {
  Dataset given;
  Dataset whole;
};

[[nodiscard]] Prepared do_prepare(const Arguments& arguments);
/// Returns the arguments with which to prepare the set.
[[nodiscard]] Arguments do_fetch(const Arguments& arguments);
[[nodiscard]] std::variant<Training, ImputerTraining> do_train(const Arguments& arguments);
[[nodiscard]] std::variant<Scored, std::vector<GapScores>> do_evaluate(const Arguments& arguments);
[[nodiscard]] Scored do_backtest(const Arguments& arguments);
[[nodiscard]] Dataset do_forecast(const Arguments& arguments);
[[nodiscard]] Imputed do_impute(const Arguments& arguments);

void run_prepare(const Arguments& arguments);
void run_fetch(const Arguments& arguments);
void run_inspect(const Arguments& arguments);
void run_partition(const Arguments& arguments);
void run_train(const Arguments& arguments);
void run_evaluate(const Arguments& arguments);
void run_backtest(const Arguments& arguments);
void run_forecast(const Arguments& arguments);
void run_impute(const Arguments& arguments);
void run_demo(const Arguments& arguments);
void run_doctor(const Arguments& arguments);

}  // namespace halograph::cli
