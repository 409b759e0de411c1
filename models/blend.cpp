#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include <halograph/core/op.hpp>
#include <halograph/core/ops.hpp>
#include <halograph/kernels/forecast_kernels.hpp>
#include <halograph/models/blend.hpp>
#include <halograph/models/models.hpp>
#include <halograph/nn/activations.hpp>

#include "batch_parts.hpp"

// The shares are fitted by reweighted least squares. Each round counts a squared error by 1 over
// the present blend's, which makes their sum a bound on the absolute errors that touches it there.
// For counts it counts by 1 over the present forecast.
namespace halograph {
namespace {

/// The baselines that `evaluate` prints, in the order of `Batch::rules`.
constexpr std::array printed = {"last_value", "historical_average", "seasonal_naive",
                                "resting_value"};
constexpr auto printed_count = static_cast<std::int64_t>(printed.size());

/// Equal shares for the first `members`.
std::vector<double> networks_alone(std::int64_t members, std::int64_t count) {
  std::vector<double> shares(count);
  for (std::int64_t i = 0; i < members; ++i) shares[i] = 1 / static_cast<double>(members);
  return shares;
}

/// The shares with the least squared error, as a multiple of the present one, plus `stiffness`
/// times their squared distance from `start`. Only the `usable` ones move.
std::vector<double> best_shares(std::span<const double> products, const std::vector<double>& start,
                                const std::vector<bool>& usable, double stiffness) {
  constexpr int sweeps = 300;
  const std::size_t count = start.size();
  const auto product = [&](std::size_t i, std::size_t k) {
    return products[i * (count + 1) + k] / products.back();
  };
  std::vector<double> shares = start;
  const auto slope = [&](std::size_t i) {
    double sum = product(i, count) + stiffness * (shares[i] - start[i]);
    for (std::size_t k = 0; k < count; ++k) sum += product(i, k) * shares[k];
    return sum;
  };
  // Each pair in turn settles what it has, so the sum stays 1.
  double most_moved = 1;
  for (int sweep = 0; sweep < sweeps && most_moved > 1e-7; ++sweep) {
    most_moved = 0;
    for (std::size_t i = 0; i < count; ++i) {
      for (std::size_t k = 0; k < i; ++k) {
        if (!usable[i] || !usable[k]) continue;
        const double curvature = product(i, i) + product(k, k) - 2 * product(i, k);
        const double moved =
            std::clamp((slope(k) - slope(i)) / (std::max(curvature, 0.0) + 2 * stiffness),
                       -shares[i], shares[k]);
        shares[i] += moved;
        shares[k] -= moved;
        most_moved = std::max(most_moved, std::abs(moved));
      }
    }
  }
  return shares;
}

/// `[nodes, batch, 1, targets]`: the value that has a level of 0, by the line through the window's
/// readings.
Tensor usual_values(const Tensor& window, const Channels& channels) {
  const auto part = [&](std::int64_t first) {
    return slice_channels(window, first, channels.targets);
  };
  const Tensor observed = part(channels.first_flag());
  const Tensor count = sum(observed, -2, true);
  const auto average = [&](const Tensor& x) { return mean_of(sum(x * observed, -2, true), count); };
  const Tensor values = plain_values(part(0));
  const Tensor levels = plain_levels(part(channels.first_level()));
  const Tensor level = average(levels);
  const Tensor apart = levels - level;
  // A window that hardly moves shows no line, and gives its own mean.
  return average(values) - level * average(values * apart) / (average(apart * apart) + 1e-4);
}

}  // namespace

struct Blend::Sums {
  std::int64_t step;  ///< Of the horizon, from 1.
  /// Weighted, of how far each candidate lies from the blend, and last of the blend's error.
  std::vector<double> products;
  /// Of each baseline, of the networks' mean, and of the blend.
  std::array<double, printed_count + 2> losses{};
  std::array<double, printed_count> given{};  ///< How many forecasts each baseline made.

