#include "forecast/scores/intervals.hpp"

#include <cmath>

namespace halograph {

void calibrate_intervals(const Model& model, const Windows& windows, Part judged) {
  constexpr std::int64_t fewest_targets = 200;
  constexpr int rounds = 7;
  // A validation part of few horizons may be one calm spell, so training must then be covered too.
  constexpr std::int64_t few_horizons = 10;
  std::vector<Part> parts = {judged};
  if (judged == Part::validation && windows.channels().own_units &&
      windows.origins(Part::validation) < few_horizons * windows.channels().horizon)
    parts.push_back(Part::train);

  model.stretch_intervals(1, 1);
  // A bisection for each side, on the logarithm of a factor between 1/4 and 4.
  double below = 0;
  double above = 0;
  for (int round = 0; round < rounds; ++round) {
    bool many_below = false;
    bool many_above = false;
    for (const Part part : parts) {
      const std::vector<QuantileScore> scores = windows.score_quantiles(part, predictor_of(model));
      if (scores.empty() || scores[0].count < fewest_targets) return;
      const auto count = static_cast<double>(scores[0].count);
      // A target on the edge of an interval is inside it.
      const QuantileScore& low = scores.front();
      const QuantileScore& high = scores.back();
      many_below =
          many_below || static_cast<double>(low.below - low.level_with) > low.level * count;
      many_above = many_above || static_cast<double>(high.below) <= high.level * count;
    }
    below += std::ldexp(many_below ? 1 : -1, -round);
    above += std::ldexp(many_above ? 1 : -1, -round);
    model.stretch_intervals(std::exp2(below), std::exp2(above));
  }
}

}  // namespace halograph
