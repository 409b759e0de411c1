#include "import/graphs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "import/matrix.hpp"

namespace halograph {
namespace {

using Ids = std::vector<std::string>;

/// A matrix without the signals' ids follows the order of their columns.
void take_ids_by_position(Matrix& matrix, const Signals& signals, Notes& notes) {
  const std::vector<Sequence>& sequences = signals.dataset.sequences;
  const std::vector<std::string>& ids = sequences[0].node_ids;
  EdgeList& list = matrix.list;
  if (matrix.labelled) {
    const std::vector<std::int32_t> found =
        match_names(list.ids, all_node_ids(signals.dataset), signals.wide());
    const auto unknown = std::count(found.begin(), found.end(), -1);
    const bool placeholders =
        !signals.named || (are_numbered(list.ids) && unknown == std::ssize(found));
    if (unknown == 0 || !placeholders) return;
  }
  for (const Sequence& sequence : sequences) {
    if (sequence.nodes() == std::ssize(list.ids)) continue;
    fail_at(list.path, 0,
            fmt::format("the matrix has {} rows, but the signals have {} nodes, from {} to {}",
                        list.ids.size(), sequence.nodes(), shown(sequence.node_ids.front()),
                        shown(sequence.node_ids.back())));
  }
  const auto same_ids = [&](const Sequence& sequence) { return sequence.node_ids == ids; };
  if (!signals.wide() &&
      !(are_numbered(ids) && std::all_of(sequences.begin(), sequences.end(), same_ids))) {
    fail_at(list.path, 0,
            "a long table's nodes have no order that a matrix could follow: number them from 0, "
            "put their ids along the matrix's top, or give --edges");
  }
  list.ids = by_position(list.ids, ids);
  if (matrix.labelled)
    notes.emplace_back(
        "The matrix's ids are not the signals', so its nodes were matched by position.");
}

EdgeList adopt(Matrix matrix, Signals& signals, Notes& notes) {
  if (signals.dataset.sequences.empty()) {
    make_nodes(signals, matrix.list.ids, matrix.labelled);
  } else {
    if (std::ssize(matrix.list.ids) != signals.dataset.sequences[0].nodes())
      leave_out_empty_nodes(signals, matrix.labelled ? matrix.list.ids : Ids(), notes);
    take_ids_by_position(matrix, signals, notes);
  }
  return std::move(matrix.list);
}

EdgeList read_edges(Signals& signals, const Sources& sources, Measure measure, Notes& notes) {
  const bool matrix = !sources.adjacency.empty();
  Input input(matrix                         ? sources.adjacency
              : measure == Measure::distance ? sources.distances
                                             : sources.edges,
              sources, ".rel");
  if (input.content() == Content::npy)
    return adopt(read_npy_matrix(input, measure, sources, notes), signals, notes);
  if (input.content() == Content::matrix_market)
    return adopt(read_matrix_market(std::move(input), measure, sources, notes), signals, notes);
  CsvTable table(std::move(input));
  const bool has_ends = !sources.source_column.empty() || !sources.target_column.empty();
  if (matrix || (measure == Measure::distance && !has_ends && looks_like_matrix(table)))
    return adopt(read_text_matrix(table, measure, sources, notes), signals, notes);

  const bool alone = signals.dataset.sequences.empty();
  const std::vector<std::string> ids = all_node_ids(signals.dataset);
  EdgeListOptions options{.sources = sources, .measure = measure};
  if (!alone)
    options.is_node = [&](std::string_view id) {
      return match_names({std::string(id)}, ids, signals.wide())[0] >= 0;
    };
  EdgeList list = read_edge_list(table, options, notes);
  if (!alone) return list;
  if (list.entries.empty()) fail_at(list.path, 0, "there are no edges");
  if (list.times || !list.sequences.empty())
    fail_at(list.path, 0, "edges with a time or a sequence need --signals, or else use --events");
  make_nodes(signals, OrderedIds(list.ids).ids, true);
  return list;
}

void attach_listed(Signals& signals, const Sources& sources, Notes& notes) {
  const Measure measure = sources.distances.empty() ? Measure::weight : Measure::distance;
  const EdgeList list = read_edges(signals, sources, measure, notes);
  leave_out_empty_nodes(signals, list.ids, notes);
  signals.dataset.edge_types = list.types;
  Drafts drafts = match_edges(list, signals, sources, notes);
  if (measure == Measure::distance) weigh_distances(drafts, list, sources, notes);
  if (sources.unweighted) weigh_alike(drafts, notes);
  std::int64_t absent = 0;
  for (std::size_t index = 0; index < drafts.size(); ++index) {
    Sequence& sequence = signals.dataset.sequences[index];
    for (std::int64_t step = 0; step < std::ssize(drafts[index]); ++step) {
      Snapshot& graph = sequence.graphs.emplace_back(
          sequence.nodes(), std::exchange(drafts[index][step], {}), list.path.string());
      if (!list.times || signals.listed.empty() || sources.layout.absent == Absent::zero) continue;
      absent += std::ssize(graph.edges());
      graph = graph.with_present_nodes(signals.listed[index].nodes_at(step));
      absent -= std::ssize(graph.edges());
    }
  }
  note_count(notes, absent, "Dropped {} edge(s) of nodes that have no row at that time.");
}

}  // namespace

void make_nodes(Signals& signals, std::vector<std::string> ids, bool named) {
  Sequence& sequence = signals.dataset.sequences.emplace_back();
  sequence.node_ids = std::move(ids);
  sequence.readings = Readings(0, sequence.nodes(), 0, std::vector<float>());
  signals.named = named;
}

std::vector<std::string> all_node_ids(const Dataset& dataset) {
  if (dataset.sequences.size() == 1) return dataset.sequences[0].node_ids;
  Interner ids;
  for (const Sequence& sequence : dataset.sequences) {
    for (const std::string& id : sequence.node_ids) ids.intern(id);
  }
  return ids.texts();
}

std::vector<std::vector<std::int32_t>> places_among_all(const Dataset& dataset) {
  Interner ids;
  std::vector<std::vector<std::int32_t>> places;
  for (const Sequence& sequence : dataset.sequences) {
    std::vector<std::int32_t>& own = places.emplace_back(sequence.nodes());
    for (std::int32_t node = 0; node < sequence.nodes(); ++node)
      own[node] = dataset.sequences.size() == 1 ? node : ids.intern(sequence.node_ids[node]);
  }
  return places;
}

void refuse_unknown_node(const std::filesystem::path& path, std::int64_t line, std::string_view id,
                         const Dataset& dataset) {
  fail_at(path, line,
          fmt::format("node {} is not in the signals, whose ids look like {}. Correct it, or give "
                      "--drop-unknown-nodes",
                      shown(id), shown(dataset.sequences[0].node_ids[0])));
}

void attach_graph(Signals& signals, const Sources& sources, Notes& notes) {
  const bool listed =
      !sources.edges.empty() || !sources.adjacency.empty() || !sources.distances.empty();
  const bool neighbours = !listed && sources.correlation == 0;
  // An empty column that has coordinates is a node, too. Without signals, the graph gives the
  // nodes.
  const bool located = !sources.coordinates.empty();
  const bool early = located && (neighbours || !signals.empty_nodes.empty());
  if (early) locate_nodes(signals, sources, neighbours, notes);
  if (listed) attach_listed(signals, sources, notes);
  if (sources.correlation > 0) {
    leave_out_empty_nodes(signals, {}, notes);
    link_correlated(signals.dataset, sources, notes);
  }
  if (located && !early) locate_nodes(signals, sources, false, notes);
  if (neighbours) link_neighbours(signals.dataset, sources, notes);
}

}  // namespace halograph
