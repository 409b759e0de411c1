#pragma once

#include "readers/times.hpp"

namespace halograph {

struct ZoneOptions {
  std::string name;  ///< Empty leaves the times as they are.
  /// Whether the steps are counted on the wall clock, as days and months are, rather than in UTC.
  /// If not given, they are where all times share one time of day.
  std::optional<bool> wall_clock{};
  /// The rows of each node in file order, as indices into the times. Their order tells the two
  /// passes through a repeated hour apart, and those of the second get new indices.
  std::function<std::vector<std::vector<std::int32_t*>>()> series{};
};

/// Takes times without an offset for those of the zone, and puts all on the clock of their steps.
void apply_zone(const std::filesystem::path& path, Times& times, const ZoneOptions& options);

}  // namespace halograph