  /// The mean over the steps from half to twice as far ahead, so that shares change gently along
  /// the horizon. `all` is from `measure`.
  Sums(std::span<const double> all, const Channels& channels, std::int64_t output,
       std::int64_t count)
      : step(1 + output / channels.targets), products((count + 1) * (count + 1)) {
    const std::int64_t first = step / 2;
    const std::int64_t end = std::min<std::int64_t>(2 * step - 1, channels.horizon);
    for (std::int64_t ahead = first; ahead < end; ++ahead) {
      const double* next = &all[channels.output(ahead, output % channels.targets) * size(count)];
      for (const auto part : std::array<std::span<double>, 3>{products, losses, given}) {
        for (double& sum : part) sum += *next++ / static_cast<double>(end - first);
      }
    }
  }

  /// A single earlier season holds more noise than the average of several, so it must lead that by
  /// more than chance gives on so few readings.
  [[nodiscard]] std::int64_t best_baseline() const {
    constexpr std::int64_t average = 1;
    constexpr std::int64_t seasonal = 2;
    std::int64_t best = 0;
    for (std::int64_t i = 1; i < printed_count; ++i) {
      if (given[i] > 0 && losses[i] < losses[best]) best = i;
    }
    const bool by_chance = best == seasonal && given[average] > 0 &&
                           losses[average] < losses[seasonal] * (1 + 1.5 / std::sqrt(given[0]));
    return by_chance ? average : best;
  }

  /// The part of the shares that goes to that baseline, since the blend's lead over it may be
  /// chance. Shares that are fitted to noise gain about the loss of two independent readings, and
  /// the errors of `step` origins in a row go together.
  [[nodiscard]] double chance_in_lead() const {
    constexpr double most_by_chance = 0.1;
    // The networks keep some, or all epochs would tie.
    constexpr double most_given_up = 0.8;
    const double least = losses[best_baseline()];
    const double chance =
        std::min(2 * static_cast<double>(step) / given[0], most_by_chance) * least;
    if (!(chance > 0)) return 0;
    return chance / std::max(least - losses.back(), chance / most_given_up);
  }

