#pragma once

#include <cmath>

#include "elements/access.hpp"

/// The ops on windows of stored series. An element is one cell of one window. Differences are taken
/// in double, since a series' level may dwarf its changes.
namespace halograph::kernels {

HALOGRAPH_ANYWHERE double within(double value, double low, double high) {
  return value < low ? low : (value > high ? high : value);
}

/// Nearly the same up to about `knee`, then like a logarithm, and never beyond 10.
HALOGRAPH_ANYWHERE float squashed(double value, float knee) {
  const float bent = knee * std::asinh(static_cast<float>(within(value, -1e6, 1e6)) / knee);
  return bent < -10 ? -10 : (bent > 10 ? 10 : bent);
}

/// One cell of one window. Steps count from the batch's first.
class WindowCell {
 public:
  HALOGRAPH_ANYWHERE WindowCell(const WindowBatch& batch, std::int64_t row, std::int64_t feature)
      : batch_(batch) {
    Split at = split(row, batch.count);
    if (!batch.side_by_side) {
      at.remainder =
          last_at_most(batch.count, row, [&](std::int64_t i) { return batch.places[i].first_row; });
      at.quotient = row - batch.places[at.remainder].first_row;
    }
    sample_ = at.remainder;
    place_ = batch.places[sample_];
    cell_ = at.quotient * batch.channels.features + feature;
  }

  [[nodiscard]] HALOGRAPH_ANYWHERE std::int64_t sample() const { return sample_; }
  /// Among those of its sample.
  [[nodiscard]] HALOGRAPH_ANYWHERE std::int64_t cell() const { return cell_; }
  /// Its places among the scales, the times and the values of `StoredSeries`.
  [[nodiscard]] HALOGRAPH_ANYWHERE std::int64_t stored_cell() const {
    return place_.first_cell + cell_;
  }
  [[nodiscard]] HALOGRAPH_ANYWHERE std::int64_t time_row(std::int64_t step) const {
    return place_.first_time + place_.first_step + step;
  }
  [[nodiscard]] HALOGRAPH_ANYWHERE std::int64_t index(std::int64_t step) const {
    return place_.first_value + (place_.first_step + step) * place_.cells + cell_;
  }

  [[nodiscard]] HALOGRAPH_ANYWHERE const CellScale& scale() const {
    return batch_.series.scales[stored_cell()];
  }
  [[nodiscard]] HALOGRAPH_ANYWHERE bool has(std::int64_t step) const {
    return place_.first_step + step >= 0 && place_.first_step + step < place_.steps;
  }
  [[nodiscard]] HALOGRAPH_ANYWHERE std::uint8_t mark(std::int64_t step) const {
    return has(step) ? batch_.series.marks[index(step)] : 0;
  }
  [[nodiscard]] HALOGRAPH_ANYWHERE bool observed(std::int64_t step) const {
    return (mark(step) & 3) == 1;
  }
  /// NaN before the first reading, and outside the series.
  [[nodiscard]] HALOGRAPH_ANYWHERE double value(std::int64_t step) const {
    if (!has(step)) return NAN;
    const StoredSeries& series = batch_.series;
    return series.doubles ? reals<double>(series.values)[index(step)]
                          : reals<float>(series.values)[index(step)];
  }
  [[nodiscard]] HALOGRAPH_ANYWHERE const float* time(std::int64_t step) const {
    return batch_.series.times +
           time_row(step) * (Channels::of_a_time + batch_.channels.covariates);
  }
  [[nodiscard]] HALOGRAPH_ANYWHERE const float* covariates(std::int64_t step) const {
    return time(step) + Channels::of_a_time;
  }
  /// Of its node.
  [[nodiscard]] HALOGRAPH_ANYWHERE const float* statics() const {
    const Channels& channels = batch_.channels;
    return batch_.series.statics + stored_cell() / channels.features * channels.statics;
  }

  [[nodiscard]] HALOGRAPH_ANYWHERE float flag(std::int64_t step) const {
    return observed(step) && scale().spread > 0 ? 1 : 0;
  }
  [[nodiscard]] HALOGRAPH_ANYWHERE float level(std::int64_t step, const CellFrame& frame) const {
    if (frame.spread == 0) return scale().fixed_level;
    const double spreads = (value(step) - frame.centre) / frame.spread;
    if (std::isnan(spreads)) return 0;
    return batch_.channels.own_units ? squashed(spreads, 3) : static_cast<float>(spreads);
  }

  /// The whole steps by which the clocks went forward between two steps.
  [[nodiscard]] HALOGRAPH_ANYWHERE std::int64_t clocks_moved(std::int64_t from,
                                                             std::int64_t to) const {
    constexpr std::int64_t ahead = Channels::of_a_time - 1;
    return static_cast<std::int64_t>(time(to)[ahead] - time(from)[ahead]);
  }

