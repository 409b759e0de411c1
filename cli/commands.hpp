#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <halograph/datasets/fetch.hpp>
#include <halograph/tasks/forecast/backtest.hpp>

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
};

/// Parses the words after the program's name, and runs the command. Throws if it fails.
void run(std::vector<std::string> words);

/// The name that help and errors give the program.
void set_program_name(std::string name);
/// A library's sentence on standard error, with the options that it names spelt as flags.
void note_with_flags(const std::string& sentence);
/// The same after the program's name.
void note_failure(const std::string& cause);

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
