#include <fmt/format.h>

#include <algorithm>

#include "import/graphs.hpp"
#include "import/time_grid.hpp"
#include "import/zones.hpp"

namespace halograph {
namespace {

using Entry = EdgeList::Entry;

class EdgeMatcher {
 public:
  EdgeMatcher(const EdgeList& list, const Signals& signals, const Sources& sources)
      : list_(list), signals_(signals), dataset_(signals.dataset), sources_(sources) {
    const std::vector<std::string> ids = all_node_ids(dataset_);
    known_ = match_names(list.ids, ids, signals.wide());
    members_ = places_among_all(dataset_);
    node_of_.assign(ids.size(), -1);
    if (list.times && !list.entries.empty()) times_ = times_beside(*list.times, dataset_);
  }

  Drafts match(Notes& notes) {
    const std::vector<std::vector<Entry>> groups = group_by_sequence();
    Drafts drafts;
    drafts.reserve(dataset_.sequences.size());
    if (groups.empty() && dataset_.sequences.size() > 1) group_by_source();
    for (std::size_t index = 0; index < dataset_.sequences.size(); ++index) {
      if (!by_source_.empty()) {
        drafts.push_back(match(index, shared_entries(index)));
      } else {
        drafts.push_back(match(index, groups.empty() ? list_.entries : groups[index]));
      }
    }
    if (kept_ == 0) refuse_dropping_all();
    note_count(notes, unknown_, "Dropped {} edge(s) of nodes that the signals lack.");
    note_count(notes, outside_, "Dropped {} edge(s) from before or after the signals.");
    return drafts;
  }

 private:
  void refuse_dropping_all() const {
    const Sequence& sequence = dataset_.sequences[0];
    if (outside_ > 0) {
      fail_at(list_.path, 0,
              fmt::format("no edge lies within the times of the signals, which start at {}",
                          dataset_.cadence.format(sequence.start)));
    }
    if (unknown_ == 0) return;
    fail_at(list_.path, 0,
            fmt::format("--drop-unknown-nodes would drop every edge: its ids look like {}, but the "
                        "signals' like {}. Give the nodes the same ids in both files{}",
                        shown(list_.ids[0]), shown(sequence.node_ids[0]),
                        signals_.named ? "" : ", or list the signals' ids in --node-ids"));
  }

  /// Empty if the file has no sequence column, and so serves every sequence.
  [[nodiscard]] std::vector<std::vector<Entry>> group_by_sequence() const {
    if (list_.sequences.empty()) return {};
    std::vector<std::string> names;
    for (const Sequence& sequence : dataset_.sequences) names.push_back(sequence.name);
    const std::vector<std::int32_t> index_of = match_names(list_.sequences, names, false);
    std::vector<std::vector<Entry>> groups(names.size());
    for (const Entry& entry : list_.entries) {
      if (index_of[entry.sequence] < 0) {
        fail_at(
            list_.path, entry.line,
            fmt::format("the signals have no sequence {}{}", shown(list_.sequences[entry.sequence]),
                        dataset_.independent ? "" : ": give --sequence-column"));
      }
      groups[index_of[entry.sequence]].push_back(entry);
    }
    return groups;
  }

  /// So that a sequence costs its own edges, and not all that the sequences share.
  void group_by_source() {
    by_source_.resize(node_of_.size());
    for (std::size_t i = 0; i < list_.entries.size(); ++i) {
      const std::int32_t source = known_[list_.entries[i].source];
      if (source >= 0) {
        by_source_[source].push_back(i);
      } else {
        find_node(list_.entries[i], list_.entries[i].source);
      }
    }
  }

  /// The edges that leave a sequence's nodes, in the file's order.
  [[nodiscard]] std::vector<Entry> shared_entries(std::size_t index) const {
    std::vector<std::size_t> places;
    for (const std::int32_t member : members_[index])
      places.insert(places.end(), by_source_[member].begin(), by_source_[member].end());
    std::sort(places.begin(), places.end());
    std::vector<Entry> entries(places.size());
    for (std::size_t i = 0; i < places.size(); ++i) entries[i] = list_.entries[places[i]];
    return entries;
  }

