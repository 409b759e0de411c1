#pragma once

#include <halograph/graph/snapshot_builder.hpp>

#include "import/cells.hpp"
#include "import/schema.hpp"

/// Turns the files that hold a graph, or tell of its nodes, into parts of the dataset.
namespace halograph {

/// A file's edges under its own ids, before they are matched to any signals. The codes of their
/// ends are places in `ids`, and their values, if they have any, are weights or distances.
struct EdgeList : Records {
  Texts ids{};
  bool labelled = true;           ///< If not, it is a matrix, and the ids are its rows' numbers.
  std::vector<float> features{};  ///< `[rows, the dataset's edge features]`

  /// With features, its `type` is its row, so that no two are merged.
  [[nodiscard]] Edge edge(std::uint32_t row) const {
    return {NodeId{(*this)[Role::source].codes[row]}, NodeId{(*this)[Role::target].codes[row]},
            values.empty() ? 1 : values[row],
            features.empty() ? (*this)[Role::type][row] : static_cast<std::int32_t>(row)};
  }
  [[nodiscard]] std::int32_t true_type(const Edge& edge) const {
    return features.empty() ? edge.type : (*this)[Role::type][edge.type];
  }
  /// Of edges that came from `edge`.
  [[nodiscard]] Snapshot snapshot(SnapshotBuilder builder, std::vector<Edge> edges) const;
};

struct EdgeListOptions {
  /// Every row must have a time, and the third of three unnamed columns is that.
  bool events = false;
  /// Whether the signals have this id. It tells an unusual header from a first edge.
  std::function<bool(std::string_view)> is_node{};
};

Schema find_edge_schema(Table& table, const EdgeListOptions& options);
/// Whether a row names a source and a target column.
bool heads_edges(const Row& row);
/// Whether a header names a column of distances, and none of weights.
bool heads_distances(const Row& row);
EdgeList read_edge_list(Schema& schema, const EdgeListOptions& options);
/// Throws, naming the place and the way out, for a value that is negative or NaN, or a weight that
/// is infinite. An infinite distance is no link.
[[noreturn]] void refuse_value(const std::filesystem::path& path, std::int64_t line,
                               std::string_view edge, double value, bool distance);
/// Throws "FILE: `sign`, as distances are", with the two ways out.
[[noreturn]] void refuse_distances(const std::filesystem::path& path, std::string_view sign);

// A matrix is square, and its row is the source.
EdgeList read_binary_matrix(Input input);
EdgeList read_matrix_market(Input input);
EdgeList read_text_matrix(Table& table);
/// Tells a matrix of distances from a list of them.
bool looks_like_matrix(const Table& table);

/// Gives each sequence its graphs, and its locations if there are coordinates. Without signals,
/// the nodes are the graph's own.
void attach_graph(Draft& draft);
void read_events(Draft& draft);
void read_pgt(Draft& draft);
/// If the signals are LibCity's NAME.dyna, adds the files beside it to the sources, and what their
/// config.json says of them. What the sources have already stays.
void add_libcity_files(Draft& draft, bool has_graph);

/// The edges of each snapshot of each sequence in turn, with the file's own values for weights.
using EdgeSets = std::vector<std::vector<Edge>>;
/// Matches a file's edges to the signals by id and time.
EdgeSets match_edges(const EdgeList& list, Draft& draft);
/// Turns the distances that came from `list` into weights.
void weigh_distances(EdgeSets& sets, const EdgeList& list, Draft& draft);
/// Of repeated edges, keeps the one with the least value. Returns how many it dropped.
std::int64_t drop_repeats(EdgeSets& sets);
/// Reads another table's times on the clock of the signals. An hour that came twice is an error,
/// unless the order of these `rows` tells its passes apart. Those of the second get new codes.
Times times_beside(const Records& table, const Draft& draft, Codes* rows = nullptr);

/// If `complete`, the file of coordinates and the signals must have the same nodes.
void locate_nodes(Draft& draft, bool complete);
void link_neighbours(Draft& draft);
void link_correlated(Draft& draft);

// A column of text becomes categories, and on an edge each category is a feature of 0 or 1.
void add_node_features(Draft& draft);
void add_covariates(Draft& draft);
void add_edge_features(const Schema& schema, EdgeList& list);

/// The distinct ids of all sequences.
struct AllNodes {
  explicit AllNodes(const Dataset& dataset);

  Texts ids;
  std::vector<Codes> members;  ///< For each sequence, where each of its nodes is among them.
};

/// Gives a dataset without signals a sequence of these nodes, with no steps.
void make_nodes(Draft& draft, Texts ids);
/// One id to a line, all in one line, or a table with a column of them.
Texts read_node_ids(Draft& draft);
[[noreturn]] void refuse_unknown_node(const Draft& draft, const std::filesystem::path& path,
                                      std::int64_t line, std::string_view id);
/// In a table with a row for each node, gives that role to the column that is named like ids,
/// unless another has more of the known ones.
void find_ids(Schema& schema);
/// For each row of such a table, the node's place among the `known` ones, or -1. Rows without ids,
/// or beside signals without any, follow the nodes' order.
Codes match_rows(const Records& table, const Texts& known, Draft& draft);
/// Leaves out those of the draft's empty nodes and totals that have no place, and are not among the
/// graph's ids.
void leave_out_doubtful_nodes(Draft& draft, Texts graph_ids);
/// Applies `--trim-to-graph`, or without it notes what a changing graph never reaches.
void trim_to_graph(Draft& draft);
/// Notes ids that look alike, and throws where they are surely one node's.
void check_similar_ids(Draft& draft);

}  // namespace halograph
