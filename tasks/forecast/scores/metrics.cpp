#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include <halograph/kernels/error.hpp>
#include <halograph/tasks/forecast/metrics.hpp>

#include "forecast/scores/sums.hpp"

namespace halograph {
namespace {

std::optional<double> mean(double sum, std::int64_t count) {
  if (count == 0) return std::nullopt;
  return sum / static_cast<double>(count);
}

/// `errors` is as in `TargetScore`.
std::string compare(const std::vector<Errors>& errors, const Evaluation& evaluation) {
  const std::vector<Baseline>& baselines = evaluation.baselines;
  const auto measure = std::mem_fn(evaluation.of_means ? &Errors::rmse : &Errors::mae);
  const char* name = evaluation.of_means ? "RMSE" : "MAE";
  const std::optional<double> own = measure(errors[0]);
  if (!own || baselines.empty()) return "No target was observed, so there is nothing to compare.";
  const auto best = std::ranges::min_element(errors.begin() + 1, errors.end(), {}, measure);
  const double error = measure(*best).value_or(0);
  const std::string label = baselines[best - errors.begin() - 1].label();
  // A lead of under 1% is within what another seed changes.
  if (std::abs(*own - error) <= 0.01 * error) {
    return fmt::format("The model ties with the {} baseline: its {} is {}, against {}.", label,
                       name, format_figure(own), format_figure(error));
  }
  if (*own < error) {
    return fmt::format("The model beats every baseline: its {} is {}, against {} for the {}.", name,
                       format_figure(own), format_figure(error), label);
  }
  return fmt::format("The {} baseline wins: its {} is {}, against {} for the model.", label, name,
                     format_figure(error), format_figure(own));
}

}  // namespace

void Errors::add(double prediction, double target) { add_error(*this, prediction, target); }

void Errors::merge(const Errors& other) {
  count += other.count;
  nonzero += other.nonzero;
  absolute += other.absolute;
  squared += other.squared;
  relative += other.relative;
  covered += other.covered;
}

std::optional<double> Errors::mae() const { return mean(absolute, count); }

std::optional<double> Errors::rmse() const {
  const std::optional<double> square = mean(squared, count);
  return square ? std::optional(std::sqrt(*square)) : std::nullopt;
}

std::optional<double> Errors::mape() const { return mean(100 * relative, nonzero); }

std::optional<double> Errors::coverage() const { return mean(static_cast<double>(covered), count); }

Errors Scores::overall() const {
  Errors all;
  for (const Errors& step : by_horizon) all.merge(step);
  return all;
}

std::string Baseline::label() const {
  std::string words = name;
  std::replace(words.begin(), words.end(), '_', ' ');
  return words;
}

void QuantileScore::add(double prediction, double target) {
  kernels::add_quantile_error(*this, prediction, target);
}

void QuantileScore::merge(const QuantileScore& other) {
  *this = {level, count + other.count, below + other.below, pinball + other.pinball,
           level_with + other.level_with};
}

std::optional<double> QuantileScore::share_below() const {
  return mean(static_cast<double>(below), count);
}

std::optional<double> QuantileScore::loss() const { return mean(pinball, count); }

std::optional<double> Evaluation::coverage() const {
  if (quantiles.size() < 2) return std::nullopt;
  return model.overall().coverage();
}

std::string Evaluation::scope() const {
  std::string text =
      fmt::format("Scored {} forecast(s) {}.", model.overall().count,
                  from.empty() ? fmt::format("in {} sequence(s)", sequences)
                               : fmt::format("of the steps from {} to {}", from, to));
  if (left_out > 0)
    text += fmt::format(" Left out {} reading(s) that are too wild to be real.", left_out);
  if (unlearned > 0) {
    text += fmt::format(
        " {} node(s) first moved after the training part, so their last reading stands in for the "
        "model.",
        unlearned);
  }
  return text;
}

std::string Evaluation::verdict() const {
  std::vector<Errors> overall = {model.overall()};
  for (const Baseline& rule : baselines) overall.push_back(rule.scores.overall());
  if (by_target.empty()) return compare(overall, *this);
  std::string text;
  for (const auto& [name, errors] : by_target)
    text += fmt::format("{}{}: {}", text.empty() ? "" : "\n", name, compare(errors, *this));
  return text;
}

std::string format_figure(std::optional<double> value) {
  if (!value || !std::isfinite(*value)) return "undefined";
  const bool whole = std::abs(*value) >= 1000 && std::abs(*value) < 1e9;
  return whole ? fmt::format("{:.0f}", *value) : fmt::format("{:#.4g}", *value);
}

const Scores& Evaluation::baseline(const std::string& name) const {
  std::vector<std::string_view> known;
  for (const Baseline& candidate : baselines) {
    if (candidate.name == name) return candidate.scores;
    known.emplace_back(candidate.name);
  }
  throw Error(
      fmt::format("there is no baseline '{}': the baselines are {}", name, fmt::join(known, ", ")));
}

}  // namespace halograph
