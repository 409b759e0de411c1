#include "forecast/task.hpp"

#include <algorithm>

#include <halograph/core/op.hpp>
#include <halograph/core/ops.hpp>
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

/// The share of their targets that have a reading, or 0. Collective.
double share_observed(Context& ctx, Batches batches) {
  std::vector<double> own(2);
  for (const Batch& batch : batches) {
    own[0] += sum(local(batch.target().mask)).to_vector<double>()[0];
    own[1] += static_cast<double>(batch.target().mask.size());
  }
  std::vector<double> all(2);
  for (const std::vector<double>& theirs : ctx.all_gather(own))
    std::ranges::transform(all, theirs, all.begin(), std::plus());
  return all[0] / std::max(all[1], 1.0);
}

}  // namespace

ForecastTask::ForecastTask(Windows windows, std::shared_ptr<const TrainedModel> described,
                           Facts facts, const Start& start)
    : windows_(std::move(windows)),
      described_(std::move(described)),
      facts_(std::move(facts)),
      model_(make_model(windows_.placement(), described_->settings, windows_.channels().features)),
      recipe_(recipe_of(described_->settings, windows_.training_batches())),
      knows_validation_(start.knows_validation) {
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

Batches ForecastTask::batches_of(const Judged& judged) const {
  Batches batches = windows_.in_order(judged.part);
  batches.skip(judged.first_batch);
  return batches;
}

const ForecastTask::Judged& ForecastTask::judged() const {
  // An average of fewer is flattered too much by the readings that it was made of.
  constexpr std::int64_t fewest_periods = 8;
  if (judged_) return *judged_;
  Judged& found = judged_.emplace(Judged{.origins = windows_.origins(Part::validation)});
  if (!traits_of(described_->settings).blends) return found;
  Context& ctx = windows_.placement().context();
  const bool steady = is_steady(ctx, described_->scaler);
  const std::int64_t training = windows_.origins(Part::train);
  const double observed = share_observed(ctx, batches_of(found));
  if (observed < 0.5 && (steady || training >= fewest_periods * windows_.scaler().rules->period)) {
    // The last quarter or so of training stands in for a validation part that is mostly an outage.
    const std::int64_t batches = windows_.training_batches();
    const std::int64_t first = 3 * (batches - 1) / 4;
    const Judged late{Part::train, first, training - training * first / batches};
    if (2 * observed < share_observed(ctx, batches_of(late))) found = late;
  }
  // In such data one part of a season tells of the others too.
  if (steady && found.origins > 0)
    found.origins = std::max(found.origins, windows_.channels().seasons[0]);
  return found;
}

std::optional<Validation> ForecastTask::validate() const {
  if (!knows_validation_) {
    model_->fit_shares(
        [&] { return batches_of(judged()); },
        static_cast<double>(judged().origins) / static_cast<double>(windows_.channels().horizon));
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
    calibrate_intervals(*model_, windows_, judged().part);
}

}  // namespace halograph
