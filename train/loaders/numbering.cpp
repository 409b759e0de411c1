#include "loaders/numbering.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <queue>
#include <unordered_map>

namespace halograph {

std::string name_of_frame(std::int64_t sequence, std::size_t step) {
  return fmt::format("snapshot {} of sequence {}", step, sequence);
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
  const std::vector<std::int32_t> last_steps = find_stays(frames, sequence, options.forget_after);
  nodes = static_cast<std::int32_t>(last_steps.size());
  if (options.reuse_rows) reuse_numbers(last_steps);
}

/// Numbers each stay of an id in the order in which they begin, and returns their last steps.
std::vector<std::int32_t> Numbering::find_stays(const std::vector<FrameView>& frames,
                                                std::int64_t sequence, int forget_after) {
  std::unordered_map<std::string_view, std::int32_t> stay_of;
  std::vector<std::int32_t> last_steps;
  starts.reserve(frames.size() + 1);
  starts.push_back(0);
  for (std::int32_t step = 0; step < std::ssize(frames); ++step) {
    for (const std::string& id : frames[step].node_ids) {
      const auto [known, is_new] = stay_of.try_emplace(id);
      std::int32_t& stay = known->second;
      if (!is_new && last_steps[stay] == step)
        throw Error(fmt::format("{} lists node '{}' twice", name_of_frame(sequence, step), id));
      if (is_new || (forget_after > 0 && step - 1 - last_steps[stay] >= forget_after)) {
        stay = static_cast<std::int32_t>(last_steps.size());
        last_steps.push_back(step);
      }
      last_steps[stay] = step;
      numbers.push_back(NodeId{stay});
    }
    starts.push_back(std::ssize(numbers));
  }
  return last_steps;
}

void Numbering::reuse_numbers(const std::vector<std::int32_t>& last_steps) {
  const auto steps = static_cast<std::int32_t>(starts.size()) - 1;
  std::vector<NodeId> number_of;
  number_of.reserve(last_steps.size());
  // Numbers in the order in which their stays ended, each with its last step.
  std::queue<std::pair<NodeId, std::int32_t>> ended;
  nodes = 0;
  for (std::int32_t step = 0; step < steps; ++step) {
    for (NodeId& node : std::span(numbers).subspan(starts[step], starts[step + 1] - starts[step])) {
      const std::int32_t stay = number(node);
      if (stay == std::ssize(number_of) && !ended.empty() && ended.front().second < step - 1) {
        vacated.resize(steps);
        vacated[step - 1].push_back(ended.front().first);
        number_of.push_back(ended.front().first);
        ended.pop();
      } else if (stay == std::ssize(number_of)) {
        number_of.push_back(NodeId{nodes++});
      }
      node = number_of[stay];
      if (last_steps[stay] == step) ended.emplace(node, step);
    }
  }
}

}  // namespace halograph
