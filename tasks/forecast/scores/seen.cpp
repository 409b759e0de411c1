#include "forecast/scores/seen.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include <halograph/datasets/names.hpp>

#include <halograph/train/checksum.hpp>

namespace halograph {
namespace {

using Prints = std::vector<std::int32_t>;

/// A checksum for each step of one series, or for each independent sequence. It is a sum over the
/// nodes, so their order and the grid do not matter.
Prints fingerprints(const Dataset& dataset, const Windows& windows) {
  Context& ctx = windows.placement().context();
  const std::int64_t features = std::ssize(dataset.features);
  std::vector<std::uint64_t> sums(dataset.independent ? dataset.sequences.size()
                                                      : dataset.sequences[0].steps());
  for (std::size_t i = 0; ctx.replica() == 0 && i < dataset.sequences.size(); ++i) {
    const Placement& placement = windows.placement(i);
    const auto add = [&](const auto& values) {
      auto value = values.begin();
      for (std::int64_t step = 0; value != values.end(); ++step) {
        for (std::int64_t cell = 0; cell < placement.rows() * features; ++cell) {
          Checksum one{static_cast<std::uint64_t>(dataset.independent ? step : 0)};
          one.add_real(*value++);
          sums[dataset.independent ? i : step] += one.bits;
        }
      }
    };
    std::visit(add, dataset.sequences[i].readings.read_stored(placement.nodes()));
  }
  const auto all = ctx.all_gather(sums);
  Prints prints;
  for (std::size_t i = 0; i < sums.size(); ++i) {
    std::uint64_t sum = 0;
    for (const auto& theirs : all) sum += theirs[i];
    prints.push_back(static_cast<std::int32_t>(sum >> 32U));
  }
  return prints;
}

/// Where the test part starts among the fingerprints.
std::int64_t first_tested(const Dataset& dataset) {
  if (!dataset.independent) return steps_in(dataset, 0, Part::test).begin;
  std::int64_t first = std::ssize(dataset.sequences);
  while (first > 0 && steps_in(dataset, first - 1, Part::test).size() > 0) --first;
  return first;
}

/// For each run of `length` in `tested`, whether `seen` has it just once. What recurs, as a quiet
/// night does, proves nothing.
std::vector<bool> matches(std::span<const std::int32_t> seen, std::span<const std::int32_t> tested,
                          std::size_t length) {
  const auto key = [length](std::span<const std::int32_t> prints, std::size_t first) {
    Checksum sum;
    for (const std::int32_t print : prints.subspan(first, length)) sum.add(print);
    return sum.bits;
  };
  std::unordered_map<std::uint64_t, int> counts;
  for (std::size_t i = 0; i + length <= seen.size(); ++i) ++counts[key(seen, i)];
  std::vector<bool> found;
  for (std::size_t i = 0; i + length <= tested.size(); ++i)
    found.push_back(counts[key(tested, i)] == 1);
  return found;
}

bool shares_steps(std::span<const std::int32_t> seen, std::span<const std::int32_t> tested) {
  constexpr std::size_t run = 8;
  if (tested.size() < 3) return false;
  const std::vector<bool> found = matches(seen, tested, std::min(run, tested.size()));
  // One like event in a sparse series matches as many runs as a run is long.
  const auto enough = static_cast<std::ptrdiff_t>(std::min(run + 1, found.size()));
  return std::search_n(found.begin(), found.end(), enough, true) != found.end();
}

bool shares_sequences(std::span<const std::int32_t> seen, std::span<const std::int32_t> tested) {
  const std::vector<bool> found = matches(seen, tested, 1);
  return 10 * std::count(found.begin(), found.end(), true) > std::ssize(found);
}

}  // namespace

void record_seen(const Dataset& dataset, const Windows& windows, RunRecord& run) {
  run.seen = {times_in(dataset, Part::train).begin, times_in(dataset, Part::validation).end};
  run.fingerprints = fingerprints(dataset, windows);
  run.fingerprints.resize(first_tested(dataset));
}

/// Other nodes over the same days are a fair test.
void require_unseen_times(const TrainedModel& model, const Dataset& dataset) {
  const Range seen = model.run.seen;
  const Range test = times_in(dataset, Part::test);
  if (std::max(seen.begin, test.begin) >= std::min(seen.end, test.end)) return;
  const std::vector<std::int32_t> known =
      match_names(dataset.sequences[0].node_ids, model.data.sequences[0].node_ids, false);
  if (std::ranges::all_of(known, [](std::int32_t place) { return place < 0; })) return;
  throw Error(fmt::format(
      "the test part, which is the data's last fifth, starts at {}, but the model has trained or "
      "validated on all from {} until {}: give data whose last fifth is later",
      dataset.cadence.format(test.begin), dataset.cadence.format(seen.begin),
      dataset.cadence.format(seen.end)));
}

void require_unseen_readings(const TrainedModel& model, const Dataset& dataset,
                             const Windows& windows) {
  const Prints& seen = model.run.fingerprints;
  if (seen.empty() || dataset.independent != model.data.independent) return;
  const Prints all = fingerprints(dataset, windows);
  const std::int64_t first = first_tested(dataset);
  // Data that starts with all that was seen has a test part of its own, whatever that repeats.
  if (first >= std::ssize(seen) && std::equal(seen.begin(), seen.end(), all.begin())) return;
  if (!(dataset.independent ? shares_sequences : shares_steps)(seen, std::span(all).subspan(first)))
    return;
  throw Error(
      "the test part, which is the data's last fifth, has readings that the model has trained or "
      "validated on: give data whose last fifth is new to it");
}

}  // namespace halograph
