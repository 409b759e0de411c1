#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include <halograph/datasets/split.hpp>
#include <halograph/kernels/error.hpp>

namespace halograph {
namespace {

/// `count` is of one series' steps, or of the independent sequences.
Range share_of(const Dataset& dataset, std::int64_t count, Part part) {
  const Split& split = dataset.split;
  const auto mark = [&](int parts) -> std::int64_t {
    if (parts == 0 || parts == 3) return parts == 0 ? 0 : count;
    if (split.times) return steps_before(dataset, 0, split.times->at(parts - 1));
    // In whole numbers, since 0.7 + 0.1 is just short of 0.8.
    constexpr std::int64_t whole = 1'000'000'000;
    const double share = split.train + (parts == 2 ? split.validation : 0);
    return std::min(count, count * static_cast<std::int64_t>(std::llround(share * whole)) / whole);
  };
  return {mark(static_cast<int>(part)), mark(static_cast<int>(part) + 1)};
}

/// Of one series, the part's steps. Of independent sequences, the median length in the part.
std::int64_t typical_length(const Dataset& dataset, Part part) {
  std::vector<std::int64_t> lengths;
  for (std::size_t sequence = 0; sequence < dataset.sequences.size(); ++sequence) {
    const std::int64_t length = steps_in(dataset, sequence, part).size();
    if (length > 0) lengths.push_back(length);
  }
  std::sort(lengths.begin(), lengths.end());
  return lengths.empty() ? 0 : lengths[lengths.size() / 2];
}

}  // namespace

const char* name_of(Part part) {
  return part == Part::train ? "training" : part == Part::validation ? "validation" : "test";
}

std::int64_t steps_before(const Dataset& dataset, std::size_t sequence, std::int64_t time) {
  const Sequence& own = dataset.sequences.at(sequence);
  Range open{0, own.steps()};
  while (open.size() > 0) {
    const std::int64_t middle = open.begin + open.size() / 2;
    open = dataset.cadence.advance(own.start, middle) < time ? Range{middle + 1, open.end}
                                                             : Range{open.begin, middle};
  }
  return open.begin;
}

Range steps_in(const Dataset& dataset, std::size_t sequence, Part part) {
  const std::int64_t steps = dataset.sequences.at(sequence).steps();
  if (!dataset.independent) return share_of(dataset, steps, part);
  const Range members = share_of(dataset, std::ssize(dataset.sequences), part);
  const auto index = static_cast<std::int64_t>(sequence);
  return {0, index >= members.begin && index < members.end ? steps : 0};
}

Range times_in(const Dataset& dataset, Part part) {
  if (dataset.independent || dataset.cadence.clock == Clock::index) return {};
  const Range steps = steps_in(dataset, 0, part);
  const std::int64_t start = dataset.sequences[0].start;
  return {dataset.cadence.advance(start, steps.begin), dataset.cadence.advance(start, steps.end)};
}

Range origins_in(const Dataset& dataset, std::size_t sequence, Part part, WindowSize size) {
  const Range steps = steps_in(dataset, sequence, part);
  const std::int64_t first = std::max<std::int64_t>(steps.begin, size.window);
  const std::int64_t last = steps.end - size.horizon;
  if (last >= first) return {first, last + 1};
  if (!dataset.independent || steps.size() < 2) return {};
  const std::int64_t only = std::max<std::int64_t>(last, 1);
  return {only, only + 1};
}

std::vector<Window> windows_in(const Dataset& dataset, Part part, WindowSize size) {
  std::vector<Window> windows;
  for (std::int32_t sequence = 0; sequence < std::ssize(dataset.sequences); ++sequence) {
    const Range origins = origins_in(dataset, sequence, part, size);
    for (auto origin = static_cast<std::int32_t>(origins.begin); origin < origins.end; ++origin) {
      const std::int32_t steps = std::min(origin, size.window);
      windows.push_back({sequence, origin - steps, steps});
    }
  }
  return windows;
}

void require_signals(const Dataset& dataset) {
  if (!dataset.features.empty()) return;
  throw Error("the dataset is a graph alone: prepare it with --signals to use it with a model");
}

void require_graph_before(const Dataset& dataset, Part part) {
  std::int64_t before = 0;
  std::int64_t all = 0;
  for (std::size_t sequence = 0; sequence < dataset.sequences.size(); ++sequence) {
    for (const Part earlier : {Part::train, Part::validation})
      before += earlier < part ? steps_in(dataset, sequence, earlier).size() : 0;
    all += dataset.sequences[sequence].steps();
  }
  if (before >= std::min(dataset.correlated_steps, all)) return;
  const Split& split = dataset.split;
  const double share = split.times ? std::floor(1e4 * before / static_cast<double>(all)) / 1e4
                                   : split.train + (part == Part::test ? split.validation : 0);
  throw Error(fmt::format(
      "the graph was made from the readings of the first {} steps, but the {} part starts after "
      "{}, so its scores would be too good: prepare the data again with {}",
      dataset.correlated_steps, name_of(part), before,
      share > 0 ? fmt::format("--correlation-share {:.9g}", share)
                : "the earlier readings too, or with another kind of graph"));
}

void require_windows(const Dataset& dataset, Part part, WindowSize size) {
  if (!windows_in(dataset, part, size).empty()) return;
  if (dataset.independent) {
    throw Error(fmt::format(
        "the {} part has no sequence of 2 steps or more: the {} sequences are split {}",
        name_of(part), dataset.sequences.size(), format_split(dataset.cadence, dataset.split)));
  }
  throw Error(fmt::format(
      "the {} part has {} of the {} steps, too few for a window of {} and a horizon of {}",
      name_of(part), typical_length(dataset, part), dataset.sequences[0].steps(), size.window,
      size.horizon));
}

WindowSize fit_window_size(const Dataset& dataset, WindowSize wanted) {
  require_signals(dataset);
  if (wanted.window < 0 || wanted.horizon < 0) {
    throw Error("the window and the horizon must be positive");
  }
  const std::int64_t training = typical_length(dataset, Part::train);
  const auto shrunk = [](int asked, std::int64_t room) {
    return asked > 0 ? asked : static_cast<int>(std::clamp<std::int64_t>(room, 1, 12));
  };
  // One series keeps a third of its training part for windows to start in.
  const std::int64_t span = dataset.independent ? training : training * 2 / 3;
  std::int64_t room = wanted.window > 0 ? training - wanted.window : span / 2;
  for (const Part part : {Part::validation, Part::test}) {
    const std::int64_t length = typical_length(dataset, part);
    if (!dataset.independent && length > 0) room = std::min(room, length);
  }
  WindowSize size{.horizon = shrunk(wanted.horizon, room)};
  size.window = shrunk(wanted.window, span - size.horizon);

  require_windows(dataset, Part::train, size);
  if (typical_length(dataset, Part::test) > 0) require_windows(dataset, Part::test, size);
  return size;
}

}  // namespace halograph
