#pragma once

#include <halograph/kernels/forecast_kernels.hpp>

#include "elements/windows.hpp"

/// `Analogues`, an element at a time.
namespace halograph::kernels {

/// A cell's readings in the units of one window.
class FramedCell {
 public:
  HALOGRAPH_ANYWHERE FramedCell(const WindowBatch& batch, const WindowCell& cell,
                                const CellFrame& frame, std::int64_t last)
      : series_(batch.series),
        zero_(cell.index(0)),
        stride_(cell.index(1) - zero_),
        first_(cell.earliest_lag(last)),
        last_(last),
        anchor_(frame.anchor),
        scale_(1 / frame.unit) {
    const std::int64_t begins = -batch.places[cell.sample()].first_step;
    if (begins > first_) first_ = begins;
    while (last_ >= first_ && !cell.has(last_)) --last_;
  }

  /// NaN for a step that has no reading, or that a forecast from the window may not read.
  [[nodiscard]] HALOGRAPH_ANYWHERE float operator()(std::int64_t step) const {
    // Without a branch, a GPU fetches several readings at once.
    const bool inside = step >= first_ && step <= last_;
    const std::int64_t at = inside ? zero_ + step * stride_ : 0;
    const bool believed = (series_.marks[at] & Mark::belief_bits) == Mark::believed;
    const double value =
        series_.doubles ? reals<double>(series_.values)[at] : reals<float>(series_.values)[at];
    const auto units = static_cast<float>(within((value - anchor_) * scale_, -1e6, 1e6));
    return inside && believed ? units : NAN;
  }

 private:
  const StoredSeries& series_;
  std::int64_t zero_;
  std::int64_t stride_;
  std::int64_t first_;
  std::int64_t last_;
  double anchor_;
  double scale_;
};

/// An element is one way to compare seasons, for one target of one row. The first compares their
/// last steps, and writes the mean and how far the seasons lie from it. The second compares the
/// whole season before, which tells a working day from a holiday, and writes the mean.
HALOGRAPH_ANYWHERE std::int64_t element_count(const Analogues& op) {
  return 2 * op.rows * op.batch.channels.targets;
}

template <class T>
HALOGRAPH_ANYWHERE void compute_element(const Analogues& op, std::int64_t i) {
  constexpr int most_seasons = 35;
  constexpr int compared = 12;
  // In units. No season is taken to be nearer, and none further off is at the present level.
  constexpr float nearest = 0.1F;
  constexpr float furthest = 10;
  const Channels& channels = op.batch.channels;
  const auto [line, target] = split(i, channels.targets);
  auto [whole, row] = split(line, op.rows);
  if (op.batch.side_by_side) {
    // Neighbouring elements then read neighbouring nodes of one window.
    const auto [sample, node] = split(row, op.rows / op.batch.count);
    row = node * op.batch.count + sample;
  }
  const WindowCell cell(op.batch, row, target);
  const CellFrame& frame = op.frames[row * channels.features + target];
  const FramedCell reading(op.batch, cell, frame, op.step);
  const std::int64_t season = channels.seasons[0];
  const std::int64_t apart = whole != 0 ? (season + compared - 1) / compared : 1;
  float present[compared];
  for (int k = 0; k < compared; ++k) present[k] = reading(op.step - k * apart);

  // The step that stands for the window's last in each season, and that season's weight.
  std::int64_t ends[most_seasons];
  float weights[most_seasons];
  int count = 0;
  for (std::int64_t back = season; frame.unit > 0 && back <= channels.lag_reach() &&
                                   back <= most_seasons * season && cell.has(op.step - back);
       back += season) {
    const std::int64_t end = op.step - back + cell.clocks_moved(op.step - back, op.step);
    // One more step is taken to be a unit off, so that few readings make no close match.
    float distance = 1;
    float shares = 1;
    for (int k = 0; k < compared; ++k) {
      const float off = std::abs(reading(end - k * apart) - present[k]);
      const float share = whole != 0 ? 1 : 4 / static_cast<float>(1 + k);
      distance += std::isnan(off) ? 0 : share * off;
      shares += std::isnan(off) ? 0 : share;
    }
    distance = distance / shares + nearest;
    if (distance > furthest) continue;
    ends[count] = end;
    weights[count++] = 1 / (distance * distance * distance);
  }

  const std::int64_t block = channels.lag_block();
  T* out = reinterpret_cast<T*>(op.ahead) + row * channels.ahead() + channels.ahead_analogues() +
           2 * whole * block + target;
  for (std::int64_t ahead = 1 - Channels::lag_lead; ahead <= channels.horizon;
       ++ahead, out += channels.targets) {
    double total = 0;
    double sum = 0;
    double squares = 0;
    for (int k = 0; k < count; ++k) {
      const double value = reading(ends[k] + ahead);
      const double weight = std::isnan(value) ? 0 : weights[k];
      const double known = std::isnan(value) ? 0 : value;
      total += weight;
      sum += weight * known;
      squares += weight * known * known;
    }
    const double mean = sum / total;
    const double shown = mean - (ahead > 0 ? 0 : reading(op.step + ahead));
    out[0] = std::isnan(shown) ? 0 : squashed(shown, 3);
    if (whole != 0) continue;
    // It is never 0, which stands for no analogue.
    const double variance = within(squares / total - mean * mean, 0, HUGE_VAL) + nearest * nearest;
    out[block] = total > 0 ? squashed(std::sqrt(variance), 1) : 0;
  }
}

}  // namespace halograph::kernels
