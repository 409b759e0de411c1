#include "forecast/export.hpp"

#include <cmath>
#include <utility>

#include <halograph/datasets/outputs.hpp>

#include "forecast/windows/rollout.hpp"

namespace halograph {
namespace {

std::vector<std::string> header_of(const TrainedModel& model, const Dataset& dataset) {
  std::vector<std::string> header = {"origin", "time", "node", "step"};
  std::vector<std::string> keys = header;
  for (const std::string& target : model.targets()) keys.push_back(target + "_true");
  const std::vector<std::string> columns = forecast_columns(model);
  const std::size_t targets = model.targets().size();
  for (std::size_t i = 0; i < columns.size(); ++i) {
    header.push_back(column_beside(keys, columns[i]));
    if (i < targets) header.push_back(columns[i] + "_true");
  }
  if (dataset.independent) header.emplace_back("sequence");
  return header;
}

void write_rows(const Dataset& dataset, const Prediction& prediction, std::int64_t horizon,
                const WriteRow& write) {
  const Sequence& sequence = dataset.sequences[prediction.sequence];
  const std::int64_t targets = std::ssize(prediction.truth) / (horizon * sequence.nodes());
  const std::int64_t columns = std::ssize(prediction.values) / (horizon * sequence.nodes());
  // Floats are printed with fewer idle digits, so they serve wherever they did for the data.
  const auto cell = [doubles = sequence.readings.holds_doubles()](double value) {
    return doubles || std::abs(value) > 0x1p24 ? format_cell(value)
                                               : format_cell(static_cast<float>(value));
  };
  std::vector<std::string> row(4 + targets + columns);
  if (dataset.independent) row.push_back(sequence.name);
  row[0] = dataset.cadence.format(prediction.origin);
  auto value = prediction.values.begin();
  auto truth = prediction.truth.begin();
  for (std::int64_t ahead = 0; ahead < horizon; ++ahead) {
    row[1] = dataset.cadence.format(dataset.cadence.advance(prediction.origin, ahead));
    row[3] = std::to_string(ahead + 1);
    for (const std::string& id : sequence.node_ids) {
      row[2] = id;
      auto next = row.begin() + 4;
      for (std::int64_t i = 0; i < columns; ++i) {
        *next++ = cell(*value++);
        if (i < targets) *next++ = cell(*truth++);
      }
      write(row);
    }
  }
}

}  // namespace

void Exporting::run(const Export& to, const std::function<void(Exporting&)>& work) {
  const auto with = [&](const WriteRow& write) {
    Exporting exporting(to, write);
    work(exporting);
  };
  to.table.empty() || !is_main_process() ? with({}) : write_csv(to.table, with);
}

TakePrediction Exporting::taker(const TrainedModel& model, const Dataset& dataset) {
  if (to_.table.empty()) return to_.take;
  return [this, &model, &dataset](const Prediction& prediction) {
    if (to_.take) to_.take(prediction);
    if (!std::exchange(has_header_, true)) write_(header_of(model, dataset));
    write_rows(dataset, prediction, model.settings.size.horizon, write_);
  };
}

Predictor Exporting::stoppable(Predictor predictor) const {
  if (!to_.stop) return predictor;
  return [this, predictor = std::move(predictor)](const Batch& batch) {
    if (to_.stop()) throw Error("the scoring was stopped");
    return predictor(batch);
  };
}

}  // namespace halograph
