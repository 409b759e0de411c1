#include "forecast/roles.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include <halograph/datasets/calendar_columns.hpp>

#include "forecast/run_job.hpp"

namespace halograph {
namespace {

bool has(const std::vector<std::string>& names, const std::string& name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

/// For each feature, whether any node's readings of it differ within the training part.
std::vector<bool> moving_features(const Dataset& dataset) {
  const std::size_t features = dataset.features.size();
  std::vector<bool> moves(features);
  const auto open = [&] { return std::find(moves.begin(), moves.end(), false) != moves.end(); };
  for (std::size_t i = 0; i < dataset.sequences.size() && open(); ++i) {
    const Sequence& sequence = dataset.sequences[i];
    const std::size_t steps = steps_in(dataset, i, Part::train).size();
    const auto look = [&](const auto& values) {
      std::vector<double> first(values.size() / sequence.steps(), NAN);
      for (std::size_t at = 0; at < steps * first.size(); ++at) {
        double& usual = first[at % first.size()];
        if (std::isnan(usual)) usual = values[at];
        if (std::islessgreater(usual, values[at])) moves[at % features] = true;
      }
      return open();
    };
    if (steps > 0)
      sequence.readings.each_run(
          [&](std::int64_t /*first*/, const Reals& run) { return std::visit(look, run); });
  }
  return moves;
}

}  // namespace

std::vector<std::string> choose_targets(const Dataset& dataset, const TrainOptions& options) {
  if (dataset.features.size() == 1) return options.targets;
  const std::vector<bool> moves = moving_features(dataset);
  const std::vector<bool> calendar = calendar_features(dataset);
  std::vector<std::string> still;
  std::vector<std::string> dates;
  std::vector<std::string> targets;
  for (std::size_t i = 0; i < moves.size(); ++i) {
    const std::string& name = dataset.features[i];
    if (has(options.targets, name) || has(options.known, name)) {
      if (!moves[i])
        tell(options.job, fmt::format("'{}' never changes within a node in the training part, so "
                                      "the model cannot learn from its changes.",
                                      name));
    } else {
      (calendar[i] ? dates : (moves[i] ? targets : still)).push_back(name);
    }
  }
  const bool named = !options.targets.empty();
  // With nothing else to forecast, a constant is forecast as itself.
  if (!named && targets.empty()) targets = std::exchange(still, {});
  if (!still.empty()) {
    tell(options.job, fmt::format("Not forecast, and read only for its level, since it never "
                                  "changes within a node in the training part: {}.",
                                  fmt::join(still, ", ")));
  }
  if (named) return options.targets;
  if (!dates.empty() && !targets.empty())
    tell(options.job,
         fmt::format("Not forecast, since it is the calendar: {}.", fmt::join(dates, ", ")));
  return targets;
}

Dataset with_roles(const Dataset& dataset, const TrainOptions& options) {
  std::vector<std::string> order = options.targets;
  for (const std::string& name : dataset.features) {
    if (!has(options.targets, name) && !has(options.known, name)) order.push_back(name);
  }
  order.insert(order.end(), options.known.begin(), options.known.end());
  for (const std::string& name : order) {
    if (std::count(order.begin(), order.end(), name) == 1) continue;
    throw Error(fmt::format(
        "'{}' is named twice among the targets and the features known in advance", name));
  }
  return with_features(dataset, order);
}

}  // namespace halograph