  [[nodiscard]] static std::int64_t size(std::int64_t count) {
    return (count + 1) * (count + 1) + 2 * printed_count + 2;
  }
};

Blend::Blend(Context& ctx, const ModelSettings& settings, const Channels& channels)
    : channels_(channels),
      window_(settings.size.window),
      members_(std::max(settings.members, 1)),
      loss_(settings.loss),
      count_(std::ssize(names(settings))) {
  std::ranges::transform(settings.quantiles, std::back_inserter(deviations_),
                         kernels::deviations_at);
  std::vector<double> start;
  for (std::int64_t output = 0; output < channels.outputs(); ++output)
    std::ranges::copy(networks_alone(members_, count_), std::back_inserter(start));
  shares_ = add_parameter(shares_name, Tensor::zeros(ctx, {channels.outputs(), count_}), false);
  shares_.assign(start);
}

std::vector<std::string> Blend::names(const ModelSettings& settings) {
  std::vector<std::string> all(std::max(settings.members, 1));
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = fmt::format("member_{}", i + 1);
  all.insert(all.end(), printed.begin(), printed.end());
  all.emplace_back("usual_level");
  for (const int season : settings.extra.lags) {
    // That of the first season is `seasonal_naive`.
    if (season != settings.extra.lags[0]) all.push_back(fmt::format("last_season_of_{}", season));
    // Medians would keep means from adding up to totals.
    if (settings.loss == LossKind::mae) all.push_back(fmt::format("median_season_of_{}", season));
  }
  return all;
}

Blend::Candidates Blend::candidates(const Batch& batch, const std::vector<Tensor>& networks) const {
  const std::int64_t outputs = channels_.outputs();
  Candidates found;
  auto& [all, mean] = found;
  for (const Tensor& network : networks) {
    all.push_back(slice_channels(network, 0, outputs));
    mean = mean.defined() ? mean + all.back() : all.back();
  }
  mean = mean / static_cast<double>(members_);
  const auto mixed = [&](const Tensor& rule, const Tensor& trust) {
    return fuse(rule.context(), [&] { return trust * rule + (1 - trust) * found.mean; });
  };
  for (std::int64_t i = 0; i < printed_count; ++i) {
    const auto own = [&](const Tensor& x) { return slice_channels(x, i * outputs, outputs); };
    const auto& [values, mask] = batch.rules;
    all.push_back(values.defined() ? mixed(own(values), own(mask)) : mean);
  }
  const Tensor usual = squeeze(usual_values(whole_window(batch, window_), channels_), -2);
  const Tensor level = concat_channels(std::vector(channels_.horizon, usual));
  all.push_back(mixed(level, clamp(2 - abs(level) / longest_pull, 0, 1)));
  if (channels_.lags() == 0) return found;
  const Lags lags(batch.ahead.at(0), channels_);
  for (std::int64_t i = 1; i < 2 * channels_.season_count(); ++i) {
    if (i % 2 == 1 && loss_ != LossKind::mae) continue;
    all.push_back(where(flatten(select(lags.given, -3, i / 2), -2),
                        flatten(select(lags.coming, -3, i), -2), mean));
  }
  return found;
}

Tensor Blend::by_output(const std::vector<Tensor>& parts) const {
  return unflatten(stack(parts, -1), -2,
                   {parts[0].dim(-1) / channels_.outputs(), channels_.outputs()});
}

Tensor Blend::operator()(const Batch& batch, const std::vector<Tensor>& networks) const {
  const Tensor own = slice_channels(shares_, 0, members_);
  // The networks first split the rules' shares evenly. The rules then take the place of their mean.
  const Tensor spare = (1 - sum(own, -1, true)) / static_cast<double>(members_);
  const Tensor blend = flatten(sum(by_output(networks) * (own + spare), -1), -2);
  const auto [all, mean] = candidates(batch, networks);
  const Tensor apart = by_output({all.begin() + members_, all.end()}) - by_output({mean});
  const Tensor shift =
      flatten(sum(apart * slice_channels(shares_, members_, count_ - members_), -1), -2);
  const std::int64_t outputs = channels_.outputs();
  const auto each_block = [&](const Tensor& x) {
    return concat_channels(std::vector(1 + deviations_.size(), x));
  };
  Tensor usual = blend + each_block(shift);
  if (!batch.rules.values.defined()) return usual;

  // Neither the networks nor the shares have learned anything of a series at a new level.
  const auto after_rules = [&](const Tensor& x, std::int64_t index) {
    return slice_channels(x, (printed_count + index) * outputs, outputs);
  };
  std::vector<Tensor> moved = {after_rules(batch.rules.values, 0)};
  for (const double deviations : deviations_)
    moved.push_back(moved[0] + deviations * after_rules(batch.rules.values, 1));
  return usual + each_block(after_rules(batch.rules.mask, 0)) * (concat_channels(moved) - usual);
}

Tensor Blend::measure(const Batch& batch, const std::vector<Tensor>& networks) const {
  // In units. Smaller errors count as squares.
  constexpr double least_error = 0.02;
  const auto [forecasts, mean] = candidates(batch, networks);
  const Tensor all = by_output(forecasts);
  const Tensor blend = sum(all * shares_, -1, true);
  const Tensor error = blend - by_output({batch.target().values});
  const Tensor counted = by_output({batch.weights.at(0) * batch.target().mask});
  Tensor weight = counted;
  if (loss_ == LossKind::mae) weight = weight / (abs(error) + least_error);
  if (loss_ == LossKind::poisson)
    weight = weight / (relu(blend + by_output({batch.anchors.at(0)})) + least_error);
  const Tensor columns =
      transpose(flatten(local(concat_channels({all - blend, error}) * sqrt(weight)), 0, 2), 0, 1);

  std::vector<Tensor> judged(forecasts.begin() + members_,
                             forecasts.begin() + members_ + printed_count);
  judged.insert(judged.end(), {mean, flatten(blend, -3)});
  for (Tensor& forecast : judged) forecast = penalties(loss_, forecast, batch, 0);
  for (std::int64_t i = 0; i < printed_count; ++i) {
    const Tensor& mask = batch.rules.mask;
    judged.push_back(mask.defined() ? slice_channels(mask, i * mean.dim(-1), mean.dim(-1))
                                    : zeros_like(mean));
  }
  return concat_channels({flatten(matmul(transpose(columns), columns), -2),
                          sum(local(by_output(judged) * counted), {0, 1, 2})});
}

void Blend::fit(const std::function<Batches()>& validation, double horizons,
                const Networks& networks) const {
  constexpr int most_rounds = 8;
  constexpr double settled = 0.02;
  // A horizon or two may be one odd spell, and a part of a season always is. It then takes a large
  // gain to move the shares.
  const auto horizon = static_cast<double>(channels_.horizon);
  const double spells =
      horizons * horizon / std::max(horizon, static_cast<double>(channels_.seasons[0]));
  if (spells == 0) return;
  const double stiffness = 0.002 + 0.5 / (spells * spells);
  // They are held to the networks' mean, or to a baseline that does better, so that it cannot win.
  // A part of a season cannot show that, nor can a single forecast.
  const double origins = std::round(horizons * horizon);
  const auto season = static_cast<double>(channels_.seasons[0]);
  const bool conclusive = season > 0 ? origins + horizon > season : origins > 1;
  const auto next_shares = [&](const Sums& sums, std::span<const double> present) {
    const std::int64_t best = sums.best_baseline();
    const bool to_baseline = conclusive && sums.losses[best] < sums.losses[printed_count];
    std::vector<double> start = networks_alone(to_baseline ? 0 : members_, count_);
    start[members_ + best] = to_baseline ? 1 : 0;
    // From far off, the rounds would take long to get there.
    if (to_baseline && sums.losses.back() > (1 + settled / 10) * sums.losses[best]) return start;
    if (!(sums.products.back() > 0)) return std::vector(present.begin(), present.end());
    std::vector<bool> usable(count_, true);
    for (std::int64_t i = 0; i < printed_count; ++i) usable[members_ + i] = sums.given[i] > 0;
    return best_shares(sums.products, start, usable, stiffness);
  };
  Context& ctx = shares_.context();
  std::vector<double> shares = shares_.to_vector<double>();
  std::vector<double> all;
  // It returns how far they moved, on average over the horizon.
  const auto each_output = [&](const auto& next) {
    std::vector<double> moved(channels_.horizon);
    for (std::int64_t output = 0; output < channels_.outputs(); ++output) {
      const std::span<double> own = std::span(shares).subspan(output * count_, count_);
      const std::vector<double> found = next(Sums(all, channels_, output, count_), own);
      double& most = moved[output / channels_.targets];
      for (std::int64_t i = 0; i < count_; ++i)
        most = std::max(most, std::abs(std::exchange(own[i], found[i]) - found[i]));
    }
    shares_.assign(shares);
    return std::accumulate(moved.begin(), moved.end(), 0.0) / horizon;
  };
  for (int round = 0; round < most_rounds; ++round) {
    const Tensor total = Tensor::zeros(ctx, {channels_.outputs(), Sums::size(count_)});
    for (const Batch& batch : validation())
      ctx.step([&] { copy_into(measure(batch, networks(batch)), total, true); });
    all = sum_over_ranks(total).to_vector<double>();
    // The trainer will name what is not finite.
    if (!std::ranges::all_of(all, [](double one) { return std::isfinite(one); })) return;
    if (each_output(next_shares) <= settled) break;
  }
  if (!conclusive) return;
  each_output([&](const Sums& sums, std::span<const double> present) {
    const double chance = sums.chance_in_lead();
    std::vector<double> next(present.begin(), present.end());
    for (double& share : next) share *= 1 - chance;
    next[members_ + sums.best_baseline()] += chance;
    return next;
  });
}

}  // namespace halograph
