#include "loaders/numbering.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <queue>
#include <unordered_map>
#include <utility>

namespace halograph {

std::string name_of_frame(std::int64_t sequence, std::size_t step) {
  return fmt::format("snapshot {} of sequence {}", step, sequence);
}

std::int32_t place_among(std::span<const NodeId> nodes, NodeId node) {
  const auto found = std::ranges::lower_bound(nodes, node);
  if (found == nodes.end() || *found != node) return -1;
  return static_cast<std::int32_t>(found - nodes.begin());
}

Numbering::Numbering(const std::vector<FrameView>& frames, std::int64_t sequence,
                     const SequenceLoader::Options& options) {
  const bool named =
      std::ranges::any_of(frames, [](const FrameView& frame) { return !frame.node_ids.empty(); });
  for (std::size_t step = 0; step < frames.size(); ++step) {
    const FrameView& frame = frames[step];
    const std::int64_t rows =
        frame.node_ids.empty() ? std::ssize(frame.x) / options.inputs : std::ssize(frame.node_ids);
    if (std::ssize(frame.x) != rows * options.inputs) {
      throw Error(fmt::format("{}: x has {} values, which is not {} for each of its nodes",
                              name_of_frame(sequence, step), frame.x.size(), options.inputs));
    }
    if (rows > std::numeric_limits<std::int32_t>::max())
      throw Error(name_of_frame(sequence, step) + " has over 2 billion nodes");
    if (named && std::ssize(frame.node_ids) != rows) {
      throw Error(name_of_frame(sequence, step) +
                  " has no node_ids, though other snapshots of that sequence have");
    }
    nodes = std::max(nodes, static_cast<std::int32_t>(rows));
  }
  if (!named) return;
  std::vector<Stay> stays = find_stays(frames, sequence, options.forget_after);
  nodes = static_cast<std::int32_t>(stays.size());
  if (!options.reuse_rows) return;
  reuse_numbers(stays);
  if (options.truncate > 0) find_held(stays, options.truncate);
}

/// Numbers each stay of an id in the order in which they begin.
std::vector<Numbering::Stay> Numbering::find_stays(const std::vector<FrameView>& frames,
                                                   std::int64_t sequence, int forget_after) {
  std::unordered_map<std::string_view, std::int32_t> stay_of;
  std::vector<Stay> stays;
  starts.reserve(frames.size() + 1);
  starts.push_back(0);
  for (std::int32_t step = 0; step < std::ssize(frames); ++step) {
    for (const std::string& id : frames[step].node_ids) {
      const auto [known, is_new] = stay_of.try_emplace(id);
      std::int32_t& stay = known->second;
      if (!is_new && stays[stay].last == step)
        throw Error(fmt::format("{} lists node '{}' twice", name_of_frame(sequence, step), id));
      if (is_new || (forget_after > 0 && step - 1 - stays[stay].last >= forget_after)) {
        stay = static_cast<std::int32_t>(stays.size());
        stays.push_back({.first = step});
      }
      stays[stay].last = step;
      numbers.push_back(NodeId{stay});
    }
    starts.push_back(std::ssize(numbers));
  }
  return stays;
}

/// The lowest free number is taken first, so that few are in use once a crowd has left.
void Numbering::reuse_numbers(std::vector<Stay>& stays) {
  const auto steps = static_cast<std::int32_t>(starts.size()) - 1;
  std::queue<Stay> ended;
  std::priority_queue<NodeId, std::vector<NodeId>, std::greater<>> vacant;
  nodes = 0;
  for (std::int32_t step = 0; step < steps; ++step) {
    for (; !ended.empty() && ended.front().last < step - 1; ended.pop())
      vacant.push(ended.front().node);
    for (NodeId& node : std::span(numbers).subspan(starts[step], starts[step + 1] - starts[step])) {
      Stay& stay = stays[number(node)];
      if (stay.first == step && vacant.empty()) {
        stay.node = NodeId{nodes++};
      } else if (stay.first == step) {
        stay.node = vacant.top();
        vacant.pop();
        vacated.resize(steps);
        vacated[step - 1].push_back(stay.node);
      }
      node = stay.node;
      if (stay.last == step) ended.push(stay);
    }
  }
}

void Numbering::find_held(const std::vector<Stay>& stays, int truncate) {
  // Calls `visit(number, stretches)` such that each of a number's stretches comes once.
  const auto each_run = [&](const auto& visit) {
    std::vector<std::int32_t> next(nodes);
    for (const Stay& stay : stays) {
      const std::int32_t end = stay.last / truncate + 1;
      const std::int32_t seen = std::exchange(next[number(stay.node)], end);
      visit(stay.node, Range{std::max(seen, stay.first / truncate), end});
    }
  };
  const std::int64_t stretches = (std::ssize(starts) - 2) / truncate + 1;
  std::int64_t rows = 0;
  each_run([&](NodeId /*node*/, Range run) { rows += run.size(); });
  if (2 * rows >= stretches * nodes) return;
  held.resize(stretches);
  each_run([&](NodeId node, Range run) {
    for (std::int64_t stretch = run.begin; stretch < run.end; ++stretch)
      held[stretch].push_back(node);
  });
  for (std::vector<NodeId>& each : held) std::ranges::sort(each);
}

Numbering Numbering::cut_to(std::size_t stretch, Range steps) const {
  const std::vector<NodeId>& kept = held[stretch];
  Numbering cut;
  cut.nodes = static_cast<std::int32_t>(kept.size());
  cut.starts = {0};
  cut.vacated.resize(vacated.empty() ? 0 : steps.size());
  for (std::int64_t step = steps.begin; step < steps.end; ++step) {
    for (const NodeId node : of_frame(step)) cut.numbers.push_back(NodeId{place_among(kept, node)});
    cut.starts.push_back(std::ssize(cut.numbers));
    if (vacated.empty()) continue;
    for (const NodeId node : vacated[step]) {
      if (const std::int32_t place = place_among(kept, node); place >= 0)
        cut.vacated[step - steps.begin].push_back(NodeId{place});
    }
  }
  return cut;
}

}  // namespace halograph
