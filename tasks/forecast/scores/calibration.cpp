#include "forecast/scores/calibration.hpp"

#include <algorithm>
#include <cmath>

#include <halograph/graph/host_threads.hpp>

#include "forecast/scores/seasons.hpp"

namespace halograph {
namespace {

constexpr double median = 0.5;
/// The factors that are tallied run from 1/4 to 8, with two to each doubling.
constexpr std::int64_t rungs = 11;
constexpr double rung_of_1 = 4;

double factor_at(double rung) { return std::exp2((rung - rung_of_1) / 2); }

/// A horizon's errors go together, so it takes dozens to show a tenth of them.
std::int64_t most_tallies(const Channels& channels) {
  return std::max<std::int64_t>(144 / channels.horizon, 48);
}

/// Where sums that fall from rung to rung reach 0.
double root_of(const std::array<double, rungs>& excess) {
  if (excess[0] <= 0) return 0;
  for (std::int64_t i = 1; i < rungs; ++i) {
    if (excess[i] <= 0) return static_cast<double>(i) + excess[i] / (excess[i - 1] - excess[i]);
  }
  return rungs - 1;
}

}  // namespace

kernels::Quantiles quantiles_at(const std::vector<double>& levels) {
  return {std::ssize(levels), std::ranges::lower_bound(levels, median) - levels.begin(),
          levels.end() - std::ranges::upper_bound(levels, median)};
}

Calibration::Calibration(const Channels& channels, std::vector<double> levels, Cadence cadence,
                         std::int64_t from)
    : channels_(channels),
      levels_(std::move(levels)),
      quantiles_(quantiles_at(levels_)),
      cadence_(std::move(cadence)),
      from_(from) {}

std::int64_t Calibration::memory(const Channels& channels) {
  return (most_tallies(channels) + 1) * channels.horizon;
}

std::int64_t Calibration::bytes_a_node(const Channels& channels) {
  return (most_tallies(channels) + 1) * channels.targets * 2 * rungs * std::int64_t{sizeof(float)};
}

std::int64_t Calibration::width() const { return channels_.targets * 2 * rungs; }

bool Calibration::checks(std::int64_t time) const {
  return time >= from_ && steps_between(cadence_, from_, time) % channels_.horizon == 0;
}

double Calibration::share_beyond(int side) const {
  const double share = side == 0 ? levels_.front() : 1 - levels_.back();
  return share < median ? share : 0;
}

double Calibration::centre(const double* output, const Extent& bounds) const {
  const auto at = [&](std::int64_t block) { return output[block * channels_.outputs()]; };
  return quantiles_.centre(at, bounds.low, bounds.high);
}

void Calibration::tally(const LocalSeries& series, std::int64_t row, std::int64_t origin,
                        const double* predicted, float* out) const {
  std::fill_n(out, width(), 0);
  for (std::int64_t i = 0; i < channels_.outputs(); ++i) {
    const std::int64_t step = origin + i / channels_.targets;
    const std::int64_t target = i % channels_.targets;
    const std::int64_t cell = row * channels_.features + target;
    if (!series.observed(step, cell)) continue;
    const double middle = centre(predicted + i, series.bounds(origin - 1, cell));
    const kernels::CellScale& scale = series.scales()[cell];
    for (const int side : {0, 1}) {
      const double sign = side == 0 ? -1 : 1;
      const std::int64_t block = side == 0 ? 1 : std::ssize(levels_);
      const double gap = sign * (predicted[block * channels_.outputs() + i] - middle);
      if (!(gap > 0) || share_beyond(side) == 0) continue;
      // No factor can mend an interval that has next to no width, as on a quiet night.
      const double weight = scale.own ? std::min(1.0, 4 * gap / (scale.gain * scale.change)) : 1;
      const double needed = sign * (series.latest(step, cell) - middle) / gap;
      const double rung = needed > 0 ? rung_of_1 + 2 * std::log2(needed) : -1;
      float* own = out + (target * 2 + side) * rungs;
      for (std::int64_t k = 0; k < rungs; ++k) {
        const double outside = std::clamp(rung - static_cast<double>(k) + 0.5, 0.0, 1.0);
        own[k] += static_cast<float>(weight * (outside - share_beyond(side)));
      }
    }
  }
}

std::vector<float> Calibration::tally_all(const LocalSeries& series, std::int64_t origin,
                                          const std::vector<double>& predicted) const {
  const std::int64_t each = (1 + std::ssize(levels_)) * channels_.outputs();
  std::vector<float> tallies(series.nodes() * width());
  const auto tally_rows = [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t row = first; row < last; ++row)
      tally(series, row, origin, &predicted[row * each], &tallies[row * width()]);
  };
  for_each_range(series.nodes(), rungs * std::ssize(predicted), tally_rows);
  return tallies;
}

