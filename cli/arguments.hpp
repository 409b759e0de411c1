#pragma once

#include <CLI/CLI.hpp>

#include "commands.hpp"

/// Help says which flags take a file, and Python lets a frame stand in for those.
template <>
constexpr const char* CLI::detail::type_name<std::filesystem::path>() {
  return "FILE";
}

/// Declares flags, each bound to its place in `Arguments`.
namespace halograph::cli {

inline const CLI::Validator positive = CLI::Range(1, 1'000'000'000).description("");

/// Takes a finite number from `least` up.
[[nodiscard]] inline CLI::Validator finite_from(double least, const std::string& rule) {
  const auto check = [least, rule](const std::string& word) {
    double number = 0;
    const bool good =
        CLI::detail::lexical_cast(word, number) && number >= least && std::isfinite(number);
    return good ? "" : word + " is not " + rule;
  };
  return {check, ""};
}
inline const CLI::Validator above_zero = finite_from(1e-300, "a number above 0");
inline const CLI::Validator from_zero = finite_from(0, "a number of 0 or more");

/// An option that takes one of a few words.
template <class Target, class Value = Target>
void add_choice(CLI::App& command, const std::string& flag, Target& target,
                const std::map<std::string, Value>& choices, const std::string& help) {
  const auto set = [&target, choices](const std::string& word) { target = choices.at(word); };
  command.add_option_function<std::string>(flag, set, help)->check(CLI::IsMember(choices));
}

/// A list of names. One with commas stands in double quotes, as in a table.
CLI::Option* add_columns(CLI::App& command, const std::string& flag,
                         std::vector<std::string>& names, const std::string& help);
void add_by(CLI::App& command, JobOptions& job);
void add_output(CLI::App& command, Arguments& arguments, const std::string& help);
void add_json(CLI::App& command, Arguments& arguments);
/// The flags that settle how a table's text, numbers and times are written.
void add_dialect(CLI::App& command, TableLayout& layout);

/// `--learning-rate` for `learning_rate`.
[[nodiscard]] std::string flag_of(std::string option);
/// A flag for each option of any registered model. Add these last, so that a clash is found.
void add_model_options(CLI::App& command, Arguments& arguments);

void declare_prepare(CLI::App& command, Arguments& arguments);
void declare_fetch(CLI::App& command, Arguments& arguments);
void declare_inspect(CLI::App& command, Arguments& arguments);
void declare_partition(CLI::App& command, Arguments& arguments);
void declare_train(CLI::App& command, Arguments& arguments);
void declare_evaluate(CLI::App& command, Arguments& arguments);
void declare_backtest(CLI::App& command, Arguments& arguments);
void declare_forecast(CLI::App& command, Arguments& arguments);
void declare_impute(CLI::App& command, Arguments& arguments);

}  // namespace halograph::cli
