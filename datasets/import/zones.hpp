#pragma once

#include "import/times.hpp"

namespace halograph {

struct ZoneOptions {
  std::string name;                   ///< May be empty.
  std::optional<Cadence> step{};      ///< What the times will be floored to.
  std::optional<Cadence> expected{};  ///< That of the data which they go with.
  /// The rows of each node in file order, as indices into the times. Their order tells the two
  /// passes through a repeated hour apart, and those of the second get new indices.
  std::function<std::vector<std::vector<std::int32_t*>>()> series{};
};

/// Takes times without an offset for those of the zone, and puts all on the clock of their steps.
/// Days and months are counted on the wall clock: the zone's, or else the one that was written.
void apply_zone(const std::filesystem::path& path, Times& times, const ZoneOptions& options);

}  // namespace halograph
