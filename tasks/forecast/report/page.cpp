#include <fmt/format.h>

#include <cmath>
#include <ostream>

#include <halograph/datasets/atomic_file.hpp>
#include <halograph/tasks/forecast/report.hpp>

#include "forecast/conform.hpp"
#include "forecast/report/chart.hpp"
#include "forecast/report/html.hpp"
#include "forecast/report/node_sections.hpp"

namespace halograph {
namespace report {
namespace {

using Measure = std::optional<double> (Errors::*)() const;

std::string introduction(const Report& report) {
  const Dataset& dataset = report.dataset;
  const Cadence& cadence = dataset.cadence;
  const ModelSettings& settings = report.model.settings;
  std::string tested = fmt::format("the last fifth of {} sequences", dataset.sequences.size());
  if (!dataset.independent) {
    const Range steps = steps_in(dataset, 0, Part::test);
    const auto time = [&](std::int64_t step) {
      return cadence.format(cadence.advance(dataset.sequences[0].start, step));
    };
    tested = fmt::format("{} nodes, from {} to {}", dataset.nodes(), time(steps.begin),
                         time(steps.end - 1));
  }
  return fmt::format(
      "<p>{}</p>\n",
      escaped(fmt::format(
          "{} reads {} and forecasts {}. Tested on {}. {} {}", "The " + settings.name + " model",
          settings.carry_state ? "the whole series" : span_of(cadence, settings.size.window),
          span_of(cadence, settings.size.horizon), tested, report.evaluation.scope(),
          report.evaluation.verdict())));
}

/// One overall error, beside the best baseline's.
std::string tile(const Evaluation& evaluation, std::string_view name, Measure measure,
                 std::string_view unit) {
  const auto of = [&](const Scores& scores) { return (scores.overall().*measure)().value_or(NAN); };
  const Baseline* best = &evaluation.baselines.at(0);
  for (const Baseline& baseline : evaluation.baselines) {
    if (of(baseline.scores) < of(best->scores)) best = &baseline;
  }
  const double own = of(evaluation.model);
  const double change = 100 * (own / of(best->scores) - 1);
  std::string remark =
      fmt::format("{} ({}{})", best->label(), format_figure(of(best->scores)), unit);
  if (std::isfinite(change))
    remark = fmt::format("{:.1f}% {} {}", std::abs(change), change > 0 ? "above" : "below", remark);
  if (std::isnan(own)) return card(name, "", "<b>undefined</b>");
  return card(name, "",
              fmt::format("<b>{}{}</b><p>{}</p>", format_figure(own), unit, escaped(remark)));
}

std::string horizon_section(const Report& report) {
  const Evaluation& evaluation = report.evaluation;
  const Cadence& cadence = report.dataset.cadence;
  const std::int64_t horizon = std::ssize(evaluation.model.by_horizon);
  Chart chart{.ticks = counting_ticks(1, horizon),
              .axis = cadence.clock == Clock::index
                          ? "steps ahead"
                          : fmt::format("steps of {} ahead", cadence.describe()),
              .from_zero = true,
              .height = 310};
  std::vector<std::vector<std::string>> rows = {{"ahead", "MAE", "RMSE", "MAPE, %"}};
  for (std::int64_t i = 0; i < horizon; ++i) {
    const Errors& errors = evaluation.model.by_horizon[i];
    rows.push_back({span_of(cadence, i + 1), format_figure(errors.mae()),
                    format_figure(errors.rmse()), format_figure(errors.mape())});
  }
  const auto add_line = [&](const std::string& name, const std::string& colour,
                            const Scores& scores) {
    Line& line = chart.lines.emplace_back(Line{name, colour, {}});
    for (const Errors& errors : scores.by_horizon)
      line.values.push_back(errors.mae().value_or(NAN));
  };
  add_line(report.model.settings.name, "model", evaluation.model);
  for (const Baseline& baseline : evaluation.baselines) {
    add_line(baseline.label(), fmt::format("b{}", (chart.lines.size() - 1) % 4), baseline.scores);
    rows[0].push_back("MAE of " + baseline.label());
    for (std::int64_t i = 0; i < horizon; ++i)
      rows[i + 1].push_back(format_figure(baseline.scores.by_horizon[i].mae()));
  }
  return section(
      "Error by horizon",
      fmt::format("Means over observed targets, in the data's units{}.",
                  report.evaluation.features.size() > 1 ? ", with all features together" : ""),
      card("MAE", "Lower is better.", draw(chart)) +
          card("Each step", "MAPE leaves out targets of 0.", table(rows)));
}

std::string training_section(const TrainedModel& model) {
  const bool one = model.settings.channels(std::ssize(model.data.features)).targets == 1;
  const double scale = one ? model.scaler.scale[0] : 1;
  Chart chart{.lines = {{"validation MAE", "model", {}}, {"training loss", "b0", {}}},
              .ticks = counting_ticks(1, std::ssize(model.history)),
              .axis = "epoch"};
  for (const EpochLoss& epoch : model.history) {
    chart.lines[0].values.push_back(epoch.validation * scale);
    chart.lines[1].values.push_back(epoch.training * scale);
  }
  const ModelSettings& settings = model.settings;
  std::vector<std::vector<std::string>> rows = {{"setting", "value"}, {"model", settings.name}};
  for (const auto& [name, value] : settings.all_options())
    rows.push_back({name, format_value(value)});
  rows.insert(rows.end(), {{"window", fmt::to_string(settings.size.window)},
                           {"horizon", fmt::to_string(settings.size.horizon)},
                           {"parameters", fmt::to_string(model.parameter_count())},
                           {"features", fmt::to_string(fmt::join(model.data.features, ", "))}});
  return section(
      "Training",
      fmt::format("The weights are those of epoch {} of {}.", model.best_epoch,
                  model.history.size()),
      card("Error by epoch",
           one ? "In the data's units." : "In each target's typical change over the horizon.",
           draw(chart)) +
          card("The model", "", table(rows)));
}

std::string render(const Report& report) {
  const Evaluation& evaluation = report.evaluation;
  std::string body = introduction(report);
  body += fmt::format("<div class=tiles>{}{}{}</div>\n",
                      tile(evaluation, "Mean absolute error", &Errors::mae, ""),
                      tile(evaluation, "Root mean squared error", &Errors::rmse, ""),
                      tile(evaluation, "Mean absolute percentage error", &Errors::mape, "%"));
  body += horizon_section(report);
  for (std::size_t feature = 0; feature < evaluation.features.size(); ++feature) {
    body += trace_section(report, feature) + node_section(report, feature);
  }
  body += training_section(report.model);
  return page(report.title.empty() ? "Forecast report" : "Forecast report: " + report.title, body);
}

}  // namespace
}  // namespace report

void write_report(const Report& report, const std::filesystem::path& path) {
  if (report.evaluation.features.empty()) {
    throw Error("a report needs an evaluation that was made with Detail::by_node");
  }
  const Dataset dataset = conform(report.model, report.dataset);
  const std::string page = report::render({report.model, dataset, report.evaluation, report.title});
  write_atomically(path, [&](std::ostream& out) { out << page; });
}

}  // namespace halograph