void Calibration::add(std::vector<float> tallies) {
  tallies_.push_back(std::move(tallies));
  if (std::ssize(tallies_) > most_tallies(channels_)) tallies_.pop_front();
  find_factors();
}

/// Until the tallies say otherwise, the intervals are taken to be right, with logistic tails. That
/// belief counts for a sixth of a full memory at first, and fades as the memory fills.
void Calibration::find_factors() {
  const auto most = static_cast<double>(most_tallies(channels_));
  const double belief = static_cast<double>(channels_.horizon) *
                        (0.01 * most + (most - static_cast<double>(tallies_.size())) / 6);
  std::array<std::array<double, rungs>, 2> believed{};
  for (const int side : {0, 1}) {
    const double share = share_beyond(side);
    for (std::int64_t k = 0; share > 0 && k < rungs; ++k) {
      const double odds = std::pow((1 - share) / share, factor_at(static_cast<double>(k)));
      believed[side][k] = belief * (1 / (1 + odds) - share);
    }
  }
  std::vector<float> factors(tallies_.back().size() / rungs);
  const auto find = [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t i = first; i < last; ++i) {
      std::array<double, rungs> excess = believed[i % 2];
      for (const std::vector<float>& one : tallies_) {
        for (std::int64_t k = 0; k < rungs; ++k) excess[k] += one[i * rungs + k];
      }
      factors[i] = static_cast<float>(factor_at(root_of(excess)));
    }
  };
  for_each_range(std::ssize(factors), std::ssize(tallies_) * std::ssize(tallies_.back()), find);
  factors_ = std::make_shared<const std::vector<float>>(std::move(factors));
}

void Calibration::apply(const std::vector<float>& factors, const LocalSeries& series,
                        std::int64_t row, std::int64_t origin, double* predicted) const {
  for (std::int64_t i = 0; i < channels_.outputs(); ++i) {
    const std::int64_t target = i % channels_.targets;
    const double middle =
        centre(predicted + i, series.bounds(origin - 1, row * channels_.features + target));
    const float* own = &factors[(row * channels_.targets + target) * 2];
    for (std::int64_t k = 0; k < quantiles_.count; ++k) {
      double& quantile = predicted[(k + 1) * channels_.outputs() + i];
      quantile = quantiles_.stretched(k, quantile, middle, own);
    }
  }
}

void Calibration::write(Hdf5File& file) const {
  if (tallies_.empty()) return;
  std::vector<float> all;
  for (const std::vector<float>& one : tallies_) all.insert(all.end(), one.begin(), one.end());
  file.write("tallies", all, {std::ssize(tallies_), std::ssize(tallies_[0])});
}

void Calibration::read(const Hdf5File& file, std::int64_t nodes) {
  if (!file.has("tallies")) return;
  const std::vector<float> all = file.read<float>("tallies");
  const std::int64_t each = nodes * width();
  if (all.empty() || std::ssize(all) % each != 0 ||
      std::ssize(all) / each > most_tallies(channels_) ||
      !std::ranges::all_of(all, [](float value) { return std::isfinite(value); }))
    file.reject("its tallies of intervals do not fit its nodes");
  for (auto first = all.begin(); first != all.end(); first += each)
    tallies_.emplace_back(first, first + each);
  find_factors();
}

}  // namespace halograph
