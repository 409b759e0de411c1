#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <halograph/datasets/prepare.hpp>
#include <halograph/tasks/forecast/job.hpp>
#include <halograph/tasks/forecast/metrics.hpp>
#include <halograph/tasks/forecast/trained_model.hpp>

/// Using a trained model. The data must have the model's features and step. Nodes are matched by
/// id, and some may be new or gone.
namespace HALOGRAPH_PUBLIC halograph {

/// Where the predictions that are scored go, an origin at a time and in the main process alone.
/// All processes must ask for them alike.
struct Export {
  /// A CSV table of `origin,time,node,step`, each target and `<target>_true`, and the quantiles.
  std::filesystem::path table{};
  TakePrediction take{};
  /// Every rank asks it before each batch. If it says yes, the scoring ends with an error.
  std::function<bool()> stop{};
};

/// Scores the test part, by the model's split. Throws if the dates or the readings show that the
/// model has trained or validated on it.
[[nodiscard]] Evaluation evaluate(const TrainedModel& model, const Dataset& dataset,
                                  const JobOptions& options = {}, Detail detail = Detail::totals,
                                  const Export& predictions = {});

/// Forecasts past the end of each sequence, as a dataset without graphs. `steps` has one number
/// for all sequences or one for each; none means the model's horizon. Its features are the
/// targets, and then such as `speed_q0.1` for each quantile. A value is NaN where a forecast would
/// mean nothing: see `Windows::Forecast`. With `origin`, it is as if the data had ended just before
/// that time, but for what is known in advance.
[[nodiscard]] Dataset forecast(const TrainedModel& model, const Dataset& dataset,
                               const std::vector<int>& steps = {}, const JobOptions& options = {},
                               std::optional<std::int64_t> origin = {});

/// A dataset file, or a table laid out like the training one, which gets the model's graph and
/// its order of nodes. `spelling` says where its text, numbers or times are written otherwise.
/// The model's covariates come from the table `covariates`, or without one from the same columns as
/// in the training table.
[[nodiscard]] Dataset load_data_for(const TrainedModel& model, const std::filesystem::path& path,
                                    Notes& notes, const TableLayout& spelling = {},
                                    const std::filesystem::path& covariates = {});

}  // namespace halograph
