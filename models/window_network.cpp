#include <algorithm>

#include <halograph/models/window_network.hpp>

namespace halograph {
namespace {

constexpr std::int64_t minutes_a_day = 1440;

}  // namespace

bool knows_of_horizon(const ModelSettings& settings) {
  return settings.known > 0 || !settings.extra.lags.empty() ||
         std::ranges::any_of(settings.extra.covariates, &Encoding::known);
}

Option dropout_option(double usual) {
  return {"dropout", usual, "The share of values that training drops", 0, 0.99};
}

Option day_slots_option() {
  return {.name = "day_slots",
          .value = 1,
          .help = "The times of day that it tells apart",
          .least = 1,
          .most = minutes_a_day,
          .from_data = true};
}

void fit_day_slots(ModelSettings& settings, const Dataset& dataset) {
  const Cadence& cadence = dataset.cadence;
  const bool has_hours = cadence.clock != Clock::index && cadence.spacing == Spacing::fixed;
  const std::int64_t steps = has_hours ? microseconds_a_day / cadence.step : 1;
  settings.set("day_slots", static_cast<int>(std::clamp<std::int64_t>(steps, 1, minutes_a_day)));
}

}  // namespace halograph
