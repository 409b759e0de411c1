#include "forecast/windows/rollout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace halograph {
namespace {

void require_finite(double value) {
  if (!std::isfinite(value)) throw Error("the model's forecast is not a finite number");
}

}  // namespace

int Rollout::usual_steps(std::int64_t horizon, const std::function<bool(std::int64_t)>& closed) {
  // Some time of each week or year is open, but a stray cadence must not make this endless.
  constexpr std::int64_t longest_wait = 1 << 20;
  std::int64_t wait = 0;
  while (wait < longest_wait && closed(wait)) ++wait;
  return static_cast<int>(wait >= horizon && wait < longest_wait ? horizon + wait : horizon);
}

Rollout::Rollout(std::shared_ptr<const LocalSeries> past, std::vector<double> known,
                 const Options& options)
    : channels_(past->channels()),
      kept_(options.kept),
      blocks_(1 + options.quantiles),
      calibration_(options.calibration),
      factors_(options.factors),
      read_(options.read),
      past_(std::move(past)),
      series_(past_),
      known_(std::move(known)),
      origin_(series_->steps()),
      end_(origin_),
      steps_(options.steps < 0 ? channels_.horizon : options.steps) {
  const auto closed = [&](std::int64_t ahead) {
    return options.closed(series_->time_of(origin_ + ahead));
  };
  if (options.steps < 0 && channels_.known == 0) steps_ = usual_steps(channels_.horizon, closed);
  for (std::int64_t ahead = 0; ahead < whole_horizons(steps_, channels_); ++ahead)
    closed_.push_back(closed(ahead));
  if (const Covariates* covariates = series_->covariates()) {
    covariates->require(
        {origin_ - options.read, origin_}, {origin_, origin_ + std::ssize(closed_)},
        [&](std::int64_t step) { return series_->cadence().format(series_->time_of(step)); });
  }
  skip_closed();
  if (!takes_one_run()) make_room();
}

void Rollout::make_room() {
  doubt_.resize(series_->nodes() * blocks_ * channels_.targets);
  first_doubt_.resize(doubt_.size());
  values_.resize(closed_.size() * doubt_.size(), NAN);
}

Rollout::Lacks Rollout::lacks() const {
  Lacks found;
  const std::int64_t nodes = series_->nodes();
  for (std::int64_t node = 0; node < nodes; ++node) {
    for (std::int64_t target = 0; target < channels_.targets; ++target) {
      const auto note = [&](Lack lack) { found.push_back({node, target, lack}); };
      const Track& track = past_->track(node * channels_.features + target);
      if (track.doubts > 0) note(Lack::wild);
      const kernels::CellScale& scale = past_->scales()[node * channels_.features + target];
      if (channels_.own_units && scale.gain == 0 && track.range.width() > 0) note(Lack::flat);
      if (track.silence >= read_) note(ended(node, target) ? Lack::ended : Lack::silent);
    }
    for (std::int64_t step = 0; channels_.known > 0 && step < std::ssize(closed_); ++step) {
      const auto given =
          std::span(known_).subspan((step * nodes + node) * channels_.known, channels_.known);
      if (!closed_[step] &&
          std::ranges::any_of(given, [](double value) { return std::isnan(value); }))
        found.push_back({node, 0, Lack::known});
    }
  }
  return found;
}

void Rollout::blank(std::vector<double>& values, std::span<const NodeId> nodes,
                    const Lacks& lacks) const {
  const std::int64_t columns = blocks_ * channels_.targets;
  const std::int64_t each_step = std::ssize(nodes) * columns;
  values.resize(steps_ * each_step);
  const auto fill = [&](double value) {
    for (std::int64_t step = 0; step < steps_; ++step) {
      if (closed_[step]) std::fill_n(&values[step * each_step], each_step, value);
      for (const auto& [row, target, lack] : lacks) {
        for (std::int64_t i = target; lack == Lack::ended && i < columns; i += channels_.targets)
          values[step * each_step + number(nodes[row]) * columns + i] = value;
      }
    }
  };
  fill(0);
  double zero = 0;
  const double* all = values.data();
#pragma omp simd simdlen(8) reduction(+ : zero)
  for (std::int64_t i = 0; i < steps_ * each_step; ++i) zero += 0 * all[i];
  require_finite(zero);
  fill(NAN);
}

std::vector<double> Rollout::known_readings() const {
  std::vector<double> readings(channels_.horizon * series_->cells(), NAN);
  auto next = known_.begin() + (end() - origin_) * series_->nodes() * channels_.known;
  for (std::int64_t row = 1; row <= channels_.horizon * series_->nodes();
       ++row, next += channels_.known)
    std::copy_n(next, channels_.known,
                readings.begin() + row * channels_.features - channels_.known);
  return readings;
}

std::shared_ptr<const LocalSeries> Rollout::inputs() const {
  if (channels_.known == 0) return series_;
  const auto longer = std::make_shared<LocalSeries>(*series_);
  longer->use_doubles();
  longer->append(known_readings(), channels_.horizon);
  return longer;
}

