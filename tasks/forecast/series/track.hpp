#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include <halograph/datasets/usual_range.hpp>

namespace halograph {

/// What is made of one step of a cell, which is one feature of one node.
enum class Belief : std::uint8_t {
  missing,
  believed,
  doubted,  ///< Wild, so a model does not read it. It may yet be a peak, so it is scored.
  absurd,   ///< So wild that it is not scored either.
};

/// Whether a step has a reading to score.
[[nodiscard]] constexpr bool is_observed(Belief belief) {
  return belief == Belief::believed || belief == Belief::doubted;
}

/// What a cell's readings so far have shown. It takes them in order, and never looks ahead.
struct Track {
  /// How many changes make a range worth going by.
  static constexpr int enough_changes = 7;

  double last = NAN;          ///< The latest reading that was believed.
  Extent range{NAN, NAN};     ///< Of all those, and of the training part.
  double doubted = NAN;       ///< The latest of the `doubts` readings in a row that were not.
  double peak = NAN;          ///< The latest of those that is scored all the same.
  double ceiling = HUGE_VAL;  ///< It holds while `range` stays below it.
  std::int32_t doubts = 0;
  std::int32_t silence = 0;  ///< The steps since its last reading.
  std::int32_t longest_gap = 0;
  std::int32_t changes = 0;                    ///< How many of `recent` are set.
  std::array<float, enough_changes> recent{};  ///< The sizes of its latest changes.
  bool floored = false;                        ///< Whether it has never been below 0.
  bool profiled = false;  ///< Whether training measured it, so that it needs no `recent`.
  bool guessed = false;   ///< Whether `range` started as a guess for all nodes.

  /// `value` is NaN for a step without a reading. `plausible` is the range of all nodes. Of a
  /// feature that is `known` in advance, only absurd values are left out.
  Belief take(double value, const Extent& plausible, bool known) {
    // Most readings follow one like them, and change nothing else.
    const bool usual = profiled && value >= range.low && value <= range.high && silence == 0 &&
                       doubts == 0 && (value >= 0 || !floored);
    if (!usual) return take_any(value, plausible, known);
    last = value;
    return Belief::believed;
  }
  /// The same for `count` steps in a row with one value, 0 or NaN, at the cost of a few.
  void take_idle(double value, std::int64_t count, const Extent& plausible, bool known);
  /// Takes a reading without judging it.
  void believe(double value);
  /// The median of `recent`, or 0.
  [[nodiscard]] float recent_change() const;
  /// The latest reading that is scored, or NaN.
  [[nodiscard]] double latest() const { return std::isnan(peak) ? last : peak; }
  /// Whether the two will make the same of any readings. Their gaps may differ.
  [[nodiscard]] bool judges_like(const Track& other) const;

 private:
  Belief take_any(double value, const Extent& plausible, bool known);
  [[nodiscard]] Belief judge(double value, const Extent& plausible, bool known) const;
};

}  // namespace halograph
