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

bool all_set(const std::vector<bool>& flags) {
  return std::find(flags.begin(), flags.end(), false) == flags.end();
}

/// Sets the flag of each feature of which some node's readings differ within the first `steps`.
void note_moves(const Readings& readings, std::int64_t steps, std::vector<bool>& moves) {
  const std::int64_t features = readings.features();
  std::vector<double> first(readings.nodes() * features, NAN);
  std::vector<std::int64_t> listed(readings.nodes());
  const auto note = [&](std::int64_t node, std::int64_t feature, double value) {
    double& usual = first[node * features + feature];
    if (std::isnan(usual)) usual = value;
    if (std::islessgreater(usual, value)) moves[feature] = true;
  };
  for (const Range block : readings.blocks({0, steps})) {
    const ListedReadings lists = readings.listed(block);
    const auto look = [&](const auto& values) {
      auto value = values.begin();
      for (const NodeId node : lists.nodes) {
        ++listed[number(node)];
        for (std::int64_t k = 0; k < features; ++k) note(number(node), k, *value++);
      }
    };
    std::visit(look, lists.values);
    if (all_set(moves)) return;
  }
  for (std::int64_t node = 0; node < readings.nodes(); ++node) {
    for (std::int64_t k = 0; listed[node] < steps && k < features; ++k)
      note(node, k, readings.unlisted());
  }
}

/// For each feature, whether any node's readings of it differ within the training part.
std::vector<bool> moving_features(const Dataset& dataset) {
  std::vector<bool> moves(dataset.features.size());
  for (std::size_t i = 0; i < dataset.sequences.size() && !all_set(moves); ++i)
    note_moves(dataset.sequences[i].readings, steps_in(dataset, i, Part::train).size(), moves);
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
