#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <halograph/datasets/dataset.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// What a table's two coordinates are, in the order of its columns.
enum class Axes { automatic, latitude_longitude, longitude_latitude, planar };

/// Takes a file's name and the share of it that has been read.
using ReadProgress = std::function<void(const std::string& name, double fraction)>;

/// The files that a dataset is made from. docs/data.md describes each kind.
struct Sources {
  std::filesystem::path signals{};
  TableLayout layout{};
  std::filesystem::path edges{};
  std::filesystem::path adjacency{};
  std::filesystem::path distances{};
  /// Beside another source of edges, these only give the nodes' locations.
  std::filesystem::path coordinates{};
  std::filesystem::path events{};
  std::filesystem::path pgt{};
  /// Gives each node edges from that many others, whose first steps are most like its own.
  int correlation = 0;

  int neighbours = 0;  ///< With neither this nor `radius`, 8.
  double radius = 0;   ///< In kilometres, or in the units of planar coordinates.
  Axes axes = Axes::automatic;
  double sigma = 0;  ///< A distance d weighs exp(-(d / sigma)^2). 0 means found from the distances.
  /// Listed distances that weigh less give no edge. If not set it is 0.1, but a sparse list
  /// without a `sigma` keeps all its links.
  std::optional<double> cutoff{};
  std::string weight_column{};
  bool affinities = false;  ///< The values are weights, even if they look like distances.
  bool unweighted = false;
  bool drop_unknown_nodes = false;
  ReadProgress progress{};
  /// The ends of edges, distances and events. Empty names are found from the header.
  std::string source_column{};
  std::string target_column{};
  /// Like `events`, but the signals are each node's departures and arrivals.
  std::filesystem::path trips{};
  std::string end_time_column{};  ///< Of trips. An empty name is found from the table.
  /// Of events and trips: the first time to keep, and the first to leave out after that.
  std::vector<std::string> time_range{};
  bool drop_blank_ends = false;  ///< Leaves out rows that lack a source or a target.
  bool undirected = false;       ///< Adds the reverse of each listed edge that has none.
  /// Leaves out the nodes without an edge, and the steps before the first graph and after the last.
  bool trim_to_graph = false;
  std::vector<std::string> place_columns{};  ///< Id, latitude and longitude, or id, x and y.
  std::vector<std::string> edge_features{};  ///< Columns of the edges, events or trips.
  std::filesystem::path node_ids{};          ///< A list that fills `layout.node_ids`.
  std::filesystem::path node_features{};     ///< A row for each node.
  std::filesystem::path covariates{};        ///< A row for each time.
  /// The columns to take from those two files, or without the file from the table of signals.
  std::vector<std::string> node_feature_columns{};
  std::vector<std::string> covariate_columns{};
  /// Of the steps, or of independent sequences: those that `correlation` reads. No split may train
  /// on less.
  double correlation_share = Split().train;
  /// The sources and the targets of listed edges are two kinds of nodes, such as users and items.
  /// Their ids get `source/` and `target/` before them.
  bool bipartite = false;

  /// All that may be read.
  [[nodiscard]] std::vector<std::filesystem::path> files() const;
};

/// Adds to `notes` what the dataset's own say.
[[nodiscard]] Dataset prepare(const Sources& sources, Notes& notes);

/// A file of signals alone: its sequences have no graphs yet. If `cadence` is given, the file
/// must fit it; otherwise it is found from the times.
[[nodiscard]] Dataset read_signals(const std::filesystem::path& path, const TableLayout& layout,
                                   const std::optional<Cadence>& cadence, Notes& notes);

}  // namespace halograph