  /// The first step that the lags of the window which ends at `last` may read.
  [[nodiscard]] HALOGRAPH_ANYWHERE std::int64_t earliest_lag(std::int64_t last) const {
    return last + 1 - batch_.window - batch_.channels.lag_reach();
  }

  /// Readings at the same point of earlier seasons.
  struct Lags {
    double latest = NAN;
    double median = NAN;
  };
  /// Of `step`, from the steps up to `last`. NaN if none of them has a reading. A season that spans
  /// a change of the clocks is as much longer or shorter.
  [[nodiscard]] HALOGRAPH_ANYWHERE Lags lags(std::int64_t step, std::int64_t season,
                                             std::int64_t last) const {
    std::int64_t near =
        step - (step - season > last ? (step - last + season - 1) / season * season : season);
    const std::int64_t earliest = earliest_lag(last);
    Lags found;
    double sorted[Channels::lag_seasons] = {};
    int count = 0;
    for (int back = 0; back < Channels::lag_seasons && has(near); ++back, near -= season) {
      const std::int64_t same = near + clocks_moved(near, step);
      if (same > last || same < earliest || !observed(same)) continue;
      const bool clocks_skipped_it = same != near && clocks_moved(near, same) != 0;
      if (clocks_skipped_it) continue;
      const double reading = value(same);
      if (count == 0) found.latest = reading;
      int at = count++;
      for (; at > 0 && sorted[at - 1] > reading; --at) sorted[at] = sorted[at - 1];
      sorted[at] = reading;
    }
    if (count > 0) found.median = (sorted[(count - 1) / 2] + sorted[count / 2]) / 2;
    return found;
  }

  /// The units of the window that ends at `last`.
  [[nodiscard]] HALOGRAPH_ANYWHERE CellFrame frame(std::int64_t last) const {
    const CellScale& usual = scale();
    if (!batch_.channels.own_units) return {usual.centre, usual.spread, usual.centre, usual.spread};
    const double anchor = value(last);
    if (std::isnan(anchor)) return {usual.centre, 0, usual.centre, usual.spread};
    if (usual.gain == 0) return {anchor, 0, usual.centre, usual.spread};
    const double mean = mean_of_window(last);
    const double foreign = usual.own ? beyond_usual((mean - usual.centre) / usual.spread) : 0;
    const double change = change_in_window(last, foreign);
    CellFrame frame{anchor, change > 0 ? usual.gain * change : usual.idle_unit, 0, usual.spread};
    // A series that mostly rests is expected back there, and a spike must be few units from it.
    if (rests_in_window(last)) {
      const double spike = std::abs(anchor - usual.rest) / 2;
      frame.anchor = usual.rest;
      if (spike > frame.unit) frame.unit = spike;
    }

    // A series that moves far more or less than is usual gets a spread to match. One that has left
    // the usual range is shown nearer to the centre the further off it is, since a network has not
    // learned what such a level means.
    const double ratio = change / usual.change;
    const double leeway = 8 - 7 * foreign;
    if (change > 0) frame.spread *= ratio / within(ratio, 1 / leeway, leeway);
    const double level = (mean - usual.centre) / frame.spread;
    const double shown = usual.trust * (1 - within(beyond_usual(level), foreign, 1));
    frame.centre = mean - shown * within(level, usual.lowest, usual.highest) * frame.spread;
    return frame;
  }

 private:
  /// From 0 within the usual range to 1 a whole width outside it.
  [[nodiscard]] HALOGRAPH_ANYWHERE double beyond_usual(double level) const {
    const CellScale& usual = scale();
    const double off = std::abs(level - within(level, usual.lowest, usual.highest));
    return within(off / (usual.highest - usual.lowest), 0, 1);
  }

  [[nodiscard]] HALOGRAPH_ANYWHERE bool rests_in_window(std::int64_t last) const {
    for (std::int64_t step = last; scale().rest < HUGE_VAL && step > last - batch_.window; --step) {
      if (value(step) == scale().rest) return true;
    }
    return false;
  }

  [[nodiscard]] HALOGRAPH_ANYWHERE double mean_of_window(std::int64_t last) const {
    double sum = 0;
    double count = 0;
    for (std::int64_t step = last; step > last - batch_.window && !std::isnan(value(step));
         --step) {
      sum += value(step);
      ++count;
    }
    return sum / count;
  }

