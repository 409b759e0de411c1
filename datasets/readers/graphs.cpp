#include "readers/graphs.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "readers/numbers.hpp"
#include "readers/time_grid.hpp"

namespace halograph {
namespace {

/// Unweighted, an edge that is listed twice still weighs 1.
Snapshot make_snapshot(std::int64_t nodes, std::vector<Edge> edges, bool unweighted) {
  Snapshot merged(nodes, std::move(edges));
  if (!unweighted || merged.merged_edges() == 0) return merged;
  edges = merged.edges();
  for (Edge& edge : edges) edge.weight = 1;
  return {nodes, std::move(edges)};
}

class EdgeMatcher {
 public:
  EdgeMatcher(Signals& signals, const Sources& sources, Notes& notes)
      : signals_(signals), sources_(sources), notes_(notes) {
    for (const Sequence& sequence : signals.dataset.sequences) {
      for (const std::string& id : sequence.node_ids) all_ids_.intern(id);
    }
    const auto is_node = [&](std::string_view id) { return all_ids_.find(id) >= 0; };
    list_ = read_edge_list(sources.edges, {.sources = sources, .is_node = is_node}, notes);
    if (list_.times && !list_.entries.empty()) read_times();
  }

  void attach() {
    signals_.dataset.edge_types = list_.types;
    const std::vector<std::vector<EdgeList::Entry>> groups = group_by_sequence();
    for (std::size_t index = 0; index < signals_.dataset.sequences.size(); ++index) {
      attach(index, groups.empty() ? list_.entries : groups[index]);
    }
    report(unknown_, "Dropped {} edge(s) of nodes that the signals lack.");
    report(outside_, "Dropped {} edge(s) from before or after the signals.");
    report(absent_, "Dropped {} edge(s) of nodes that have no row at that time.");
  }

 private:
  void report(std::int64_t count, const char* sentence) {
    if (count > 0) notes_.push_back(fmt::format(fmt::runtime(sentence), count));
  }

  void read_times() {
    const bool dated = signals_.dataset.cadence.clock != Clock::index;
    times_ =
        list_.times->resolve(sources_.layout.date_order, dated && !sources_.layout.step.empty());
    if (times_.clock == signals_.dataset.cadence.clock) return;
    const auto kind = [](Clock clock) {
      return clock == Clock::index   ? "step numbers"
             : clock == Clock::local ? "dates without a UTC offset"
                                     : "Unix times or dates with a UTC offset";
    };
    fail_at(list_.path, times_.lines[0],
            fmt::format("the edges' times are {}, but the signals' are {}", kind(times_.clock),
                        kind(signals_.dataset.cadence.clock)));
  }

  /// Empty if the file has no sequence column, and so serves every sequence.
  std::vector<std::vector<EdgeList::Entry>> group_by_sequence() {
    if (list_.sequences.texts().empty()) return {};
    Interner names;
    for (const Sequence& sequence : signals_.dataset.sequences) names.intern(sequence.name);
    std::vector<std::vector<EdgeList::Entry>> groups(names.texts().size());
    for (const EdgeList::Entry& entry : list_.entries) {
      const std::string& name = list_.sequences.texts()[entry.sequence];
      const std::int32_t index = names.find(name);
      if (index < 0) {
        fail_at(list_.path, entry.line,
                fmt::format("the signals have no sequence {}{}", shown(name),
                            signals_.dataset.independent ? "" : ": give --sequence-column"));
      }
      groups[index].push_back(entry);
    }
    return groups;
  }

  /// -1 if the edge is to be left out.
  std::int32_t find_node(const Interner& ids, const EdgeList::Entry& entry, std::int32_t end) {
    const std::string& id = list_.ids.texts()[end];
    const std::int32_t node = ids.find(id);
    // A graph that all sequences share may have nodes that this one does not.
    if (node >= 0 || (list_.sequences.texts().empty() && all_ids_.find(id) >= 0)) return node;
    if (!sources_.drop_unknown_nodes) {
      fail_at(list_.path, entry.line,
              fmt::format("node {} is not in the signals, whose ids look like {}. Correct it, or "
                          "give --drop-unknown-nodes",
                          shown(id), shown(ids.texts()[0])));
    }
    ++unknown_;
    return -1;
  }

