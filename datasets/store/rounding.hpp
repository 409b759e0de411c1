#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <halograph/datasets/fresh_table.hpp>

namespace halograph {

/// Numbers that differ by less than this share of their size differ by the noise of arithmetic.
inline constexpr double arithmetic_noise = 1e-14;

/// Whether all `digits` are to be kept, and as floats some of the values would be written with
/// others.
[[nodiscard]] bool loses_digits(std::span<const double> values, Digits digits);

/// Decides `needs_doubles` a step at a time, for readings that are not held as doubles.
class RoundingTally {
 public:
  explicit RoundingTally(std::int64_t series);

  /// Takes the next value of each of a run of series, from series `first` on.
  void add(std::span<const double> values, std::size_t first = 0);
  [[nodiscard]] bool needs_doubles() const;

 private:
  // Counts are doubles too, so that the compiler can take several series at once.
  std::vector<double> last_;
  std::vector<double> changes_;
  std::vector<double> spoilt_;
};

}  // namespace halograph
