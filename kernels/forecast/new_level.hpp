#pragma once

#include <cmath>

#include "elements/windows.hpp"

namespace halograph::kernels {

struct RecentReading {
  double value = NAN;
  double rule = NAN;  ///< What a rule forecast for it.
  double time = 0;    ///< In steps after the window's last.

  [[nodiscard]] HALOGRAPH_ANYWHERE double off() const { return value - rule; }
};

/// The forecast of a series that has left its historical averages, fitted to its latest readings.
struct NewLevel {
  double sureness = 0;  ///< That it has, from 0 to 1.
  double level = 0;
  double gain = 0;  ///< Of the averages.
  double slope = 0;
  double noise = 0;   ///< The deviation of a reading from the fit.
  double count = 1;   ///< Of the readings in the fit,
  double middle = 0;  ///< their mean time,
  double extent = 0;  ///< and, with a slope, the sum of their squared times from that.

  /// A slope goes on for twice as long as it has been seen.
  [[nodiscard]] HALOGRAPH_ANYWHERE double at(double average, double time) const {
    return level + gain * average + slope * ((time < 2 * count ? time : 2 * count) - middle);
  }
  /// Of the error of `at`.
  [[nodiscard]] HALOGRAPH_ANYWHERE double deviation(double time) const {
    const double of_slope = extent > 0 ? (time - middle) * (time - middle) / extent : 0;
    return noise * std::sqrt(1 + 1 / count + of_slope);
  }

  /// Tries each form on each number of the latest readings, with the older ones at a shift of their
  /// own, and takes the least squared error. There must be two or more, the latest first.
  [[nodiscard]] HALOGRAPH_ANYWHERE static NewLevel best_fit(const RecentReading* readings, int all,
                                                            double leeway) {
    // Chance seldom makes up for these: a factor on the error, and so many readings' errors more.
    constexpr double cost_of_a_break = 1.6;
    constexpr double cost_of_form[] = {0, 1, 2, 8};
    // A leeway is about two deviations of the noise in training, which counts as two readings.
    const double usual_squares = leeway * leeway / 2;
    NewLevel best;
    double least = HUGE_VAL;
    for (int count = 2; count <= all; ++count) {
      const double older = fit(shifted, readings + count, all - count).squares(readings + count);
      for (int form = shifted; form <= (count < 4 ? flat : sloped); ++form) {
        NewLevel one = fit(form, readings, count);
        const double squares = one.squares(readings) + usual_squares;
        const double cost = (squares * (1 + cost_of_form[form] / count) + older) *
                            (count < all ? cost_of_a_break : 1);
        if (!(cost < least)) continue;
        one.noise = std::sqrt(squares / (form == sloped ? count : count + 1));
        least = cost;
        best = one;
      }
    }
    return best;
  }

 private:
  /// The averages plus a constant, or times one; a constant alone; the averages plus a line.
  enum Form : std::uint8_t { shifted, scaled, flat, sloped };

  [[nodiscard]] HALOGRAPH_ANYWHERE static NewLevel fit(int form, const RecentReading* readings,
                                                       int count) {
    // Beyond it, what is multiplied is mostly the averages' noise.
    constexpr double most_gain = 4;
    RecentReading mean{0, 0, 0};
    for (int i = 0; i < count; ++i) {
      mean.value += readings[i].value / count;
      mean.rule += readings[i].rule / count;
      mean.time += readings[i].time / count;
    }
    NewLevel found{.gain = form == flat ? 0.0 : 1.0, .count = 1.0 * count, .middle = mean.time};
    if (form == scaled && mean.rule != 0) found.gain = within(mean.value / mean.rule, 0, most_gain);
    found.level = mean.value - found.gain * mean.rule;
    if (form != sloped) return found;
    for (int i = 0; i < count; ++i) {
      const double time = readings[i].time - mean.time;
      found.extent += time * time;
      found.slope += time * (readings[i].off() - mean.off());
    }
    found.slope /= found.extent;
    return found;
  }

  /// Of its errors on the readings that it was fitted to.
  [[nodiscard]] HALOGRAPH_ANYWHERE double squares(const RecentReading* readings) const {
    double sum = 0;
    for (int i = 0; i < count; ++i) {
      const double error = readings[i].value - at(readings[i].rule, readings[i].time);
      sum += error * error;
    }
    return sum;
  }
};

}  // namespace halograph::kernels
