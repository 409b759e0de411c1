#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include <halograph/core/op.hpp>
#include <halograph/core/ops.hpp>
#include <halograph/models/blend.hpp>

#include "batch_parts.hpp"

// The shares are fitted by reweighted least squares. Each round counts a squared error by 1 over
// the present blend's, which makes their sum a bound on the absolute errors that touches it there.
namespace halograph {
namespace {

/// The shares with the least squared error, as a multiple of the present one, plus `stiffness`
/// times their squared distance from `start`. `products` is as `Blend::products` gives it.
std::vector<double> best_shares(const std::vector<double>& products,
                                const std::vector<double>& start, double stiffness) {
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
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    for (std::size_t i = 0; i < count; ++i) {
      for (std::size_t k = 0; k < i; ++k) {
        const double curvature = product(i, i) + product(k, k) - 2 * product(i, k);
        const double moved =
            std::clamp((slope(k) - slope(i)) / (std::max(curvature, 0.0) + 2 * stiffness),
                       -shares[i], shares[k]);
        shares[i] += moved;
        shares[k] -= moved;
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

Blend::Blend(Context& ctx, const ModelSettings& settings, const Channels& channels)
    : channels_(channels),
      window_(settings.size.window),
      members_(std::max(settings.members, 1)),
      by_median_(settings.loss == LossKind::mae),
      start_(names(settings).size()) {
  std::fill_n(start_.begin(), members_, 1 / static_cast<double>(members_));
  shares_ = add_parameter(shares_name, Tensor::zeros(ctx, {std::ssize(start_)}), false);
  shares_.assign(start_);
}

std::vector<std::string> Blend::names(const ModelSettings& settings) {
  std::vector<std::string> all(std::max(settings.members, 1));
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = fmt::format("member_{}", i + 1);
  // Some of the rules are medians, and would keep means from adding up to totals.
  if (settings.loss != LossKind::mae) return all;
  all.insert(all.end(), {"no_change", "usual_level"});
  for (const int season : settings.extra.lags) {
    all.insert(all.end(), {fmt::format("last_season_of_{}", season),
                           fmt::format("median_season_of_{}", season)});
  }
  return all;
}

std::vector<Tensor> Blend::rules(const Batch& batch, const Tensor& mean) const {
  if (!by_median_) return {};
  const Tensor usual = squeeze(usual_values(whole_window(batch, window_), channels_), -2);
  std::vector<Tensor> all = {zeros_like(mean),
                             concat_channels(std::vector(channels_.horizon, usual))};
  if (channels_.lags() == 0) return all;
  const Lags lags(batch.ahead.at(0), channels_);
  for (std::int64_t i = 0; i < 2 * channels_.season_count(); ++i) {
    all.push_back(where(flatten(select(lags.given, -3, i / 2), -2),
                        flatten(select(lags.coming, -3, i), -2), mean));
  }
  return all;
}

Tensor Blend::mean_forecast(const std::vector<Tensor>& networks) const {
  Tensor total;
  for (const Tensor& network : networks) {
    const Tensor forecast = slice_channels(network, 0, channels_.outputs());
    total = total.defined() ? total + forecast : forecast;
  }
  return total / static_cast<double>(members_);
}

Tensor Blend::operator()(const Batch& batch, const std::vector<Tensor>& networks) const {
  const Tensor own = slice(shares_, 0, members_);
  // The networks first split the rules' shares evenly. The rules then take the place of their mean.
  const Tensor spare = (1 - sum(own)) / static_cast<double>(members_);
  Tensor blend = sum(stack(networks, -1) * (own + spare), -1);
  if (!by_median_) return blend;
  const Tensor mean = mean_forecast(networks);
  const Tensor shift = sum((stack(rules(batch, mean), -1) - unsqueeze(mean, -1)) *
                               slice(shares_, members_, shares_.size() - members_),
                           -1);
  return blend + concat_channels(std::vector(blend.dim(-1) / channels_.outputs(), shift));
}

Tensor Blend::products(const Batch& batch, const std::vector<Tensor>& networks) const {
  // In units. Smaller errors count as squares.
  constexpr double least_error = 0.02;
  std::vector<Tensor> candidates = rules(batch, mean_forecast(networks));
  for (std::int64_t i = 0; i < members_; ++i)
    candidates.insert(candidates.begin() + i, slice_channels(networks[i], 0, channels_.outputs()));
  const Tensor all = stack(candidates, -1);
  const Tensor blend = sum(all * shares_, -1, true);
  const Tensor error = blend - unsqueeze(batch.target().values, -1);
  Tensor weight = unsqueeze(batch.weights.at(0) * batch.target().mask, -1);
  if (by_median_) weight = weight / (abs(error) + least_error);
  const Tensor columns = flatten(local(concat_channels({all - blend, error}) * sqrt(weight)), 0, 2);
  return matmul(transpose(columns), columns);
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
  Context& ctx = shares_.context();
  const std::int64_t columns = shares_.size() + 1;
  double moved = 1;
  for (int round = 0; round < most_rounds && moved > settled; ++round) {
    const Tensor total = Tensor::zeros(ctx, {columns, columns});
    for (const Batch& batch : validation())
      ctx.step([&] { copy_into(products(batch, networks(batch)), total, true); });
    const std::vector<double> sums = sum_over_ranks(total).to_vector<double>();
    // Without errors there is nothing to fit, and the trainer will name any that are not finite.
    if (!(sums.back() > 0) ||
        !std::ranges::all_of(sums, [](double one) { return std::isfinite(one); }))
      return;
    const std::vector<double> before = shares_.to_vector<double>();
    const std::vector<double> after = best_shares(sums, start_, stiffness);
    shares_.assign(after);
    moved = 0;
    for (std::size_t i = 0; i < after.size(); ++i)
      moved = std::max(moved, std::abs(after[i] - before[i]));
  }
}

}  // namespace halograph
