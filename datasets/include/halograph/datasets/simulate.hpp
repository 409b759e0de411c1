#pragma once

#include <cstdint>
#include <filesystem>

#include <halograph/datasets/dataset.hpp>

namespace HALOGRAPH_PUBLIC halograph {

struct TrafficOptions {
  int side = 5;  ///< The junctions form a square grid.
  int days = 10;
  std::uint64_t seed = 0;
};

/// Speeds in km/h every 15 minutes, with rush hours, jams that spread upstream and a few gaps.
[[nodiscard]] Dataset simulate_traffic(const TrafficOptions& options = {});

/// Writes one series of one feature on one graph as a wide table and an edge list.
void write_tables(const Dataset& dataset, const std::filesystem::path& signals,
                  const std::filesystem::path& edges);

}  // namespace halograph
