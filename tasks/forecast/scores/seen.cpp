#include "forecast/scores/seen.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include <halograph/datasets/checksum.hpp>
#include <halograph/datasets/names.hpp>
#include <halograph/graph/host_threads.hpp>

namespace halograph {
namespace {

using Prints = std::vector<std::int32_t>;

/// Calls `add(step, sum)` with a sum over each step's cells, so their order does not matter. With
/// `by_step`, like readings in other steps give other sums.
template <class Add>
void sum_steps(const Readings& readings, Range steps, bool by_step, const Add& add) {
  for (const Range block : readings.blocks(steps)) {
    const ListedReadings lists = readings.listed(block);
    const auto sum_block = [&](const auto& values) {
      auto value = values.begin();
      for (std::int64_t step = block.begin; step < block.end; ++step) {
        const auto print_of = [&](double one) {
          Checksum print{static_cast<std::uint64_t>(by_step ? step : 0)};
          print.add_real(one);
          return print.bits;
        };
        const std::int64_t listed = std::ssize(lists.nodes_at(step - block.begin));
        const std::uint64_t others = (readings.nodes() - listed) * readings.features();
        std::uint64_t sum = others == 0 ? 0 : others * print_of(readings.unlisted());
        for (std::int64_t i = 0; i < listed * readings.features(); ++i) sum += print_of(*value++);
        add(step, sum);
      }
    };
    std::visit(sum_block, lists.values);
  }
}

/// A checksum for some steps of one series, or some independent sequences. The ranks share them.
Prints fingerprints(const Dataset& dataset, const Windows& windows, Range wanted) {
  Context& ctx = windows.placement().context();
  const std::int64_t count = wanted.size();
  const Range own{wanted.begin + count * ctx.rank() / ctx.grid().ranks(),
                  wanted.begin + count * (ctx.rank() + 1) / ctx.grid().ranks()};
  std::vector<std::uint64_t> sums(own.size());
  if (!dataset.independent) {
    const Readings& readings = dataset.sequences[0].readings;
    const std::vector<Range> blocks = readings.blocks(own);
    for_each_task(std::ssize(blocks), readings.count_listed(own), [&](std::int64_t i) {
      sum_steps(readings, blocks[i], false,
                [&](std::int64_t step, std::uint64_t sum) { sums[step - own.begin] = sum; });
    });
  }
  for (std::int64_t i = own.begin; dataset.independent && i < own.end; ++i) {
    const Readings& readings = dataset.sequences[i].readings;
    sum_steps(readings, {0, readings.steps()}, true,
              [&](std::int64_t /*step*/, std::uint64_t sum) { sums[i - own.begin] += sum; });
  }
  Prints prints;
  prints.reserve(count);
  for (const std::vector<std::uint64_t>& theirs : ctx.all_gather(sums)) {
    for (const std::uint64_t sum : theirs) prints.push_back(static_cast<std::int32_t>(sum >> 32U));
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
  run.fingerprints = fingerprints(dataset, windows, {0, first_tested(dataset)});
}

void inherit_seen(const TrainedModel& start, TrainedModel& model) {
  const RunRecord& earlier = start.run;
  RunRecord& run = model.run;
  if (earlier.seen.size() > 0 && run.seen.size() > 0) {
    run.seen = {std::min(run.seen.begin, earlier.seen.begin),
                std::max(run.seen.end, earlier.seen.end)};
  }
  // Without dates, other readings of the same nodes are another stretch, whatever its steps are
  // called.
  const bool renumbered = model.data.cadence.clock == Clock::index &&
                          std::ranges::equal(start.data.sequences, model.data.sequences, {},
                                             &Sequence::node_ids, &Sequence::node_ids) &&
                          !shares_steps(earlier.fingerprints, run.fingerprints);
  if (run.trained_until && !renumbered)
    run.trained_until = std::max(run.trained_until, earlier.trained_until);
  const std::unordered_set<std::int32_t> own(run.fingerprints.begin(), run.fingerprints.end());
  std::ranges::copy_if(earlier.fingerprints, std::back_inserter(run.fingerprints),
                       [&](std::int32_t print) { return !own.contains(print); });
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
      "the test part starts at {}, but the model has trained or validated on all from {} until {}: "
      "give data whose test part is later, or train with a later `split`",
      dataset.cadence.format(test.begin), dataset.cadence.format(seen.begin),
      dataset.cadence.format(seen.end)));
}

void require_unseen_readings(const TrainedModel& model, const Dataset& dataset,
                             const Windows& windows) {
  const Prints& seen = model.run.fingerprints;
  if (seen.empty() || dataset.independent != model.data.independent) return;
  const std::int64_t first = first_tested(dataset);
  const std::int64_t end =
      dataset.independent ? std::ssize(dataset.sequences) : dataset.sequences[0].steps();
  const Prints tested = fingerprints(dataset, windows, {first, end});
  if (!(dataset.independent ? shares_sequences : shares_steps)(seen, tested)) return;
  // Data that starts with all that was seen has a test part of its own, whatever that repeats.
  if (first >= std::ssize(seen) && fingerprints(dataset, windows, {0, std::ssize(seen)}) == seen)
    return;
  throw Error(
      "the test part has readings that the model has trained or validated on: give data whose test "
      "part is new to it");
}

}  // namespace halograph
