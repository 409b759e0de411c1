#include <set>
#include <unordered_map>

#include "import/graphs.hpp"
#include "import/signals.hpp"

// Which nodes there are, and which of them a file's ids mean.
namespace halograph {
namespace {

/// Those that ever have an edge.
std::vector<NodeId> linked_nodes(const Sequence& sequence) {
  std::vector<bool> linked(sequence.nodes());
  for (const Snapshot& graph : sequence.graphs) {
    for (const Edge& edge : graph.edges())
      linked[number(edge.source)] = linked[number(edge.target)] = true;
  }
  std::vector<NodeId> nodes;
  for (std::int32_t node = 0; node < sequence.nodes(); ++node) {
    if (linked[node]) nodes.push_back(NodeId{node});
  }
  return nodes;
}

/// Keeps the entries of the `kept` nodes, which ascend, under their places among those.
ListedReadings only(const ListedReadings& lists, const std::vector<NodeId>& kept,
                    std::int64_t features) {
  ListedReadings some;
  const auto copy = [&]<class T>(const std::vector<T>& values) {
    auto& own = some.values.emplace<std::vector<T>>();
    for (std::int64_t step = 0; step < lists.steps(); ++step) {
      for (std::int64_t entry = lists.offsets[step]; entry < lists.offsets[step + 1]; ++entry) {
        const auto place = std::ranges::lower_bound(kept, lists.nodes[entry]);
        if (place == kept.end() || *place != lists.nodes[entry]) continue;
        some.nodes.push_back(NodeId{static_cast<std::int32_t>(place - kept.begin())});
        std::copy_n(values.data() + entry * features, features, std::back_inserter(own));
      }
      some.offsets.push_back(std::ssize(some.nodes));
    }
  };
  std::visit(copy, lists.values);
  return some;
}

/// Leaves its graphs as they are. Dense readings are not copied, since they may not fit twice.
void cut(Sequence& sequence, const std::vector<NodeId>& nodes, Range steps) {
  sequence.node_ids = picked(sequence.node_ids, nodes);
  if (!sequence.locations.points.empty())
    sequence.locations.points = picked(sequence.locations.points, nodes);
  const Readings all = sequence.readings;
  const Readings::BoxReader some = [=](std::span<const NodeId> own, Range part) {
    return all.read_stored(picked(nodes, own), {steps.begin + part.begin, steps.begin + part.end});
  };
  sequence.readings =
      all.sparse()
          ? Readings::from_lists(sequence.nodes(), all.features(),
                                 only(all.listed(steps), nodes, all.features()), all.unlisted())
          : Readings(steps.size(), sequence.nodes(), all.features(), some);
}

bool has_both(std::span<const NodeId> nodes, std::int32_t a, std::int32_t b) {
  return std::ranges::binary_search(nodes, NodeId{a}) &&
         std::ranges::binary_search(nodes, NodeId{b});
}

}  // namespace

AllNodes::AllNodes(const Dataset& dataset) {
  Interner all;
  for (const Sequence& sequence : dataset.sequences) {
    Codes& own = members.emplace_back();
    for (const std::string& id : sequence.node_ids) own.push_back(all.intern(id));
  }
  ids = all.texts();
}

void make_nodes(Draft& draft, Texts ids) {
  const Readings none(0, std::ssize(ids), 0, std::vector<float>());
  draft.dataset.sequences.push_back({.node_ids = std::move(ids), .readings = none});
}

Texts read_node_ids(Draft& draft) {
  Table table(Input(draft, draft.sources.node_ids), "\t;|,");
  const Texts first = table.preview[0].cells;
  if (first[0].starts_with('['))
    table.fail(table.preview[0].line, "give the ids without brackets and quotes, one to a line");
  if (table.preview.size() == 1) return first.size() > 1 ? first : parts_of(first[0], " ");
  const auto named = std::ranges::max_element(first, {}, id_rank);
  Schema schema(table, id_rank(*named) > 0);
  if (!schema.has_header && first.size() > 1)
    schema.fail("give one id to a line, or name their column id");
  schema.short_rows = true;
  for (const std::size_t column : schema.has_header ? schema.named(is_row_number) : Columns()) {
    const auto place = [&](const Row& row) { return whole_number(row[column]); };
    if (!std::ranges::is_sorted(table.preview, {}, place))
      schema.fail("the ids follow the order of the rows: sort them by column {}, or remove that",
                  column + 1);
  }
  schema.assign(Role::node, {static_cast<std::size_t>(named - first.begin())});
  Records list;
  list.read(schema);
  list.require_filled(Role::node, "id");
  return picked(list[Role::node].texts(), list[Role::node].codes);
}

void refuse_unknown_node(const Draft& draft, const std::filesystem::path& path, std::int64_t line,
                         std::string_view id) {
  fail_at(path, line,
          "node {} is not in the signals, whose ids look like {}. {}, or give --drop-unknown-nodes",
          shown(id), shown(draft.dataset.sequences[0].node_ids[0]),
          draft.named ? "Correct it" : "List their ids in --node-ids");
}

void find_ids(Schema& schema) {
  const Dataset& dataset = schema.table.input.draft.dataset;
  const Spelling& layout = schema.table.input.layout;
  if (!layout.file.empty() && !layout.borrowed &&
      schema.assign(Role::node, schema.require(layout.node_column)))
    return;
  const Columns given = schema.find(dataset.layout.node_column, false);
  Interner ids;
  for (const std::string& id : AllNodes(dataset).ids) ids.intern(lower_case(id));
  const bool counted = std::ranges::all_of(ids.texts(), [&](const std::string& id) {
    return whole_number(id).value_or(INT64_MAX) <= std::ssize(ids.texts());
  });
  // A frame has its ids in its index, which has no name here, unless a column shows to hold them.
  // Small numbers may partly be the nodes' by chance.
  const auto are_values = [&](const std::set<std::string>& cells, std::size_t matches) {
    if (cells.size() < schema.table.preview.size())
      return counted ? matches < ids.texts().size() : matches == 0;
    const std::size_t most = std::min(cells.size(), ids.texts().size());
    return std::ranges::all_of(cells,
                               [](auto& cell) { return cell.empty() || looks_numeric(cell); }) &&
           (counted ? matches < most : 2 * matches < most);
  };
  const bool frame =
      schema.table.input.memory != nullptr && schema.has_header && !dataset.sequences.empty();
  Columns best;
  std::pair<std::int64_t, int> most{-1, 0};
  for (const std::size_t column : schema.open()) {
    std::set<std::string> cells;
    for (const Row& row : schema.table.preview) cells.insert(lower_case(row[column]));
    const int rank = given == Columns{column} ? 5 : id_rank(schema.header[column]);
    const std::pair score(
        std::ranges::count_if(cells, [&](auto& cell) { return ids.find(cell) >= 0; }), rank);
    if (frame && rank == 0 && !is_row_number(schema.header[column]) &&
        are_values(cells, score.first))
      continue;
    if ((rank > 0 || 2 * cells.size() > schema.table.preview.size()) && score > most)
      std::tie(best, most) = std::pair(Columns{column}, score);
  }
  schema.assign(Role::node, given.size() > 1 ? given : best);
}

Codes match_rows(const Records& table, const Texts& known, Draft& draft) {
  const TextColumn& ids = table[Role::node];
  const std::size_t count = ids ? ids.lines.size() : table.count;
  // A frame without a column of ids still has labels: the numbers from 0.
  if (const auto* frame = std::get_if<MemoryTable>(MemoryFile::find(table.path));
      frame != nullptr && !ids && count == known.size()) {
    Codes labelled = match_names(numbered_ids(table.count), known, false);
    if (std::ranges::count(labelled, -1) == 0) return labelled;
  }
  Codes nodes = match_names(ids.texts(), known, draft.wide());
  if (!ids || (!draft.named && std::ranges::count(nodes, -1) > 0 && count == known.size())) {
    if (count != known.size() || (!draft.listed.empty() && !are_numbered(known)))
      fail_at(table.path, 0,
              "its {} rows have no ids, and cannot follow the order of the {} nodes: add a column "
              "named id",
              count, known.size());
    const Texts placed = by_position(ids.texts(), known);
    draft.note("The rows of {} were matched to the nodes by their {}.",
               table.path.filename().string(),
               placed == known ? "order" : "numbers, counted from 1");
    nodes = match_names(placed, known, false);
  }
  return ids ? picked(nodes, ids.codes) : nodes;
}

void leave_out_nodes(Draft& draft, const Texts& ids) {
  for (std::size_t index = 0; !ids.empty() && index < draft.dataset.sequences.size(); ++index) {
    Sequence& sequence = draft.dataset.sequences[index];
    const Codes found = match_names(sequence.node_ids, ids, draft.wide());
    std::vector<NodeId> kept;
    for (std::int32_t node = 0; node < sequence.nodes(); ++node) {
      if (found[node] < 0) kept.push_back(NodeId{node});
    }
    if (kept.empty()) fail_at(draft.sources.signals, 0, "no node is left without {}", shown(ids));
    if (kept.size() == found.size()) continue;
    cut(sequence, kept, {0, sequence.steps()});
    if (!draft.listed.empty()) draft.listed[index] = only(draft.listed[index], kept, 0);
  }
}

void leave_out_doubtful_nodes(Draft& draft, Texts graph_ids) {
  if (draft.empty_nodes.empty() && draft.totals.empty()) return;
  const Sequence& first = draft.dataset.sequences[0];
  for (std::size_t node = 0; node < first.locations.points.size(); ++node) {
    if (!std::isnan(first.locations.points[node][0])) graph_ids.push_back(first.node_ids[node]);
  }
  const auto left_out = [&](Texts& doubtful) {
    const Codes linked = match_names(doubtful, graph_ids, true);
    Texts ids;
    for (std::size_t i = 0; i < linked.size(); ++i) {
      if (linked[i] < 0) ids.push_back(doubtful[i]);
    }
    doubtful.clear();
    leave_out_nodes(draft, ids);
    return ids;
  };
  if (const Texts ids = left_out(draft.empty_nodes); !ids.empty())
    draft.leave_out(ids, "Left out the empty column(s) {}.");
  if (const Texts ids = left_out(draft.totals); !ids.empty()) {
    draft.note("Left out the total(s) {}. --keep-totals keeps them as nodes.", shown(ids));
    std::ranges::copy(ids, std::back_inserter(draft.dataset.layout.ignored_nodes));
  }
}

void trim_to_graph(Draft& draft) {
  const bool trims = draft.sources.trim_to_graph;
  std::int64_t idle_nodes = 0;
  std::int64_t idle_steps = 0;
  for (Sequence& sequence : draft.dataset.sequences) {
    std::vector<Snapshot>& graphs = sequence.graphs;
    const std::vector<NodeId> nodes =
        graphs.size() > 1 || trims ? linked_nodes(sequence) : std::vector<NodeId>();
    if (nodes.empty()) continue;
    Range used{0, std::ssize(graphs)};
    while (graphs[used.begin].edges().empty()) ++used.begin;
    while (graphs[used.end - 1].edges().empty()) --used.end;
    const Range steps = graphs.size() == 1 ? Range{0, sequence.steps()} : used;
    idle_nodes += sequence.nodes() - std::ssize(nodes);
    idle_steps += sequence.steps() - steps.size();
    if (!trims) continue;
    graphs = std::vector(graphs.begin() + used.begin, graphs.begin() + used.end);
    for (Snapshot& graph : graphs) graph = graph.cut_to(nodes);
    sequence.start = draft.dataset.cadence.advance(sequence.start, steps.begin);
    cut(sequence, nodes, steps);
  }
  if (idle_nodes + idle_steps == 0) return;
  draft.note("{} node(s), and {} step(s) at the start or the end, have no edge. {}", idle_nodes,
             idle_steps, trims ? "They were left out." : "--trim-to-graph leaves them out.");
}

void check_similar_ids(Draft& draft) {
  bool noted = false;
  for (std::size_t index = 0; index < draft.dataset.sequences.size(); ++index) {
    const Sequence& sequence = draft.dataset.sequences[index];
    const Texts& ids = sequence.node_ids;
    std::unordered_map<std::string, std::int32_t> seen;
    std::optional<std::vector<NodeId>> linked;
    // A spreadsheet makes 7 of 007, and pandas 7.0 once its column has a gap.
    const auto look = [](const std::string& id) {
      const std::optional<std::int64_t> whole = whole_number(id);
      return whole ? std::to_string(*whole) : look_of(id);
    };
    if (std::ranges::all_of(ids, [&](auto& id) { return all_digits(id) && look(id) == id; }))
      continue;
    for (std::int32_t node = 0; node < sequence.nodes(); ++node) {
      const std::int32_t other = seen.emplace(look(ids[node]), node).first->second;
      if (other == node) continue;
      if (!linked) linked = linked_nodes(sequence);
      // In a long table, a mistyped id has rows only where the right one has none.
      bool two = draft.listed.empty() || draft.listed[index].nodes.empty() ||
                 (draft.sources.correlation == 0 && has_both(*linked, node, other));
      for (std::int64_t step = 0; !two && step < sequence.steps(); ++step)
        two = has_both(draft.listed[index].nodes_at(step), node, other);
      if (!two)
        fail_at(draft.sources.signals, 0,
                "{} and {} never have a row in the same step, so they seem to be one node: spell "
                "them alike, or further apart",
                shown(ids[other]), shown(ids[node]));
      if (!std::exchange(noted, true))
        draft.note("{} and {} are two nodes.", shown(ids[other]), shown(ids[node]));
    }
  }
}

}  // namespace halograph
