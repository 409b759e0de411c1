#pragma once

#include <halograph/datasets/prepare.hpp>

#include "readers/times.hpp"

namespace halograph {

/// A file's edges under its own ids, before they are matched to any signals.
struct EdgeList {
  struct Entry {
    std::int32_t source = 0;  ///< Indices into `ids`.
    std::int32_t target = 0;
    std::int32_t time = 0;      ///< Into the result of `times`, if there are any.
    std::int32_t sequence = 0;  ///< Into `sequences`, if there are any.
    std::int32_t type = 0;      ///< Into `types`, if there are any.
    double weight = 1;
    std::int64_t line = 0;
  };

  std::filesystem::path path;
  Interner ids;
  Interner sequences;
  std::vector<std::string> types;  ///< In the order of `id_before`.
  std::optional<TimeColumn> times;
  std::vector<Entry> entries;
};

struct EdgeListOptions {
  const Sources& sources;
  /// Every row must have a time, and the third of three unnamed columns is that.
  bool events = false;
  /// Whether the signals have this id. It tells an unusual header from a first edge.
  std::function<bool(std::string_view)> is_node{};
};

EdgeList read_edge_list(const std::filesystem::path& path, const EdgeListOptions& options,
                        Notes& notes);

/// Throws, naming the place and the way out, unless the weight is finite and not negative.
void check_weight(const std::filesystem::path& path, std::int64_t line, std::string_view edge,
                  double weight);

/// The ids in the order of `id_before`, and where each of `names` went.
std::pair<std::vector<std::string>, std::vector<std::int32_t>> order_ids(const Interner& names);

}  // namespace halograph
