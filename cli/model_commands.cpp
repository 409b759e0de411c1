#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include <halograph/datasets/csv_writer.hpp>
#include <halograph/datasets/dataset_file.hpp>
#include <halograph/datasets/outputs.hpp>
#include <halograph/datasets/single_values.hpp>
#include <halograph/tasks/forecast/open_model.hpp>
#include <halograph/tasks/forecast/report.hpp>
#include <halograph/train/model_file.hpp>

#include "commands.hpp"
#include "output.hpp"
#include "progress.hpp"
#include "terminal.hpp"

namespace halograph::cli {
namespace {

/// A table is read as the training one was, except where a flag says otherwise.
template <class Trained>
Dataset load_data(const Trained& model, const Arguments& arguments,
                  const std::filesystem::path& other = {}) {
  Notes notes;
  const std::filesystem::path& path = other.empty() ? arguments.data : other;
  const Sources& sources = arguments.sources;
  if (arguments.held.contains(path)) {
    if (sources.layout == TableLayout() && sources.covariates.empty())
      return arguments.held.at(path);
    throw Error(
        "the data is a dataset, so options for reading a table, such as `start`, `step` or "
        "`covariates`, do not apply: give them to prepare");
  }
  Dataset dataset;
  if constexpr (std::is_same_v<Trained, TrainedModel>) {
    dataset = load_data_for(model, path, notes, sources.layout, sources.covariates);
  } else {
    if (!sources.covariates.empty()) throw Error("--covariates is given, but the model reads none");
    dataset = load_data_for(model, path, notes, sources.layout);
  }
  if (is_main_process()) {
    for (const std::string& note : notes) arguments.job.tell(note);
  }
  return dataset;
}

std::string name_of(const std::filesystem::path& output) {
  return output == "-" ? "to standard output" : output.string();
}

/// Steps without a forecast have no rows.
std::string describe_forecast(const Dataset& future) {
  if (future.independent) return fmt::format("{} sequence(s).", future.sequences.size());
  const Sequence& series = future.sequences[0];
  const std::vector<float> values = series.readings.read_all();
  const std::int64_t cells = series.nodes() * series.readings.features();
  std::vector<std::int64_t> steps;
  for (std::int64_t step = 0; step < series.steps(); ++step) {
    if (!std::ranges::all_of(std::span(values).subspan(step * cells, cells),
                             [](float value) { return std::isnan(value); }))
      steps.push_back(step);
  }
  if (steps.empty()) return "no rows.";
  return fmt::format("{} step(s) from {} for {} node(s).", steps.size(),
                     future.cadence.format(future.cadence.advance(series.start, steps[0])),
                     series.nodes());
}

/// Only the main process writes, so only that one claims.
OutputClaim claim_result(const std::filesystem::path& path, OutputKind kind,
                         const Arguments& arguments) {
  if (!is_main_process() || path.empty()) return {};
  OutputClaim claim(path, kind, {arguments.model, arguments.data, arguments.sources.covariates});
  if (is_standard_output(path)) {
    if (arguments.json)
      throw Error("--json needs standard output, so give the other output a file");
    give_up_standard_output();
  }
  return claim;
}

/// Holds the report and the table of predictions, whichever are asked for.
std::array<OutputClaim, 2> claim_results(const Arguments& arguments) {
  if (!arguments.report.empty() && !arguments.predictions.empty() &&
      is_standard_output(arguments.report) && is_standard_output(arguments.predictions))
    throw Error("--report and --predictions cannot both go to standard output");
  return {claim_result(arguments.report, OutputKind::page, arguments),
          claim_result(arguments.predictions, OutputKind::table, arguments)};
}

Detail detail_for(const Arguments& arguments) {
  return arguments.report.empty() ? Detail::totals : Detail::by_node;
}

Scored with_any_report(Scored scored, const Arguments& arguments) {
  if (!is_main_process() || arguments.report.empty()) return scored;
  const bool in_file = std::filesystem::exists(arguments.data);
  write_report(
      {scored.model, scored.dataset, scored.evaluation, in_file ? arguments.data.filename() : ""},
      arguments.report);
  return scored;
}

using cli::print;
void print(const Scored& scored, bool json) { print(scored.evaluation, json); }

template <class... Results>
void show_results(const std::variant<Results...>& results, const Arguments& arguments) {
  if (!is_main_process()) return;
  for (const std::filesystem::path& path : {arguments.predictions, arguments.report}) {
    if (!path.empty()) arguments.job.tell(fmt::format("Wrote {}.", name_of(path)));
  }
  std::visit([&](const auto& result) { print(result, arguments.json); }, results);
}

TrainOptions training_options(const Arguments& arguments) {
  TrainOptions options = arguments.training;
  options.job = arguments.job;
  options.progress = ProgressPrinter(arguments.display);
  options.stop = arguments.stop;
  if (arguments.model.empty()) return options;
  options.from = std::make_shared<TrainedModel>(open_model(arguments.model));
  // The library cannot tell a default that was asked for from one that was left alone.
  const ModelSettings& theirs = options.from->settings;
  for (const auto& [option, same] : {std::pair("model", options.model.name == theirs.name),
                                     {"loss", options.model.loss == theirs.loss}}) {
    if (!same && std::ranges::count(arguments.given, std::string("--") + option) > 0)
      throw OptionError(option, "differs from that of the model in `from`: leave it out");
  }
  return options;
}

Dataset load_with_split(const Arguments& arguments) {
  Dataset dataset = arguments.held.contains(arguments.data) ? arguments.held.at(arguments.data)
                                                            : load_dataset(arguments.data);
  if (arguments.split.empty()) return dataset;
  if (arguments.split.size() != 2)
    throw Error("--split takes two shares or two times, such as 0.6,0.2 or 2024-03-01,2024-04-01");
  dataset.split = read_split(dataset.cadence, on_the_clock_of(dataset, arguments.split[0]),
                             on_the_clock_of(dataset, arguments.split[1]));
  return dataset;
}

template <class Work>
auto within_memory(const Work& work) try {
  return work();
} catch (const std::bad_alloc&) {
  throw Error("this machine has run out of memory: lower --hidden, --window or --batch-size");
}

/// Throws if a flag was given that means nothing to an imputer.
void require_imputer_flags(const Arguments& arguments) {
  constexpr std::array flags = {
      "--output",        "--task",      "--resume",        "--checkpoint-every",
      "--window",        "--hidden",    "--hops",          "--layers",
      "--split",         "--epochs",    "--learning-rate", "--seed",
      "--json",          "--devices",   "--shards",        "--by",
      "--batch-size",    "--precision", "--memory-limit",  "--threads",
      "--stall-deadline"};
  for (const std::string& flag : arguments.given) {
    if (flag == "--model" && arguments.training.model.name == ModelSettings().name) continue;
    if (std::ranges::find(flags, flag) == flags.end())
      throw Error(fmt::format("{} is for forecasting, not for --task impute", flag));
  }
}

ImputerTraining train_to_impute(const Arguments& arguments) {
  require_imputer_flags(arguments);
  const TrainOptions& given = arguments.training;
  ImputerOptions options{
      .trainer = {given.epochs, given.learning_rate, arguments.output, given.resume,
                  given.checkpoint_every, ProgressPrinter(arguments.display), arguments.stop},
      .job = arguments.job};
  if (given.model.size.window > 0) options.model.window = given.model.size.window;
  if (given.model.hidden != ModelSettings::unset) options.model.hidden = given.model.hidden;
  if (given.model.hops != ModelSettings::unset) options.model.hops = given.model.hops;
  if (given.model.layers != ModelSettings::unset) options.model.layers = given.model.layers;
  const Dataset dataset = load_with_split(arguments);
  return within_memory([&] { return train_imputer(dataset, options); });
}

std::vector<GapScores> evaluate_imputer(const Arguments& arguments) {
  if (!arguments.report.empty() || !arguments.predictions.empty())
    throw Error("--report and --predictions are for forecasting models, but this one imputes");
  const Imputer model = load_imputer(arguments.model);
  const Dataset dataset = load_data(model, arguments);
  if (arguments.truth.empty()) return evaluate(model, dataset, arguments.job);
  const Dataset truth = load_data(model, arguments, arguments.truth);
  return {evaluate_against(model, dataset, truth, arguments.job)};
}

}  // namespace

std::variant<Training, ImputerTraining> do_train(const Arguments& arguments) {
  // `train` claims the output itself.
  if (is_main_process()) check_output(arguments.output, OutputKind::hdf5, {arguments.data});
  if (is_main_process()) Hdf5File::require_replaceable(arguments.output, model_format);
  if (arguments.task == impute_task) return train_to_impute(arguments);
  TrainOptions options = training_options(arguments);
  options.output = arguments.output;
  options.result_in_all_processes = false;
  const Dataset dataset = load_with_split(arguments);
  return within_memory([&] { return train(dataset, options); });
}

std::variant<Scored, std::vector<GapScores>> do_evaluate(const Arguments& arguments) {
  const auto claims = claim_results(arguments);
  if (open_trained_weights(Hdf5File::open(arguments.model, model_format)).task == impute_task)
    return evaluate_imputer(arguments);
  for (const std::string& flag : arguments.given) {
    if (flag == "--truth" || flag == "--seed")
      throw Error(flag + " is for a model from train --task impute");
  }
  TrainedModel model = open_model(arguments.model);
  Dataset dataset = load_data(model, arguments);
  Evaluation evaluation = evaluate(model, dataset, arguments.job, detail_for(arguments),
                                   {arguments.predictions, arguments.take, arguments.stop});
  return with_any_report({std::move(model), std::move(dataset), std::move(evaluation)}, arguments);
}

Scored do_backtest(const Arguments& arguments) {
  const auto claims = claim_results(arguments);
  const Dataset dataset = load_with_split(arguments);
  const BacktestOptions options{training_options(arguments),
                                arguments.folds,
                                detail_for(arguments),
                                {arguments.predictions, arguments.take, arguments.stop}};
  Backtest result = within_memory([&] { return backtest(dataset, options); });
  return with_any_report({std::move(result.last), dataset, std::move(result.evaluation)},
                         arguments);
}

Dataset do_forecast(const Arguments& arguments) {
  const OutputClaim claim = claim_result(arguments.output, OutputKind::table, arguments);
  const TrainedModel model = open_model(arguments.model);
  std::optional<std::int64_t> origin;
  if (!arguments.origin.empty())
    origin = read_time(model.data.cadence, on_the_clock_of(model.data, arguments.origin));
  Dataset future =
      forecast(model, load_data(model, arguments), arguments.steps, arguments.job, origin);
  if (is_main_process() && !arguments.output.empty()) write_long_table(future, arguments.output);
  return future;
}

Imputed do_impute(const Arguments& arguments) {
  const OutputClaim claim = claim_result(arguments.output, OutputKind::table, arguments);
  const Imputer model = load_imputer(arguments.model);
  Dataset dataset = load_data(model, arguments);
  Dataset whole = impute(model, dataset, arguments.job);
  if (is_main_process() && !arguments.output.empty()) write_long_table(whole, arguments.output);
  return {std::move(dataset), std::move(whole)};
}

void run_train(const Arguments& arguments) { show_results(do_train(arguments), arguments); }

void run_evaluate(const Arguments& arguments) { show_results(do_evaluate(arguments), arguments); }

void run_backtest(const Arguments& arguments) {
  show_results(std::variant<Scored>(do_backtest(arguments)), arguments);
}

void run_forecast(const Arguments& arguments) {
  const Dataset future = do_forecast(arguments);
  if (is_main_process())
    say("Wrote {}: {}\n", name_of(arguments.output), describe_forecast(future));
}

void run_impute(const Arguments& arguments) {
  const auto [dataset, whole] = do_impute(arguments);
  if (!is_main_process()) return;
  const std::int64_t given = summarise(dataset).observed;
  say("Wrote {}: {} reading(s) as they were, and {} gap(s) filled.\n", name_of(arguments.output),
      given, summarise(whole).observed - given);
}

}  // namespace halograph::cli
