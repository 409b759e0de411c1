#pragma once

#include "import/schema.hpp"

namespace halograph {

/// What the number beside an edge is.
enum class Measure { weight, distance };

/// A file's edges under its own ids, before they are matched to any signals.
struct EdgeList {
  struct Entry {
    std::int32_t source = 0;  ///< Indices into `ids`.
    std::int32_t target = 0;
    std::int32_t time = 0;      ///< Into the result of `times`, if there are any.
    std::int32_t sequence = 0;  ///< Into `sequences`, if there are any.
    std::int32_t type = 0;      ///< Into `types`, if there are any.
    std::int32_t line = 0;
    double value = 1;
  };

  std::filesystem::path path;
  std::vector<std::string> ids{};
  std::vector<std::string> sequences{};
  std::vector<std::string> types{};
  std::optional<TimeColumn> times{};
  std::vector<Entry> entries{};
  TimeColumn end_times{};
  std::vector<std::int32_t>
      arrivals{};  ///< Of trips that have them: for each entry, into `end_times`.
  /// With features, an entry's `type` is its row in `features`, so that no two are merged.
  std::vector<std::string> feature_names{};
  std::vector<float> features{};
  std::vector<std::int32_t> feature_types{};  ///< The true type of each row.
  std::string schema{};

  /// Of edges that have their entries' `type`.
  [[nodiscard]] Snapshot snapshot(std::int64_t nodes, std::vector<Edge> edges) const;
};

struct EdgeListOptions {
  const Sources& sources;
  Measure measure = Measure::weight;
  /// Every row must have a time, and the third of three unnamed columns is that.
  bool events = false;
  /// Whether the signals have this id. It tells an unusual header from a first edge.
  std::function<bool(std::string_view)> is_node{};
  bool to_minutes = false;  ///< As in `Schema`.
};

Schema find_edge_schema(Table& table, const EdgeListOptions& options);
EdgeList read_edge_list(Table& table, const EdgeListOptions& options);

/// Whether a row names a source and a target column.
bool heads_edges(const Row& row);
/// Whether a header names a column of distances, and none of weights.
bool heads_distances(const Row& row);

/// Throws, naming the place and the way out, for a value that is negative or NaN, or a weight that
/// is infinite. An infinite distance is no link.
void check_value(const std::filesystem::path& path, std::int64_t line, std::string_view edge,
                 double value, Measure measure);

/// Throws "FILE: `sign`, as distances are", with the two ways out.
[[noreturn]] void refuse_distances(const std::filesystem::path& path, std::string_view sign);

}  // namespace halograph
