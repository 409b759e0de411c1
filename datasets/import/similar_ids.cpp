#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>
#include <utility>

#include "import/graphs.hpp"

namespace halograph {
namespace {

/// In a long table, a mistyped id has rows only where the right one has none.
bool fill_each_others_gaps(const ListedReadings& listed, NodeId a, NodeId b) {
  for (std::int64_t step = 0; step < listed.steps(); ++step) {
    const std::span<const NodeId> nodes = listed.nodes_at(step);
    if (std::ranges::binary_search(nodes, a) && std::ranges::binary_search(nodes, b)) return false;
  }
  return true;
}

}  // namespace

std::string look_of(const std::string& id) {
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> folded(
      utf8proc_NFKC_Casefold(reinterpret_cast<const utf8proc_uint8_t*>(id.c_str())), std::free);
  const std::string look = folded ? reinterpret_cast<const char*>(folded.get()) : id;
  return look.substr(0, look.find_last_not_of(".,;") + 1);
}

void check_similar_ids(const Signals& signals, const Sources& sources, Notes& notes) {
  bool noted = false;
  for (std::size_t index = 0; index < signals.dataset.sequences.size(); ++index) {
    const Sequence& sequence = signals.dataset.sequences[index];
    const std::vector<std::string>& ids = sequence.node_ids;
    std::unordered_map<std::string, std::int32_t> seen;
    std::vector<bool> linked;
    for (std::int32_t node = 0; node < sequence.nodes(); ++node) {
      if (ids[node].find_first_not_of("0123456789") == std::string::npos) continue;
      const std::int32_t other = seen.emplace(look_of(ids[node]), node).first->second;
      if (other == node) continue;
      if (linked.empty()) linked = linked_nodes(sequence);
      const bool both_in_graph = sources.correlation == 0 && linked[node] && linked[other];
      const std::string pair = fmt::format("{} and {}", shown(ids[other]), shown(ids[node]));
      if (!signals.listed.empty() && !both_in_graph &&
          fill_each_others_gaps(signals.listed[index], NodeId{node}, NodeId{other})) {
        fail_at(sources.signals, 0,
                pair +
                    " never have a row in the same step, so they seem to be one node: spell them "
                    "alike, or further apart");
      }
      if (!std::exchange(noted, true)) notes.push_back(pair + " are two nodes.");
    }
  }
}

}  // namespace halograph
