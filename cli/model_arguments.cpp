#include <halograph/models/registry.hpp>

#include "arguments.hpp"

namespace halograph::cli {
namespace {

void add_job(CLI::App& command, JobOptions& job) {
  LaunchOptions& launch = job.launch;
  command.add_option(
      "--devices", launch.devices,
      "auto (as many GPUs as pay, else the CPU), or one entry a rank: cuda:0,cuda:1 or cpu,cpu");
  command
      .add_option("--shards", launch.shards,
                  "Ranks that split the graph; by default those of the fastest grid")
      ->check(positive);
  add_by(command, job);
  command.add_option("--batch-size", job.batch_size, "Windows in a batch, over all ranks")
      ->check(positive);
  add_choice<Precision>(
      command, "--precision", launch.precision,
      {{"fp32", Precision::fp32}, {"tf32", Precision::tf32}, {"bf16", Precision::bf16}},
      "On a GPU, which defaults to tf32. The CPU computes in fp32");
  const auto set_limit = [&launch](double bytes) {
    launch.memory_limit = static_cast<std::size_t>(bytes);
  };
  const std::map<std::string, double> units = {{"b", 1},       {"kb", 1e3},     {"mb", 1e6},
                                               {"gb", 1e9},    {"kib", 0x1p10}, {"mib", 0x1p20},
                                               {"gib", 0x1p30}};
  command
      .add_option_function<double>("--memory-limit", set_limit,
                                   "The most a rank may hold, such as 1.5GiB")
      ->transform(CLI::AsNumberWithUnit(units).description(""))
      ->check(CLI::Range(1.0, 1e18).description(""))
      ->type_name("SIZE");
  command
      .add_option("--threads", launch.threads,
                  "Host threads for each rank; by default a share of OMP_NUM_THREADS or the cores")
      ->check(CLI::Range(1, 1024).description(""));
  const auto set_deadline = [&launch](int seconds) {
    launch.stall_deadline = std::chrono::seconds(seconds);
  };
  command
      .add_option_function<int>("--stall-deadline", set_deadline,
                                "Seconds that a rank waits for the others; 600 by default")
      ->check(positive);
}

void add_reading(CLI::App& command, TableLayout& layout) {
  command.add_option("--step", layout.step,
                     "Floors a table's times to the model's grid, such as 5min");
  add_dialect(command, layout);
}

void add_reading(CLI::App& command, Sources& sources) {
  command.add_option("--covariates", sources.covariates,
                     "Beside a table: one with a row of the model's covariates for each time");
  add_reading(command, sources.layout);
}

void add_results(CLI::App& command, Arguments& arguments) {
  command.add_option("--report", arguments.report,
                     "Also write an HTML page with charts; - for standard output");
  command.add_option("--predictions", arguments.predictions,
                     "Also write each forecast that is scored, as CSV; - for standard output");
}

/// Call it last, since it ends with the models' own options.
void add_training(CLI::App& command, Arguments& arguments) {
  TrainOptions& training = arguments.training;
  ModelSettings& model = training.model;
  command.add_option("--model", model.name)
      ->check(CLI::IsMember(model_names()))
      ->capture_default_str();
  command
      .add_option("--window", model.size.window,
                  "Steps that it reads; 12 by default, or 32 to impute")
      ->check(positive);
  command.add_option("--horizon", model.size.horizon, "Steps that it predicts; 12 by default")
      ->check(positive);
  command.add_flag("--carry-state", model.carry_state,
                   "Run through the series in order, truncating gradients at the window");
  command.add_option("--members", model.members, "Networks to train and combine")
      ->check(CLI::Range(1, 64).description(""));
  const auto add_list = [&](const char* name, auto& values, const char* help) {
    command.add_option(name, values, help)->delimiter(',')->allow_extra_args(false);
  };
  add_list("--quantiles", model.quantiles, "Also forecast these, such as 0.1,0.5,0.9");
  add_columns(command, "--targets", training.targets,
              "The features to forecast; by default all that move")
      ->allow_extra_args(false);
  add_columns(command, "--known", training.known,
              "Features and covariates whose future values are given")
      ->allow_extra_args(false);
  add_list("--season", model.season,
           "The steps after which the data repeats, such as 24,168; 0 for none");
  add_list(
      "--split", arguments.split,
      "The shares for training and validation, 0.7,0.1 by default, or the times where they end");
  add_choice<LossKind>(
      command, "--loss", model.loss,
      {{"mae", LossKind::mae}, {"mse", LossKind::mse}, {"poisson", LossKind::poisson}},
      "mae, the default, forecasts medians. The others forecast means, which add up to totals");
  command.add_option("--from", arguments.model, "Start from this model, with its settings");
  command.add_flag("--refit", training.refit, "Then go on to train on all of the data");
  const auto set_bounds = [&model](const std::pair<double, double>& bounds) {
    model.bounds = {bounds.first, bounds.second};
  };
  command
      .add_option_function<std::pair<double, double>>(
          "--bounds", set_bounds, "What forecasts lie within, such as 0,100 or -inf,inf")
      ->delimiter(',')
      ->type_name("LOW,HIGH");
  command.add_option("--epochs", training.epochs, "The most epochs; by default, as suits the data")
      ->check(positive);
  command.add_option("--learning-rate", training.learning_rate, "Where its cosine schedule starts")
      ->check(above_zero);
  command.add_option("--seed", arguments.job.launch.seed,
                     "For the weights and the order of windows");
  add_job(command, arguments.job);
  add_json(command, arguments);
  add_model_options(command, arguments);
}

}  // namespace

void declare_train(CLI::App& command, Arguments& arguments) {
  TrainOptions& training = arguments.training;
  command.add_option("data", arguments.data, "A dataset")->required();
  add_output(command, arguments, "The model file to write");
  command.add_option("--task", arguments.task, "Whether to forecast, or to fill gaps")
      ->check(CLI::IsMember({"forecast", "impute"}))
      ->capture_default_str();
  command.add_flag("--resume", training.resume,
                   "Go on from the output's checkpoint, if it has one");
  const auto set_period = [&training](double seconds) {
    training.checkpoint_every = std::chrono::duration<double>(seconds);
  };
  command
      .add_option_function<double>("--checkpoint-every", set_period,
                                   "The most seconds between checkpoints; 300 by default")
      ->check(from_zero);
  add_training(command, arguments);
}

void declare_backtest(CLI::App& command, Arguments& arguments) {
  command.add_option("data", arguments.data, "A dataset of one series")->required();
  command.add_option("--folds", arguments.folds, "How often to train, along the test part")
      ->check(positive)
      ->capture_default_str();
  add_results(command, arguments);
  add_training(command, arguments);
}

void declare_evaluate(CLI::App& command, Arguments& arguments) {
  command.add_option("model", arguments.model, "A model")->required();
  command
      .add_option("data", arguments.data,
                  "A dataset, or a table like the training one; its test part is scored")
      ->required();
  command.add_option("--truth", arguments.truth,
                     "For an imputer: score the data's own gaps against this dataset or table");
  command.add_option("--seed", arguments.job.launch.seed, "For an imputer: which readings to hide");
  add_results(command, arguments);
  add_reading(command, arguments.sources);
  add_job(command, arguments.job);
  add_json(command, arguments);
}

void declare_forecast(CLI::App& command, Arguments& arguments) {
  command.add_option("model", arguments.model, "A model")->required();
  command.add_option("data", arguments.data, "A dataset, or a table like the training one")
      ->required();
  add_output(command, arguments, "The CSV table to write; - for standard output");
  command
      .add_option("--steps", arguments.steps,
                  "How far to forecast, or a list with a number a sequence; the horizon by default")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(positive);
  command.add_option("--origin", arguments.origin,
                     "Forecast as if the data ended just before this time or step");
  add_reading(command, arguments.sources);
  add_job(command, arguments.job);
}

void declare_impute(CLI::App& command, Arguments& arguments) {
  command.add_option("model", arguments.model, "A model from train --task impute")->required();
  command.add_option("data", arguments.data, "A dataset, or a table like the training one")
      ->required();
  add_output(command, arguments, "The CSV table to write; - for standard output");
  add_reading(command, arguments.sources.layout);
  add_job(command, arguments.job);
}

}  // namespace halograph::cli