std::vector<double> Rollout::at_rest(double idle) const {
  const std::int64_t width = blocks_ * channels_.outputs();
  std::vector<double> predicted(series_->nodes() * width, idle);
  for (std::int64_t i = 0; std::isnan(idle) && i < std::ssize(predicted); ++i)
    predicted[i] = series_->track(i / width * channels_.features + i % channels_.targets).last;
  return predicted;
}

/// A quantile's gap from the forecast is the model's own, and that of what was fed back, added as
/// independent errors are. Forecasts are smoother than readings, and would make the model too sure,
/// so its own gap grows at least as it did in the first horizon.
void Rollout::add_cell(std::int64_t node, std::int64_t target, std::span<const double> predicted,
                       std::vector<double>& readings) {
  const std::int64_t done = end() - origin_;
  const std::int64_t cell = node * channels_.features + target;
  const Extent bounds = series_->bounds(end() - 1, cell);
  const auto at = [&](std::int64_t block, std::int64_t ahead) {
    const double value = predicted[(node * blocks_ + block) * channels_.outputs() +
                                   ahead * channels_.targets + target];
    require_finite(value);
    return value;
  };
  bool bounded = false;
  const auto keep = [&](std::int64_t column, std::int64_t ahead, double value) {
    const double within = std::clamp(value, bounds.low, bounds.high);
    bounded = bounded || within != value;
    return values_[(done + ahead) * doubt_.size() + column] = within;
  };
  // Rounding must not make a flat forecast look like a very calm series when it is read.
  const double rounding = 1e-4 * series_->scales()[cell].change;
  double fed = series_->track(cell).last;
  for (std::int64_t ahead = 0; ahead < channels_.horizon; ++ahead) {
    if (closed_[done + ahead]) continue;
    const double value = keep(node * blocks_ * channels_.targets + target, ahead, at(0, ahead));
    if (!(std::abs(value - fed) < rounding)) fed = value;
    if (!readings.empty()) readings[ahead * series_->cells() + cell] = fed;
  }
  for (std::int64_t block = 1; block < blocks_; ++block) {
    const std::int64_t column = (node * blocks_ + block) * channels_.targets + target;
    const double before = doubt_[column];
    for (std::int64_t ahead = 0; ahead < channels_.horizon; ++ahead) {
      if (closed_[done + ahead]) continue;
      const double gap = at(block, ahead) - at(0, ahead);
      const double least =
          std::abs(first_doubt_[column]) *
          std::sqrt(static_cast<double>(ahead + 1) / static_cast<double>(channels_.horizon));
      doubt_[column] =
          std::copysign(std::hypot(before, std::max(std::abs(gap), least)), gap + before);
      keep(column, ahead, at(0, ahead) + doubt_[column]);
    }
    if (before == 0) first_doubt_[column] = doubt_[column];
  }
  if (bounded) sensitive_.push_back(node);
}

void Rollout::add(std::vector<double> predicted) {
  make_room();
  for (std::int64_t node = 0; factors_ && node < series_->nodes(); ++node) {
    calibration_->apply(*factors_, *series_, node, end_,
                        &predicted[node * blocks_ * channels_.outputs()]);
  }
  const bool last = end_ + channels_.horizon >= origin_ + steps_;
  std::vector<double> readings = last ? std::vector<double>() : known_readings();
  for (std::int64_t node = 0; node < series_->nodes(); ++node) {
    for (std::int64_t target = 0; target < channels_.targets; ++target) {
      if (!ended(node, target)) add_cell(node, target, predicted, readings);
    }
  }
  feed(std::move(readings));
  skip_closed();
}

void Rollout::feed(std::vector<double> readings) {
  end_ += channels_.horizon;
  if (done()) return;
  if (!own_) {
    series_ = own_ = std::make_shared<LocalSeries>(*series_);
    own_->use_doubles();
    own_->hold_covariates();
  }
  own_->append(std::move(readings), channels_.horizon);
  for (std::int64_t step = end_ - channels_.horizon; step < end_; ++step) {
    for (std::int64_t cell = 0; cell < series_->cells(); ++cell) {
      if (series_->belief(step, cell) > Belief::believed)
        sensitive_.push_back(cell / channels_.features);
    }
  }
  own_->keep_last(kept_);
}

void Rollout::skip_closed() {
  while (!done()) {
    const auto first = closed_.begin() + (end() - origin_);
    if (std::find(first, first + channels_.horizon, false) != first + channels_.horizon) break;
    feed(known_readings());
  }
}

std::int64_t Rollout::closed_steps() const {
  return std::count(closed_.begin(), closed_.begin() + steps_, true);
}

std::span<const double> Rollout::values() const {
  return std::span(values_).first(steps_ * doubt_.size());
}

std::vector<std::string> forecast_columns(const TrainedModel& model) {
  std::vector<std::string> columns = model.targets();
  const std::int64_t targets = std::ssize(columns);
  for (const double level : model.settings.quantiles) {
    for (std::int64_t i = 0; i < targets; ++i)
      columns.push_back(fmt::format("{}_q{}", columns[i], level));
  }
  return columns;
}

}  // namespace halograph
