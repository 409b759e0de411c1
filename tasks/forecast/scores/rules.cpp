#include "forecast/scores/rules.hpp"

#include <algorithm>

#include <halograph/kernels/forecast_kernels.hpp>

#include "forecast/scores/baselines.hpp"
#include "forecast/series/node_profiles.hpp"

namespace halograph {
namespace {

/// Of the averages that a model keeps, or of the readings that it finds them from.
constexpr std::int64_t most_values = std::int64_t{1} << 23U;
/// The mean of so many readings has 1% more error than their true mean.
constexpr std::int64_t most_repeats = 52;

/// `off` has each reading's distance from its average, of which there are `period`.
double leeway_of(const JudgedColumn& column, std::span<const double> off, std::int64_t period,
                 WindowSize size) {
  constexpr std::int64_t fewest_windows = 6;
  // In the series' usual changes over a horizon, of those that are not 0.
  constexpr double most_drift = 3;
  double changes = 0;
  double count = 0;
  double moves = 0;
  double zeros = 0;
  for (std::int64_t step = size.horizon; step < std::ssize(off); ++step) {
    const double change = column.truth(step) - column.truth(step - 1 - step % size.horizon);
    changes += std::isnan(change) ? 0 : std::abs(change);
    count += std::isnan(change) ? 0 : 1;
    moves += std::abs(change) > 0 ? 1 : 0;
    zeros += column.truth(step) == 0 ? 1 : 0;
  }
  const double periods = count / static_cast<double>(period);
  if (periods < 1.5 || count < static_cast<double>(fewest_windows * size.window)) return 0;
  // Readings lie nearer to averages that they are part of.
  const double widening = std::sqrt((periods + 1) / (periods - 1));
  const double usual = changes / std::max(moves, 1.0);
  // Rounding is no drift.
  double most = usual / 100;
  // Where zeros are rare they are outages, which teach the members nothing of new levels.
  std::vector<double> kept(off.begin(), off.end());
  for (std::int64_t step = 0; zeros > 0 && zeros < count / 8 && step < std::ssize(off); ++step) {
    if (column.truth(step) == 0) kept[step] = NAN;
  }
  for (std::int64_t last = 0; last < std::ssize(off); ++last) {
    const auto before = [&](int back) { return back <= last ? kept[last - back] : NAN; };
    most = std::max(most, widening * kernels::drift_of(before));
    if (most > most_drift * usual) return 0;
  }
  return most;
}

}  // namespace

Rules Rules::plan(const Dataset& dataset, const std::vector<int>& season, bool idle) {
  Rules rules{.season = Seasons::length(dataset.cadence, season),
              .first_slot = dataset.sequences[0].start};
  if (dataset.independent || idle) return rules;
  const std::int64_t training = steps_in(dataset, 0, Part::train).size();
  const std::int64_t cells = dataset.nodes() * std::ssize(dataset.features);
  rules.period = Seasons::period(dataset.cadence, training, season);
  for (const std::int64_t shorter : {rules.season, std::int64_t{1}}) {
    if (cells * rules.period > most_values)
      rules.period = std::clamp<std::int64_t>(shorter, 1, rules.period);
  }
  if (dataset.cadence.clock == Clock::index && rules.period > 1) {
    // By the end of the test part, there is about half as much again as the training part.
    const std::int64_t steps = std::min(training + training / 2, most_values / cells);
    rules.repeats = std::min(steps / rules.period, most_repeats);
  }
  return rules;
}

Rules Rules::fit(const SeriesReader& reader, std::span<const std::int32_t> places) {
  const Dataset& dataset = reader.dataset();
  const std::int64_t targets = reader.channels().targets;
  Rules rules = plan(dataset, reader.options().season, reader.options().idle.has_value());
  // Only the main rank is sure to have all nodes' profiles. Another may have none.
  rules.resting = reader.context().all_gather(Baselines::resting_values(reader))[0];
  const bool knows_nodes = !dataset.independent && !reader.options().idle;
  const bool by_node = knows_nodes && rules.repeats == 0;
  RowCollector<double> averages(rules.period);
  RowCollector<double> leeways(1);
  // For each target: the readings at the resting value, less the others.
  std::vector<std::int64_t> leads(targets);
  using Pass = SeriesReader::Pass;
  reader.each_column(targets, [&](std::size_t i) -> Pass {
    const auto baselines = std::make_shared<Baselines>(
        reader, i, Part::train, std::vector<double>(), rules.resting, rules.period);
    const auto measure = [&, i, baselines](Column raw) -> Pass::Merge {
      const JudgedColumn column = reader.judge(i, std::move(raw));
      const double rest = rules.resting[column.feature];
      std::int64_t lead = column.idle == rest ? column.end - column.entries() : 0;
      for (const double value : column.values)
        lead += value == rest ? 1 : (std::isnan(value) ? 0 : -1);
      std::vector<double> own = knows_nodes ? baselines->averages(column) : std::vector<double>();
      const double leeway = knows_nodes ? leeway_of(column, baselines->distances(column, own),
                                                    rules.period, reader.options().size)
                                        : 0;
      return [&, lead, leeway, target = column.feature, node = number(column.node),
              own = std::move(own)] {
        leads[target] += lead;
        if (by_node) averages.add(node * targets + target, own.data());
        if (leeway > 0) leeways.add(node * targets + target, &leeway);
      };
    };
    return {steps_in(dataset, i, Part::train).size(), measure};
  });
  const auto all_leads = reader.context().all_gather(leads);
  for (std::int64_t k = 0; k < targets; ++k) {
    std::int64_t lead = 0;
    for (const std::vector<std::int64_t>& theirs : all_leads) lead += theirs[k];
    if (lead <= 0) rules.resting[k] = NAN;
  }
  if (!knows_nodes)
    rules.averages.assign(reader.scaler().mean.begin(), reader.scaler().mean.begin() + targets);
  const auto gather = [&](const RowCollector<double>& rows, std::int64_t width) {
    std::vector<double> all(ids_of(reader.scaler()).size() * targets * width);
    rows.each(reader.context(), [&](std::int64_t cell, const double* row) {
      if (const std::int64_t place = places.empty() ? -1 : places[cell / targets]; place >= 0)
        std::copy_n(row, width, &all[(place * targets + cell % targets) * width]);
    });
    return all;
  };
  if (by_node) rules.averages = gather(averages, rules.period);
  if (knows_nodes) rules.leeways = gather(leeways, 1);
  return rules;
}

Rules Rules::of_places(std::span<const std::int32_t> places) const {
  const auto pick = [&](const std::vector<double>& all, std::int64_t width, double otherwise) {
    std::vector<double> some(all.empty() ? 0 : places.size() * width, otherwise);
    for (std::size_t i = 0; !all.empty() && i < places.size(); ++i) {
      if (places[i] >= 0) std::copy_n(&all[places[i] * width], width, &some[i * width]);
    }
    return some;
  };
  const std::int64_t targets = std::ssize(resting);
  return {season,
          period,
          first_slot,
          repeats,
          resting,
          pick(averages, targets * period, NAN),
          pick(leeways, targets, 0)};
}

void Rules::write(Hdf5File& file) const {
  file.set("rules/season", season);
  file.set("rules/period", period);
  file.set("rules/first_slot", first_slot);
  file.set("rules/repeats", repeats);
  file.write("rules/resting", resting);
  file.write("rules/averages", averages);
  if (!leeways.empty()) file.write("rules/leeways", leeways);
}

std::shared_ptr<const Rules> Rules::read(const Hdf5File& file, std::int64_t nodes,
                                         std::int64_t targets) {
  Rules rules{file.number("rules/season"),        file.number("rules/period"),
              file.number("rules/first_slot"),    file.number("rules/repeats"),
              file.read<double>("rules/resting"), file.read<double>("rules/averages")};
  if (file.has("rules/leeways")) rules.leeways = file.read<double>("rules/leeways");
  const auto within = [](std::int64_t value, std::int64_t low, std::int64_t high) {
    return value >= low && value <= high;
  };
  if (!within(rules.season, 0, INT32_MAX) || !within(rules.period, 1, most_values) ||
      !within(rules.repeats, 0, most_repeats) || std::ssize(rules.resting) != targets ||
      (!rules.leeways.empty() && std::ssize(rules.leeways) != nodes * targets) ||
      !std::ranges::all_of(rules.leeways, [](double leeway) { return leeway >= 0; }) ||
      std::ssize(rules.averages) !=
          (rules.repeats > 0 ? 0 : std::max<std::int64_t>(nodes, 1) * targets * rules.period))
    file.reject("its rules do not fit its nodes and targets");
  return std::make_shared<const Rules>(std::move(rules));
}

}  // namespace halograph
