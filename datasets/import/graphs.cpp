#include "import/graphs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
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
  if (input.content() == Content::scipy_sparse)
    return adopt(read_scipy_matrix(input.path(), measure, sources), signals, notes);
  Table table(std::move(input), notes);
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
  EdgeList list = read_edge_list(table, options);
  signals.dataset.schemas.push_back(list.schema);
  if (!alone) return list;
  if (list.entries.empty()) fail_at(list.path, 0, "there are no edges");
  if (list.times || !list.sequences.empty())
    fail_at(list.path, 0, "edges with a time or a sequence need --signals, or else use --events");
  make_nodes(signals, OrderedIds(list.ids).ids, true);
  return list;
}

void add_reverse_edges(EdgeList& list) {
  const auto key = [&](const EdgeList::Entry& entry) {
    return std::array{entry.source, entry.target, entry.time, entry.sequence,
                      list.feature_types.empty() ? entry.type : list.feature_types[entry.type]};
  };
  std::set<std::array<std::int32_t, 5>> given;
  for (const EdgeList::Entry& entry : list.entries) given.insert(key(entry));
  for (EdgeList::Entry entry : std::vector(list.entries)) {
    std::swap(entry.source, entry.target);
    if (!given.contains(key(entry))) list.entries.push_back(entry);
  }
}

void attach_listed(Signals& signals, const Sources& sources, Notes& notes) {
  const Measure measure = sources.distances.empty() ? Measure::weight : Measure::distance;
  EdgeList list = read_edges(signals, sources, measure, notes);
  if (sources.undirected) add_reverse_edges(list);
  leave_out_empty_nodes(signals, list.ids, notes);
  signals.dataset.edge_types = list.types;
  signals.dataset.edge_features = list.feature_names;
  Drafts drafts = match_edges(list, signals, sources, notes);
  if (measure == Measure::distance) weigh_distances(drafts, list, sources, notes);
  if (sources.unweighted) weigh_alike(drafts, notes);
  std::int64_t absent = 0;
  for (std::size_t index = 0; index < drafts.size(); ++index) {
    Sequence& sequence = signals.dataset.sequences[index];
    for (std::int64_t step = 0; step < std::ssize(drafts[index]); ++step) {
      Snapshot& graph = sequence.graphs.emplace_back(
          list.snapshot(sequence.nodes(), std::move(drafts[index][step])));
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
                         const Signals& signals) {
  fail_at(
      path, line,
      fmt::format(
          "node {} is not in the signals, whose ids look like {}. {}, or give --drop-unknown-nodes",
          shown(id), shown(signals.dataset.sequences[0].node_ids[0]),
          signals.named ? "Correct it" : "List their ids in --node-ids"));
}

Columns find_ids(const Schema& schema, const std::string& node_column, const Ids& known) {
  Columns columns = schema.find(node_column, false);
  if (columns.size() > 1) return columns;
  Interner ids;
  for (const std::string& id : known) ids.intern(lower_case(id));
  const std::deque<Row>& rows = schema.table.preview();
  Columns best;
  std::pair<std::int64_t, int> most{-1, 0};
  for (const std::size_t column : schema.open()) {
    std::set<std::string_view> cells;
    for (const Row& row : rows) cells.insert(row[column]);
    const int rank = columns == Columns{column} ? 5 : id_rank(schema.header[column]);
    const std::pair score(
        std::ranges::count_if(cells, [&](auto cell) { return ids.find(lower_case(cell)) >= 0; }),
        rank);
    if ((rank > 0 || 2 * cells.size() > rows.size()) && score > most)
      std::tie(best, most) = std::pair(Columns{column}, score);
  }
  return best;
}

std::vector<std::int32_t> match_rows(const std::filesystem::path& path, const Ids& ids,
                                     std::size_t rows, const Signals& signals, Notes& notes) {
  const Ids known = all_node_ids(signals.dataset);
  std::vector<std::int32_t> nodes = match_names(ids, known, signals.wide());
  const bool strangers =
      !signals.named && std::ranges::count(nodes, -1) > 0 && rows == known.size();
  if (!ids.empty() && !strangers) return nodes;
  if (rows != known.size() || (!signals.listed.empty() && !are_numbered(known))) {
    fail_at(path, 0,
            fmt::format("its {} rows have no ids, and cannot follow the order of the {} nodes: add "
                        "a column named id",
                        rows, known.size()));
  }
  const Ids placed = by_position(ids, known);
  notes.push_back(fmt::format("The rows of {} were matched to the nodes by their {}.",
                              path.filename().string(),
                              placed == known ? "order" : "numbers, counted from 1"));
  return match_names(placed, known, false);
}

void trim_to_graph(Dataset& dataset, const Sources& sources, Notes& notes) {
  std::int64_t idle_nodes = 0;
  std::int64_t idle_steps = 0;
  for (Sequence& sequence : dataset.sequences) {
    const std::vector<Snapshot>& graphs = sequence.graphs;
    if (graphs.size() == 1 && !sources.trim_to_graph) continue;
    const std::vector<bool> linked = linked_nodes(sequence);
    Sequence kept{.name = sequence.name,
                  .locations = {.geographic = sequence.locations.geographic}};
    std::vector<NodeId> nodes;
    for (std::int32_t node = 0; node < sequence.nodes(); ++node) {
      if (!linked[node]) continue;
      nodes.push_back(NodeId{node});
      kept.node_ids.push_back(sequence.node_ids[node]);
      if (!sequence.locations.points.empty())
        kept.locations.points.push_back(sequence.locations.points[node]);
    }
    if (nodes.empty()) continue;
    Range used{0, std::ssize(graphs)};
    while (graphs[used.begin].edges().empty()) ++used.begin;
    while (graphs[used.end - 1].edges().empty()) --used.end;
    const Range steps = graphs.size() == 1 ? Range{0, sequence.steps()} : used;
    idle_nodes += sequence.nodes() - kept.nodes();
    idle_steps += sequence.steps() - steps.size();
    if (!sources.trim_to_graph) continue;
    for (std::int64_t step = used.begin; step < used.end; ++step)
      kept.graphs.push_back(graphs[step].cut_to(nodes));
    kept.start = dataset.cadence.advance(sequence.start, steps.begin);
    kept.readings = Readings(steps.size(), kept.nodes(), sequence.readings.features(),
                             sequence.readings.read_stored(nodes, steps));
    sequence = std::move(kept);
  }
  if (idle_nodes + idle_steps == 0) return;
  notes.push_back(fmt::format(
      "{} node(s), and {} step(s) at the start or the end, have no edge. {}", idle_nodes,
      idle_steps,
      sources.trim_to_graph ? "They were left out." : "--trim-to-graph leaves them out."));
}

std::vector<bool> linked_nodes(const Sequence& sequence) {
  std::vector<bool> linked(sequence.nodes());
  for (const Snapshot& graph : sequence.graphs) {
    for (const Edge& edge : graph.edges())
      linked[number(edge.source)] = linked[number(edge.target)] = true;
  }
  return linked;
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
