#include <halograph/graph/radix_sort.hpp>

#include "import/graphs.hpp"

namespace halograph {
namespace {

/// A matrix without the signals' ids follows the order of their columns.
EdgeList with_nodes(EdgeList matrix, Draft& draft) {
  const std::vector<Sequence>& sequences = draft.dataset.sequences;
  if (sequences.empty()) {
    make_nodes(draft, matrix.ids);
    draft.named = matrix.labelled;
    return matrix;
  }
  if (std::ssize(matrix.ids) != sequences[0].nodes())
    leave_out_doubtful_nodes(draft, matrix.labelled ? matrix.ids : Texts());
  if (matrix.labelled) {
    const std::size_t unknown =
        std::ranges::count(match_names(matrix.ids, AllNodes(draft.dataset).ids, draft.wide()), -1);
    // A frame that was given no labels has the numbers from 0.
    const bool counted = MemoryFile::find(matrix.path) != nullptr &&
                         matrix.ids == numbered_ids(sequences[0].nodes());
    const bool placeholders =
        !draft.named || counted || (are_numbered(matrix.ids) && unknown == matrix.ids.size());
    if (unknown == 0 || !placeholders) return matrix;
    draft.note("The matrix's ids are not the signals', so its nodes were matched by position.");
  }
  const Texts& ids = sequences[0].node_ids;
  for (const Sequence& sequence : sequences) {
    if (sequence.nodes() != std::ssize(matrix.ids))
      fail_at(matrix.path, 0,
              "the matrix has {} rows, but the signals have {} nodes, from {} to {}",
              matrix.ids.size(), sequence.nodes(), shown(sequence.node_ids.front()),
              shown(sequence.node_ids.back()));
    if (!draft.wide() && (sequence.node_ids != ids || !are_numbered(ids)))
      fail_at(matrix.path, 0,
              "a long table's nodes have no order that a matrix could follow: number them from 0, "
              "put their ids along the matrix's top, or give --edges");
  }
  matrix.ids = by_position(matrix.ids, ids);
  return matrix;
}

EdgeList read_edges(Draft& draft, const std::filesystem::path& path) {
  const Sources& sources = draft.sources;
  Input input(draft, path, ".rel");
  if (input.content == Content::npy || input.content == Content::scipy_sparse)
    return with_nodes(read_binary_matrix(std::move(input)), draft);
  if (input.content == Content::matrix_market)
    return with_nodes(read_matrix_market(std::move(input)), draft);
  Table table(std::move(input));
  const bool has_ends = !sources.source_column.empty() || !sources.target_column.empty();
  if (path == sources.adjacency ||
      (path == sources.distances && !has_ends && looks_like_matrix(table)))
    return with_nodes(read_text_matrix(table), draft);

  const auto spelt = [&](std::string_view id) {
    return draft.wide() ? lower_case(id) : std::string(id);
  };
  Interner ids;
  for (const std::string& id : AllNodes(draft.dataset).ids) ids.intern(spelt(id));
  EdgeListOptions options;
  if (!ids.texts().empty())
    options.is_node = [&](std::string_view id) { return ids.find(spelt(id)) >= 0; };
  Schema schema = find_edge_schema(table, options);
  EdgeList list = read_edge_list(schema, options);
  schema.describe(path == sources.distances ? "distance" : "weight");
  if (options.is_node) return list;
  if (list.count == 0) table.fail(0, "there are no edges");
  if (list[Role::time] || list[Role::sequence])
    table.fail(0, "edges with a time or a sequence need --signals, or else use --events");
  make_nodes(draft, list.ids);
  return list;
}

void add_reverse_edges(std::vector<Edge>& edges, const EdgeList& list) {
  // Sorted by their ends in either order, an edge and its reverse are neighbours.
  struct Link {
    std::int64_t ends;
    std::int32_t type;
    std::uint32_t edge : 31;
    std::uint32_t falls : 1;
  };
  std::vector<Link> links;
  reserve_mapped(links, edges.size());
  for (const Edge& edge : edges) {
    const auto [low, high] = std::minmax({number(edge.source), number(edge.target)});
    if (low != high)
      links.push_back({std::int64_t{low} << 32 | high, list.true_type(edge),
                       static_cast<std::uint32_t>(&edge - edges.data()),
                       edge.source > edge.target});
  }
  radix_sort(links, &Link::type);
  radix_sort(links, &Link::ends);
  std::vector<bool> one_way(edges.size());
  for (auto first = links.begin(), end = first; first != links.end(); first = end) {
    bool both = false;
    for (; end != links.end() && end->ends == first->ends && end->type == first->type; ++end)
      both = both || end->falls != first->falls;
    for (const Link& link : std::span(first, end)) one_way[link.edge] = !both;
  }
  reserve_mapped(edges, edges.size() + std::count(one_way.begin(), one_way.end(), true));
  for (std::size_t i = 0; i < one_way.size(); ++i) {
    if (!one_way[i]) continue;
    Edge& back = edges.emplace_back(Edge(edges[i]));
    std::swap(back.source, back.target);
  }
}

void attach_listed(Draft& draft, const std::filesystem::path& path) {
  const Sources& sources = draft.sources;
  const EdgeList list = read_edges(draft, path);
  leave_out_doubtful_nodes(draft, list.ids);
  EdgeSets sets = match_edges(list, draft);
  for (std::size_t i = 0; sources.undirected && i < sets.size(); ++i)
    add_reverse_edges(sets[i], list);
  if (path == sources.distances) weigh_distances(sets, list, draft);
  if (sources.unweighted)
    draft.note_count(drop_repeats(sets), "Merged {} repeated edge(s), which still weigh 1.");
  std::int64_t absent = 0;
  auto edges = sets.begin();
  for (std::size_t index = 0; index < draft.dataset.sequences.size(); ++index) {
    Sequence& sequence = draft.dataset.sequences[index];
    for (std::int64_t step = 0; step < (list[Role::time] ? sequence.steps() : 1); ++step, ++edges) {
      for (Edge& edge : *edges) edge.weight = sources.unweighted ? 1 : edge.weight;
      Snapshot& graph =
          sequence.graphs.emplace_back(list.snapshot({sequence.nodes()}, std::move(*edges)));
      if (!list[Role::time] || draft.listed.empty() || draft.listed[index].nodes.empty() ||
          sources.layout.absent == Absent::zero)
        continue;
      absent += std::ssize(graph.edges());
      graph = graph.with_present_nodes(draft.listed[index].nodes_at(step));
      absent -= std::ssize(graph.edges());
    }
  }
  draft.note_count(absent, "Dropped {} edge(s) of nodes that have no row at that time.");
}

}  // namespace

void attach_graph(Draft& draft) {
  const Sources& sources = draft.sources;
  // At most one of these is given.
  const std::filesystem::path listed =
      std::max({sources.edges, sources.adjacency, sources.distances});
  const bool neighbours = listed.empty() && sources.correlation == 0;
  // An empty column that has coordinates is a node, too. Without signals, the graph gives the
  // nodes.
  const bool located = !sources.coordinates.empty();
  const bool early = located && (neighbours || !draft.empty_nodes.empty() || !draft.totals.empty());
  if (early) locate_nodes(draft, neighbours);
  if (!listed.empty()) attach_listed(draft, listed);
  if (sources.correlation > 0) link_correlated(draft);
  if (located && !early) locate_nodes(draft, false);
  if (neighbours) link_neighbours(draft);
}

}  // namespace halograph
