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
    const auto move = [round](const QuantileScore& score) {
      return std::ldexp(score.share_below() > score.level ? 1 : -1, -round);
    };
    below += move(scores.front());
    above -= move(scores.back());
    model.stretch_intervals(std::exp2(below), std::exp2(above));
  }
}

}  // namespace halograph
