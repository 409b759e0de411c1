#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include <halograph/models/seasons.hpp>

namespace halograph {
namespace {

constexpr std::int64_t most_nodes = 32;
constexpr std::int64_t most_origins = 300;
/// Of the error without seasons. One that is picked from thousands of lags must not win by chance.
constexpr double clear_win = 0.9;
/// In units. No wild reading counts for more.
constexpr double largest_error = 10;

/// One target of one node until the test part, in units of its usual change over a horizon.
using Series = std::vector<double>;

/// NaN if there are no numbers.
double median_of(std::vector<double> values) {
  std::erase_if(values, [](double value) { return std::isnan(value); });
  if (values.empty()) return NAN;
  std::ranges::sort(values);
  return std::midpoint(values[(values.size() - 1) / 2], values[values.size() / 2]);
}

/// Of evenly spaced nodes, without those that never move.
std::vector<Series> sample_of(const Dataset& dataset, const Channels& channels, Range validation) {
  const std::int64_t count = std::min(most_nodes, dataset.nodes());
  std::vector<NodeId> nodes(count);
  for (std::int64_t i = 0; i < count; ++i)
    nodes[i] = NodeId{static_cast<std::int32_t>(i * dataset.nodes() / count)};
  const auto values = dataset.sequences[0].readings.read<double>(nodes, {0, validation.end});
  std::vector<Series> sample;
  for (std::int64_t i = 0; i < count; ++i) {
    Series series(validation.end);
    std::vector<double> changes;
    for (std::int64_t step = 0; step < validation.end; ++step) {
      series[step] = values[(step * count + i) * channels.features + i % channels.targets];
      if (step < channels.horizon || step >= validation.begin) continue;
      for (const std::int64_t back : {std::int64_t{1}, channels.horizon}) {
        if (const double change = std::abs(series[step] - series[step - back]); change > 0)
          changes.push_back(change);
      }
    }
    const double unit = median_of(std::move(changes));
    if (std::isnan(unit)) continue;
    for (double& value : series) value /= unit;
    sample.push_back(std::move(series));
  }
  return sample;
}

/// For each of the `lags`, the mean product of the training part's changes over `apart` steps and
/// those that many steps before.
std::vector<double> likeness_at(const std::vector<Series>& sample, std::int64_t training,
                                std::int64_t apart, const std::vector<std::int64_t>& lags) {
  const std::int64_t steps = std::max<std::int64_t>(training - apart, 0);
  std::vector<double> likeness(lags.size());
  for (const Series& series : sample) {
    std::vector<double> changes(steps);
    for (std::int64_t i = 0; i < steps; ++i) {
      const double change = series[i + apart] - series[i];
      changes[i] = std::isnan(change) ? 0 : std::clamp(change, -largest_error, largest_error);
    }
    for (std::size_t k = 0; k < lags.size() && lags[k] < steps; ++k) {
      // The latest few thousand say enough.
      const std::int64_t pairs = std::min<std::int64_t>(steps - lags[k], 6000);
      likeness[k] += std::inner_product(changes.end() - pairs, changes.end(),
                                        changes.end() - pairs - lags[k], 0.0) /
                     static_cast<double>(pairs);
    }
  }
  return likeness;
}

/// The first peak that is nearly the highest, since a season's multiples repeat as well as it does.
/// Before it comes the highest peak that divides it, if that is half as high.
std::vector<std::int64_t> repeats_of(const std::vector<Series>& sample, std::int64_t training) {
  constexpr std::int64_t longest = 2100;
  std::vector<std::int64_t> lags(std::min(training / 3, longest) + 2);
  std::iota(lags.begin(), lags.end(), 0);
  // Changes over a few steps hold less of the noise than those over one, and still no trend.
  const std::vector<double> likeness = likeness_at(sample, training, 3, lags);
  std::vector<std::int64_t> peaks;
  for (std::int64_t lag = 2; lag + 1 < std::ssize(likeness); ++lag) {
    if (likeness[lag] > std::max(likeness[lag - 1], 0.0) && likeness[lag] >= likeness[lag + 1])
      peaks.push_back(lag);
  }
  if (peaks.empty()) return {};
  const auto height = [&](std::int64_t lag) { return likeness[lag]; };
  const double highest = height(std::ranges::max(peaks, {}, height));
  const std::int64_t season =
      *std::ranges::find_if(peaks, [&](std::int64_t lag) { return height(lag) >= 0.9 * highest; });
  std::erase_if(peaks, [&](std::int64_t lag) {
    return lag >= season || season % lag != 0 || height(lag) < highest / 2;
  });
  if (peaks.empty()) return {season};
  return {std::ranges::max(peaks, {}, height), season};
}

/// The error of forecasting what is `usual(series, step, origin)`, plus a share of how far the last
/// reading was from that. Each step of the horizon gets the best of a few shares.
template <class Usual>
double error_of(const std::vector<Series>& sample, Range origins, std::int64_t horizon,
                const Usual& usual) {
  constexpr std::array shares = {0.0, 0.25, 0.5, 0.75, 1.0};
  double total = 0;
  for (std::int64_t ahead = 0; ahead < horizon; ++ahead) {
    std::array<double, shares.size()> errors{};
    for (std::size_t i = 0; i < sample.size(); ++i) {
      for (std::int64_t origin = origins.begin; origin < origins.end;
           origin += 1 + origins.size() / most_origins) {
        const double last = sample[i][origin - 1];
        const double truth = sample[i][origin + ahead];
        if (std::isnan(last + truth)) continue;
        const double before = usual(i, origin - 1, origin);
        const double then = usual(i, origin + ahead, origin);
        for (std::size_t k = 0; k < shares.size(); ++k) {
          const double forecast = then + shares[k] * (last - before);
          errors[k] +=
              std::min(std::abs((std::isnan(forecast) ? last : forecast) - truth), largest_error);
        }
      }
    }
    total += std::ranges::min(errors);
  }
  return total;
}

}  // namespace

std::vector<std::int64_t> calendar_seasons(const Cadence& cadence) {
  if (cadence.clock == Clock::index) return {};
  constexpr std::int64_t day = microseconds_a_day;
  const std::vector<std::int64_t> spans = cadence.spacing == Spacing::fixed
                                              ? std::vector{day, 7 * day, 364 * day}
                                              : std::vector{std::int64_t{12}};
  std::vector<std::int64_t> seasons;
  for (const std::int64_t span : spans) {
    if (span > cadence.step && span % cadence.step == 0) seasons.push_back(span / cadence.step);
  }
  return seasons;
}

bool weekday_may_matter(const Dataset& dataset, const ModelSettings& settings) {
  const Cadence& cadence = dataset.cadence;
  if (cadence.clock == Clock::index || cadence.spacing != Spacing::fixed ||
      microseconds_a_day % cadence.step != 0)
    return true;
  const std::int64_t day = microseconds_a_day / cadence.step;
  const std::int64_t training = steps_in(dataset, 0, Part::train).end;
  if (training < 2 * 7 * day || training >= 8 * 7 * day) return true;
  const std::vector<double> likeness = likeness_at(
      sample_of(dataset, settings.channels(std::ssize(dataset.features)), {training, training}),
      training, std::max<std::int64_t>(day / 8, 1),
      {0, 2 * day, 3 * day, 4 * day, 5 * day, 7 * day});
  const double other_days = std::accumulate(likeness.begin() + 1, likeness.end() - 1, 0.0) / 4;
  // As a correlation. Chance gives a few hundredths.
  constexpr double least_lead = 0.07;
  return likeness.back() - other_days >= least_lead * likeness[0];
}

std::vector<int> find_seasons(const Dataset& dataset, const ModelSettings& settings) {
  const Range validation = steps_in(dataset, 0, Part::validation);
  Range origins = origins_in(dataset, 0, Part::validation, settings.size);
  // The end of the training part then judges alone.
  if (origins.size() == 0)
    origins.begin = origins.end = origins_in(dataset, 0, Part::train, settings.size).end;
  const Channels channels = settings.channels(std::ssize(dataset.features));
  const std::vector<Series> sample = sample_of(dataset, channels, validation);
  // So it does after an outage.
  const auto is_unread = [&](std::int64_t step) {
    return std::ranges::all_of(sample, [&](const Series& own) { return std::isnan(own[step]); });
  };
  while (origins.end > 1 && is_unread(origins.end - 2)) --origins.end;
  origins.begin = std::min(origins.begin, origins.end);
  const bool undated = dataset.cadence.clock == Clock::index;
  std::vector<std::int64_t> seasons =
      undated ? repeats_of(sample, validation.begin) : calendar_seasons(dataset.cadence);
  std::erase_if(seasons, [&](std::int64_t season) { return 2 * season > validation.begin; });
  seasons.resize(std::min(seasons.size(), channels.seasons.size()));

  std::vector<double> levels;
  levels.reserve(sample.size());
  for (const Series& series : sample)
    levels.push_back(median_of({series.begin(), series.begin() + validation.begin}));
  const auto level = [&](std::size_t i, std::int64_t /*step*/, std::int64_t /*origin*/) {
    return levels[i];
  };
  const auto wins = [&](std::int64_t season) {
    // A part of a season cannot judge it, so a short validation part is helped by those before it.
    const Range judged{std::min(std::max(origins.end - 3 * season, season), origins.begin),
                       origins.end};
    const auto usual = [&](std::size_t i, std::int64_t step, std::int64_t origin) {
      std::vector<double> earlier;
      for (step -= season; step >= 0 && std::ssize(earlier) < Channels::lag_seasons;
           step -= season) {
        if (step < origin) earlier.push_back(sample[i][step]);
      }
      return median_of(std::move(earlier));
    };
    return error_of(sample, judged, channels.horizon, usual) <
           (undated ? clear_win : 1) * error_of(sample, judged, channels.horizon, level);
  };
  if (std::ranges::none_of(seasons, wins)) return {};
  return {seasons.begin(), seasons.end()};
}

}  // namespace halograph
