#include "forecast/scores/rules.hpp"

#include <algorithm>

#include "forecast/scores/baselines.hpp"
#include "forecast/series/node_profiles.hpp"

namespace halograph {
namespace {

/// Of the averages that a model keeps, or of the readings that it finds them from.
constexpr std::int64_t most_values = std::int64_t{1} << 23U;
/// The mean of so many readings has 1% more error than their true mean.
constexpr std::int64_t most_repeats = 52;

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
      return [&, lead, target = column.feature, node = number(column.node),
              own = by_node ? baselines->averages(column) : std::vector<double>()] {
        leads[target] += lead;
        if (by_node) averages.add(node * targets + target, own.data());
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
  if (!by_node) return rules;
  rules.averages.resize(ids_of(reader.scaler()).size() * targets * rules.period);
  averages.each(reader.context(), [&](std::int64_t cell, const double* row) {
    if (const std::int64_t place = places.empty() ? -1 : places[cell / targets]; place >= 0)
      std::copy_n(row, rules.period,
                  &rules.averages[(place * targets + cell % targets) * rules.period]);
  });
  return rules;
}

Rules Rules::of_places(std::span<const std::int32_t> places) const {
  Rules some{season, period, first_slot, repeats, resting};
  if (averages.empty()) return some;
  const std::int64_t width = std::ssize(resting) * period;
  some.averages.reserve(places.size() * width);
  for (const std::int64_t place : places) {
    some.averages.resize(some.averages.size() + width, NAN);
    if (place >= 0) std::copy_n(&averages[place * width], width, some.averages.end() - width);
  }
  return some;
}

void Rules::write(Hdf5File& file) const {
  file.set("rules/season", season);
  file.set("rules/period", period);
  file.set("rules/first_slot", first_slot);
  file.set("rules/repeats", repeats);
  file.write("rules/resting", resting);
  file.write("rules/averages", averages);
}

std::shared_ptr<const Rules> Rules::read(const Hdf5File& file, std::int64_t nodes,
                                         std::int64_t targets) {
  Rules rules{file.number("rules/season"),        file.number("rules/period"),
              file.number("rules/first_slot"),    file.number("rules/repeats"),
              file.read<double>("rules/resting"), file.read<double>("rules/averages")};
  const auto within = [](std::int64_t value, std::int64_t low, std::int64_t high) {
    return value >= low && value <= high;
  };
  if (!within(rules.season, 0, INT32_MAX) || !within(rules.period, 1, most_values) ||
      !within(rules.repeats, 0, most_repeats) || std::ssize(rules.resting) != targets ||
      std::ssize(rules.averages) !=
          (rules.repeats > 0 ? 0 : std::max<std::int64_t>(nodes, 1) * targets * rules.period))
    file.reject("its rules do not fit its nodes and targets");
  return std::make_shared<const Rules>(std::move(rules));
}

}  // namespace halograph
