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
  /// Gives each node edges from that many others, whose training part is most like its own.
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