  /// The sizes of the changes in a window. The two largest are capped, so that a jump of the level
  /// does not blur all else.
  struct Changes {
    double sum = 0;
    double count = 0;
    double largest = 0;
    bool several = false;  ///< Whether three are not 0.
  };
  [[nodiscard]] HALOGRAPH_ANYWHERE Changes changes_until(std::int64_t last, double cap) const {
    double largest[3] = {};
    Changes changes;
    for (std::int64_t step = last; step > last - batch_.window + 1; --step) {
      double change = std::abs(value(step) - value(step - 1));
      if (std::isnan(change) || !observed(step)) continue;
      for (double& held : largest) {
        const double lesser = change < held ? change : held;
        held = change < held ? held : change;
        change = lesser;
      }
      changes.sum += change;
      ++changes.count;
    }
    cap = largest[2] > cap ? largest[2] : cap;
    for (const double held : largest) changes.sum += held < cap ? held : cap;
    changes.largest = largest[0];
    changes.several = largest[2] > 0;
    return changes;
  }

  /// The change that the window's unit rests on. A network learns best in steady units, so a cell
  /// keeps its usual one unless the window is far livelier, far calmer or at a `foreign` level.
  [[nodiscard]] HALOGRAPH_ANYWHERE double change_in_window(std::int64_t last,
                                                           double foreign) const {
    constexpr double usual_counts_as = 8;
    constexpr double far_livelier = 3;
    constexpr double far_calmer = 20;
    const double usual = scale().own ? scale().change : batch_.series.changes[index(last)];
    const Changes changes = changes_until(last, 5 * usual);
    const double mean = (changes.sum + usual_counts_as * usual) / (changes.count + usual_counts_as);
    if (!scale().own) return mean;
    const double steady = mean > far_livelier * usual ? mean / far_livelier : usual;
    if (!changes.several) return steady;
    const double share = far_calmer * changes.largest < usual ? 1 : foreign;
    return (1 - share) * steady + share * changes.sum / changes.count;
  }

