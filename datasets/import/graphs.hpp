#pragma once

#include "import/edge_list.hpp"
#include "import/signals.hpp"

/// Turns the files that hold a graph into the snapshots of a dataset.
namespace halograph {

/// Gives each sequence its graphs, and its locations if there are coordinates. Without signals,
/// the nodes are the graph's own.
void attach_graph(Signals& signals, const Sources& sources, Notes& notes);
/// Makes `signals` a sequence of these nodes with no steps.
void make_nodes(Signals& signals, std::vector<std::string> ids, bool named);

Dataset read_events(const Sources& sources, Notes& notes);
Dataset read_pgt(const Sources& sources, Notes& notes);

/// For each sequence, the edges of its one snapshot or of each step's, with the file's own values.
using Drafts = std::vector<std::vector<std::vector<Edge>>>;

/// Matches a file's edges to the signals by id and time.
Drafts match_edges(const EdgeList& list, const Signals& signals, const Sources& sources,
                   Notes& notes);
/// Turns the distances that came from `list` into weights.
void weigh_distances(Drafts& drafts, const EdgeList& list, const Sources& sources, Notes& notes);
/// Applies `--unweighted`.
void weigh_alike(Drafts& drafts, Notes& notes);
/// exp(-(distance / sigma)^2), but never so little that the link is cut.
double link_weight(double distance, double sigma);

/// Reads `sources.coordinates`. If `complete`, the file and the signals must have the same nodes.
void locate_nodes(Signals& signals, const Sources& sources, bool complete, Notes& notes);
void link_neighbours(Dataset& dataset, const Sources& sources, Notes& notes);
void link_correlated(Dataset& dataset, const Sources& sources, Notes& notes);

/// Whether each node ever has an edge.
std::vector<bool> linked_nodes(const Sequence& sequence);
/// Without letter case, full-width forms or punctuation at the end.
std::string look_of(const std::string& id);
/// Notes ids that look alike, and throws where they are surely one node's.
void check_similar_ids(const Signals& signals, const Sources& sources, Notes& notes);

/// The distinct ids of all sequences.
std::vector<std::string> all_node_ids(const Dataset& dataset);
/// For each sequence, where each of its nodes is among those.
std::vector<std::vector<std::int32_t>> places_among_all(const Dataset& dataset);
[[noreturn]] void refuse_unknown_node(const std::filesystem::path& path, std::int64_t line,
                                      std::string_view id, const Signals& signals);

/// In a table with a row for each node: the column that is named like ids, unless another has more
/// of the `known` ones.
Columns find_ids(const Schema& schema, const std::string& node_column,
                 const std::vector<std::string>& known);
/// For each of its rows, the node's place in `all_node_ids`, or -1. Rows without `ids`, or beside
/// signals without any, follow the nodes' order.
std::vector<std::int32_t> match_rows(const std::filesystem::path& path,
                                     const std::vector<std::string>& ids, std::size_t rows,
                                     const Signals& signals, Notes& notes);
/// Reads another table's times on the clock of the signals. An hour that came twice is an error,
/// unless it is to be taken for the `first_pass`.
Times times_beside(const TimeColumn& column, const Dataset& dataset, bool first_pass = false);
/// Applies `--trim-to-graph`, or without it notes what a changing graph never reaches.
void trim_to_graph(Dataset& dataset, const Sources& sources, Notes& notes);

}  // namespace halograph