  /// -1 if the edge lies outside the sequence.
  std::int64_t find_step(const Sequence& sequence, const EdgeList::Entry& entry) {
    if (!list_.times) return 0;
    const Cadence& cadence = signals_.dataset.cadence;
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

  void attach(std::size_t index, std::span<const EdgeList::Entry> entries) {
    Sequence& sequence = signals_.dataset.sequences[index];
    Interner ids;
    for (const std::string& id : sequence.node_ids) ids.intern(id);
    std::vector<std::vector<Edge>> steps(list_.times ? sequence.steps() : 1);
    for (const EdgeList::Entry& entry : entries) {
      const std::int32_t source = find_node(ids, entry, entry.source);
      const std::int32_t target = source < 0 ? -1 : find_node(ids, entry, entry.target);
      const std::int64_t step = target < 0 ? -1 : find_step(sequence, entry);
      if (step >= 0)
        steps[step].push_back({NodeId{source}, NodeId{target}, entry.weight, entry.type});
    }
    for (std::int64_t step = 0; step < std::ssize(steps); ++step) {
      Snapshot graph = make_snapshot(sequence.nodes(), std::move(steps[step]), sources_.unweighted);
      if (list_.times && !signals_.listed.empty()) {
        const auto first = signals_.listed[index].begin() + step * sequence.nodes();
        absent_ += std::ssize(graph.edges());
        graph = graph.with_present({first, first + sequence.nodes()});
        absent_ -= std::ssize(graph.edges());
      }
      sequence.graphs.push_back(std::move(graph));
    }
  }

  Signals& signals_;
  const Sources& sources_;
  Notes& notes_;
  Interner all_ids_;
  EdgeList list_;
  Times times_;
  std::int64_t unknown_ = 0;
  std::int64_t outside_ = 0;
  std::int64_t absent_ = 0;
};

const std::filesystem::path& graph_file(const Sources& sources) {
  return sources.adjacency.empty() ? sources.edges : sources.adjacency;
}

/// The graph, and the number that the file's own format gives its first node.
std::pair<Snapshot, int> read_matrix(const Sources& sources) {
  const std::filesystem::path& path = graph_file(sources);
  if (is_npy(path)) return {read_npy_adjacency(path, sources.unweighted), 0};
  if (is_matrix_market(path)) return {read_matrix_market(path, sources.unweighted), 1};
  fail_at(path, 0, "an adjacency matrix must be a NumPy .npy file or a Matrix Market file");
}

bool holds_matrix(const Sources& sources) {
  return !sources.adjacency.empty() || is_npy(sources.edges) || is_matrix_market(sources.edges);
}

void attach_matrix(Signals& signals, const Sources& sources) {
  const auto [graph, first] = read_matrix(sources);
  for (Sequence& sequence : signals.dataset.sequences) {
    if (sequence.nodes() != graph.nodes()) {
      fail_at(graph_file(sources), 0,
              fmt::format("the matrix has {} rows, but the signals have {} nodes, from {} to {}",
                          graph.nodes(), sequence.nodes(), shown(sequence.node_ids.front()),
                          shown(sequence.node_ids.back())));
    }
    if (!signals.listed.empty() && sequence.node_ids != numbered_ids(graph.nodes(), 0) &&
        sequence.node_ids != numbered_ids(graph.nodes(), 1)) {
      fail_at(graph_file(sources), 0,
              "a long table's nodes have no order that a matrix could follow: number them from 0, "
              "or give --edges with their ids");
    }
    sequence.graphs = {graph};
  }
}

}  // namespace

void attach_graph(Signals& signals, const Sources& sources, Notes& notes) {
  if (holds_matrix(sources)) return attach_matrix(signals, sources);
  EdgeMatcher(signals, sources, notes).attach();
}

Dataset read_graph_alone(const Sources& sources, Notes& notes) {
  Sequence sequence;
  std::vector<std::string> types;
  if (holds_matrix(sources)) {
    const auto [graph, first] = read_matrix(sources);
    sequence.node_ids = numbered_ids(graph.nodes(), first);
    sequence.graphs = {graph};
  } else {
    const EdgeList list = read_edge_list(sources.edges, {.sources = sources}, notes);
    if (list.entries.empty()) fail_at(list.path, 0, "there are no edges");
    if (list.times || !list.sequences.texts().empty()) {
      fail_at(list.path, 0, "edges with a time or a sequence need --signals, or else use --events");
    }
    auto [ids, positions] = order_ids(list.ids);
    std::vector<Edge> edges;
    edges.reserve(list.entries.size());
    for (const EdgeList::Entry& entry : list.entries) {
      edges.push_back({NodeId{positions[entry.source]}, NodeId{positions[entry.target]},
                       entry.weight, entry.type});
    }
    types = list.types;
    sequence.node_ids = std::move(ids);
    sequence.graphs = {make_snapshot(sequence.nodes(), std::move(edges), sources.unweighted)};
  }
  sequence.readings = Readings(0, sequence.nodes(), 0, std::vector<float>());
  return {.sequences = {std::move(sequence)}, .edge_types = types};
}

std::vector<std::string> numbered_ids(std::int64_t count, std::int64_t first) {
  std::vector<std::string> ids;
  ids.reserve(count);
  for (std::int64_t node = 0; node < count; ++node) ids.push_back(std::to_string(first + node));
  return ids;
}

}  // namespace halograph