  const WindowBatch& batch_;
  std::int64_t sample_;
  WindowPlace place_;
  std::int64_t cell_;
};

/// The steps that one of `count` threads writes for a cell.
struct EveryNth {
  int first = 0;
  int count = 1;
};

template <class T>
HALOGRAPH_ANYWHERE void write_targets(const FrameWindows& op, const WindowCell& cell,
                                      const CellFrame& frame, std::int64_t first, EveryNth own) {
  const CellScale& usual = cell.scale();
  double weight = frame.unit > 0 ? usual.weight : 0;
  if (usual.own && weight > 0) weight *= within(frame.unit / (usual.gain * usual.change), 0, 10);
  for (std::int64_t ahead = own.first; ahead < op.batch.channels.horizon; ahead += own.count) {
    const std::int64_t at = first + op.batch.channels.output(ahead, 0);
    const bool observed = cell.observed(op.step + 1 + ahead);
    const double change = cell.value(op.step + 1 + ahead) - frame.anchor;
    const double value = observed && frame.unit > 0 ? change / frame.unit : 0;
    reinterpret_cast<T*>(op.values)[at] =
        op.batch.channels.own_units ? within(value, -1e3, 1e3) : value;
    reinterpret_cast<T*>(op.mask)[at] = observed ? 1 : 0;
    reinterpret_cast<T*>(op.weights)[at] = weight;
    reinterpret_cast<T*>(op.sizes)[at] = within(frame.unit / usual.size, 0, 1e24);
    reinterpret_cast<T*>(op.anchors)[at] =
        frame.unit > 0 ? within(frame.anchor / frame.unit, -1e24, 1e24) : 0;
  }
}

/// `out` is the target's first channel among the lags.
template <class T>
HALOGRAPH_ANYWHERE void write_lags(const FrameWindows& op, const WindowCell& cell,
                                   const CellFrame& frame, T* out, EveryNth own) {
  const Channels& channels = op.batch.channels;
  const std::int64_t block = channels.lag_block();
  for (std::int64_t k = 0; k < channels.season_count(); ++k, out += 3 * block) {
    // After a shift of the level, earlier seasons would only pull the forecast back.
    const double then = cell.lags(op.step, channels.seasons[k], op.step).median;
    const bool usable = frame.unit > 0 && !(std::abs(then - frame.anchor) > 10 * frame.unit);
    for (std::int64_t i = own.first; i < Channels::lag_lead + channels.horizon; i += own.count) {
      const std::int64_t step = op.step + 1 - Channels::lag_lead + i;
      const WindowCell::Lags lags = cell.lags(step, channels.seasons[k], op.step);
      const bool ahead = step > op.step;
      const bool shown = usable && !std::isnan(lags.latest) && (ahead || cell.observed(step));
      const double from = ahead ? frame.anchor : cell.value(step);
      T* slot = out + i * channels.targets;
      slot[0] = shown ? squashed((lags.latest - from) / frame.unit, 3) : 0;
      slot[block] = shown ? squashed((lags.median - from) / frame.unit, 3) : 0;
      slot[2 * block] = shown ? 1 : 0;
    }
  }
}

/// Each cell writes its own part of a row, and the first what belongs to the node or the times.
template <class T>
HALOGRAPH_ANYWHERE void write_ahead(const FrameWindows& op, const WindowCell& cell,
                                    const CellFrame& frame, Split at, EveryNth own) {
  const Channels& channels = op.batch.channels;
  const auto [row, feature] = at;
  T* out = reinterpret_cast<T*>(op.ahead) + row * channels.ahead();
  for (int i = own.first; feature == 0 && i < Channels::harmonics; i += own.count)
    out[i] = cell.time(op.step + 1)[Channels::calendar + i];
  for (std::int64_t i = own.first; feature == 0 && i < channels.statics; i += own.count)
    out[channels.ahead_statics() + i] = cell.statics()[i];
  if (feature < channels.targets)
    write_lags(op, cell, frame, out + channels.ahead_lags() + feature, own);
  const std::int64_t first_known = channels.covariates - channels.known_covariates;
  for (std::int64_t ahead = own.first; ahead < channels.horizon; ahead += own.count) {
    const std::int64_t step = op.step + 1 + ahead;
    for (int i = 0; feature == 0 && i < Channels::calendar; ++i)
      out[channels.ahead_calendar(ahead) + i] = cell.time(step)[i];
    for (std::int64_t i = 0; feature == 0 && i < channels.known_covariates; ++i)
      out[channels.ahead_covariates(ahead) + i] = cell.covariates(step)[first_known + i];
    if (!channels.is_known(feature)) continue;
    out[channels.ahead_level(ahead, feature)] = cell.level(step, frame);
    out[channels.ahead_flag(ahead, feature)] = cell.flag(step);
  }
}

HALOGRAPH_ANYWHERE std::int64_t element_count(const FrameWindows& op) {
  return op.rows * op.batch.channels.features;
}

HALOGRAPH_ANYWHERE void find_frame(const FrameWindows& op, std::int64_t i) {
  const auto [row, feature] = split(i, op.batch.channels.features);
  op.frames[i] = WindowCell(op.batch, row, feature).frame(op.step);
}

template <class T>
HALOGRAPH_ANYWHERE void write_in_frame(const FrameWindows& op, std::int64_t i, EveryNth own) {
  const Split at = split(i, op.batch.channels.features);
  const auto [row, feature] = at;
  const WindowCell cell(op.batch, row, feature);
  const CellFrame frame = op.frames[i];
  if (feature < op.batch.channels.targets)
    write_targets<T>(op, cell, frame, row * op.batch.channels.outputs() + feature, own);
  if (op.ahead != nullptr) write_ahead<T>(op, cell, frame, at, own);
}

template <class T>
HALOGRAPH_ANYWHERE void compute_element(const FrameWindows& op, std::int64_t i) {
  find_frame(op, i);
  write_in_frame<T>(op, i, {});
}

/// Here an element is one step of a cell.
HALOGRAPH_ANYWHERE std::int64_t element_count(const GatherWindows& op) {
  return op.steps * op.rows * op.batch.channels.features;
}

template <class T>
HALOGRAPH_ANYWHERE void compute_element(const GatherWindows& op, std::int64_t i) {
  const WindowBatch& batch = op.batch;
  const Channels& channels = batch.channels;
  const std::int64_t features = channels.features;
  const auto [line, feature] = split(i, features);
  const auto [steps_in, row] = split(line, op.rows);
  const std::int64_t step = op.first_step + steps_in;
  const WindowCell cell(batch, row, feature);
  const CellFrame& frame = op.frames[row * features + feature];
  T* out = reinterpret_cast<T*>(op.out) + line * channels.inputs();
  out[channels.first_flag() + feature] = cell.flag(step);
  for (int k = 0; feature == 0 && k < Channels::calendar; ++k)
    out[channels.first_calendar() + k] = cell.time(step)[k];
  for (std::int64_t k = 0; feature == 0 && k < channels.covariates; ++k)
    out[channels.first_covariate() + k] = cell.covariates(step)[k];
  for (std::int64_t k = 0; feature == 0 && k < channels.statics; ++k)
    out[channels.first_static() + k] = cell.statics()[k];
  out[channels.first_level() + feature] = cell.level(step, frame);
  if (!channels.own_units) return;
  const double change = cell.value(step) - (op.stepwise ? cell.value(step - 1) : frame.anchor);
  out[feature] = frame.unit > 0 && !std::isnan(change) ? squashed(change / frame.unit, 1) : 0;
}

}  // namespace halograph::kernels
