#pragma once

#include <bit>
#include <cmath>
#include <optional>

#include <halograph/datasets/readings.hpp>

#include "store/rounding.hpp"

namespace halograph {

/// Doubles, each held as the nearest float and the bits that this lacks. Whether those matter shows
/// only once a file is read. If they do not, the floats become the readings without a copy, and
/// numbers that are floats already never take more room than floats.
class SplitDoubles {
 public:
  SplitDoubles() = default;
  explicit SplitDoubles(std::size_t count, float value = std::nanf("")) : floats_(count, value) {}

  [[nodiscard]] std::size_t size() const { return floats_.size(); }
  [[nodiscard]] double operator[](std::size_t at) const {
    return at >= rests_.size() ? floats_[at] : joined(floats_[at], rests_[at]);
  }
  /// Fills `out` with the values from `first` on.
  void copy(std::size_t first, std::span<double> out) const;

  void reserve(std::size_t count) { floats_.reserve(count); }
  void resize(std::size_t count) { floats_.resize(count); }
  /// If these are whole steps of that many `series`, a large table keeps more than floats only
  /// from where a series needs it.
  void append(std::span<const double> values, std::size_t series = 0);
  /// Whether a column of `[rows, width]` has any that is not NaN.
  [[nodiscard]] bool has_any(std::size_t column, std::size_t width) const;
  /// Overwrites the values from `first` on.
  void write(std::size_t first, std::span<const double> values);

  /// The same from `count` values of another, from its `from` on.
  void write(std::size_t first, const SplitDoubles& other, std::size_t from, std::size_t count) {
    if (!other.rests_.empty() && rests_.size() < size()) extend_rests(size());
    for (std::size_t i = 0; i < count; ++i) {
      floats_[first + i] = other.floats_[from + i];
      if (from + i < other.rests_.size()) rests_[first + i] = other.rests_[from + i];
    }
  }

  /// Keeps `count` values, of which the i-th is the one that was at `source(i)`.
  template <class Source>
  void rearrange(std::size_t count, const Source& source) {
    if (!rests_.empty()) rests_.resize(size());
    const auto move = [&]<class T>(std::vector<T>& part) {
      std::vector<T> moved(part.empty() ? 0 : count);
      for (std::size_t i = 0; i < moved.size(); ++i) moved[i] = part[source(i)];
      part = std::move(moved);
    };
    move(floats_);
    move(rests_);
  }
  /// Of `[rows, width]`, keeps these columns, in this order.
  void keep_columns(std::size_t width, const std::vector<std::size_t>& columns);

  /// As floats, unless they need doubles.
  [[nodiscard]] Readings into_readings(std::int64_t steps, std::int64_t nodes,
                                       std::int64_t features) &&;
  /// The same for the values of `lists`, which has none yet.
  [[nodiscard]] Readings into_readings(ListedReadings lists, std::int64_t nodes,
                                       std::int64_t features, double unlisted) &&;

 private:
  [[nodiscard]] Reals into_reals(bool doubles) &&;
  void extend_rests(std::size_t count) {
    rests_.reserve(floats_.capacity());
    rests_.resize(count);
  }
  static double joined(float nearest, std::int32_t rest) {
    return std::bit_cast<double>(std::bit_cast<std::int64_t>(static_cast<double>(nearest)) + rest);
  }

  std::vector<float> floats_;
  std::vector<std::int32_t> rests_;  ///< Those past its end are 0.
  std::optional<RoundingTally> tally_;
};

}  // namespace halograph