  /// -1 if the edge is to be left out.
  std::int32_t find_node(const Entry& entry, std::int32_t end) {
    const std::int32_t node = known_[end] < 0 ? -1 : node_of_[known_[end]];
    // A graph that all sequences share may have nodes that this one does not.
    if (node >= 0 || (list_.sequences.empty() && known_[end] >= 0)) return node;
    if (!sources_.drop_unknown_nodes)
      refuse_unknown_node(list_.path, entry.line, list_.ids[end], signals_);
    ++unknown_;
    return -1;
  }

  /// -1 if the edge lies outside the sequence.
  std::int64_t find_step(const Sequence& sequence, const Entry& entry) {
    if (!list_.times) return 0;
    const Cadence& cadence = dataset_.cadence;
    const std::int64_t time = times_.values[entry.time];
    const std::int64_t step = step_at(cadence, sequence.start, time);
    if (step < 0 || step >= sequence.steps()) {
      ++outside_;
      return -1;
    }
    if (sources_.layout.step.empty() && cadence.advance(sequence.start, step) != time) {
      fail_at(
          list_.path, entry.line,
          fmt::format("{} lies between two steps of the signals: give --step to floor the times",
                      cadence.format(time)));
    }
    return step;
  }

  std::vector<std::vector<Edge>> match(std::size_t index, std::span<const Entry> entries) {
    const Sequence& sequence = dataset_.sequences[index];
    for (std::int32_t node = 0; node < sequence.nodes(); ++node)
      node_of_[members_[index][node]] = node;
    std::vector<std::vector<Edge>> steps(list_.times ? sequence.steps() : 1);
    for (const Entry& entry : entries) {
      const std::int32_t source = find_node(entry, entry.source);
      const std::int32_t target = source < 0 ? -1 : find_node(entry, entry.target);
      const std::int64_t step = target < 0 ? -1 : find_step(sequence, entry);
      if (step < 0) continue;
      steps[step].push_back({NodeId{source}, NodeId{target}, entry.value, entry.type});
      ++kept_;
    }
    for (const std::int32_t member : members_[index]) node_of_[member] = -1;
    return steps;
  }

  const EdgeList& list_;
  const Signals& signals_;
  const Dataset& dataset_;
  const Sources& sources_;
  // All four count in the order of `all_node_ids`.
  std::vector<std::int32_t> known_;                  ///< For each of the file's ids.
  std::vector<std::vector<std::int32_t>> members_;   ///< For each node of each sequence.
  std::vector<std::int32_t> node_of_;                ///< To the nodes of the sequence at hand.
  std::vector<std::vector<std::size_t>> by_source_;  ///< The entries that leave each node.
  Times times_;
  std::int64_t kept_ = 0;
  std::int64_t unknown_ = 0;
  std::int64_t outside_ = 0;
};

}  // namespace

Times times_beside(const TimeColumn& column, const Dataset& dataset, bool first_pass) {
  const Cadence& cadence = dataset.cadence;
  const TableLayout& layout = dataset.layout;
  Times times = column.resolve(
      {layout, cadence.clock != Clock::index && !layout.step.empty(), cadence.clock});
  ZoneOptions options{layout.time_zone.empty() ? cadence.zone : layout.time_zone,
                      parse_step(layout.step), cadence};
  if (first_pass) options.series = [] { return std::vector<std::vector<std::int32_t*>>(); };
  apply_zone(column.path, times, options);
  if (times.clock == cadence.clock) return times;
  constexpr std::array kinds = {"step numbers", "dates without a UTC offset",
                                "Unix times or dates with a UTC offset"};
  const bool dated = times.clock != Clock::index && cadence.clock != Clock::index;
  fail_at(
      column.path, times.lines[0],
      fmt::format("these times are {}, but the signals' are {}{}",
                  kinds.at(static_cast<int>(times.clock)),
                  kinds.at(static_cast<int>(cadence.clock)), dated ? ": give --time-zone" : ""));
}

Drafts match_edges(const EdgeList& list, const Signals& signals, const Sources& sources,
                   Notes& notes) {
  return EdgeMatcher(list, signals, sources).match(notes);
}

}  // namespace halograph
