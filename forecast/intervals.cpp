#include "intervals.hpp"

#include <cmath>

namespace halograph {

void calibrate_intervals(const Model& model, const Windows& windows) {
  constexpr std::int64_t fewest_targets = 200;
  constexpr int rounds = 7;
  // A bisection for each side, on the logarithm of a factor between 1/4 and 4.
  double below = 0;
  double above = 0;
  for (int round = 0; round < rounds; ++round) {
    const std::vector<QuantileScore> scores =
        windows.evaluate(Part::validation, predictor_of(model)).quantiles;
    if (scores.empty() || scores[0].count < fewest_targets) return;
    // A target on the edge of an interval is inside it.
    const auto move = [round](const QuantileScore& score, std::int64_t under) {
      const bool many = static_cast<double>(under) > score.level * static_cast<double>(score.count);
      return std::ldexp(many ? 1 : -1, -round);
    };
    below += move(scores.front(), scores.front().below - scores.front().level_with);
    above -= move(scores.back(), scores.back().below);
    model.stretch_intervals(std::exp2(below), std::exp2(above));
  }
}

}  // namespace halograph
