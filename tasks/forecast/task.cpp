#include "forecast/task.hpp"

#include <halograph/models/registry.hpp>

#include "forecast/model_file.hpp"
#include "forecast/run_facts.hpp"
#include "forecast/scores/intervals.hpp"
#include "forecast/scores/rules.hpp"

namespace halograph {
namespace {

/// Whether nearly all nodes keep close to their historical averages. Collective.
bool is_steady(Context& ctx, const Scaler& scaler) {
  const std::vector<double> none;
  const std::vector<double>& leeways = scaler.rules ? scaler.rules->leeways : none;
  const int steady = 10 * std::ranges::count(leeways, 0.0) < std::ssize(leeways) ? 1 : 0;
  // Only the main rank is sure to have all nodes.
  return ctx.all_gather(std::vector{steady})[0][0] == 1;
}

}  // namespace

ForecastTask::ForecastTask(Windows windows, std::shared_ptr<const TrainedModel> described,
                           Facts facts, const Start& start)
    : windows_(std::move(windows)),
      described_(std::move(described)),
      facts_(std::move(facts)),
      model_(make_model(windows_.placement(), described_->settings, windows_.channels().features)),
      recipe_(recipe_of(described_->settings, windows_.training_batches())),
      knows_validation_(start.knows_validation),
      validation_origins_(windows_.origins(Part::validation)) {
  // In such data one part of a season tells of the others too.
  if (is_steady(windows_.placement().context(), described_->scaler) && validation_origins_ > 0)
    validation_origins_ = std::max(validation_origins_, windows_.channels().seasons[0]);
  if (!start.weights.empty()) write_weights(*model_, start.weights);
  if (start.adjust) start.adjust(recipe_);
  for (auto& fact : facts_of_settings(described_->settings)) facts_.push_back(std::move(fact));
  facts_.emplace_back("`batch_size`", std::to_string(described_->run.batch_size));
}

TaskInfo ForecastTask::info() const {
  return {.name = forecast_task,
          .recipe = recipe_,
          .facts = facts_,
          .write = [model = described_](Hdf5File& file) { write_forecast_parts(file, *model); },
          .loss_unit = described_->loss_unit(),
          .nodes = windows_.nodes()};
}

std::optional<Validation> ForecastTask::validate() const {
  if (!knows_validation_) {
    model_->fit_shares([&] { return windows_.in_order(Part::validation); },
                       static_cast<double>(validation_origins_) /
                           static_cast<double>(windows_.channels().horizon));
  }
  const std::optional<Windows::Loss> loss =
      windows_.losses(Part::validation, predictor_of(*model_), described_->settings.loss);
  if (!loss) return std::nullopt;
  // What is learned of the other parts of a season may well cost a little in this one.
  const bool partial = traits_of(described_->settings).blends &&
                       windows_.origins(Part::validation) < windows_.channels().seasons[0];
  return Validation{loss->weighted, loss->plain, partial ? 0.1 : 0};
}

void ForecastTask::finish() {
  if (!described_->settings.quantiles.empty() && !knows_validation_)
    calibrate_intervals(*model_, windows_);
}

}  // namespace halograph
