#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

/// Bounds on what a file may claim. docs/data.md states them.
namespace halograph {

inline constexpr std::int64_t longest_line = std::int64_t{64} << 20U;
inline constexpr std::size_t most_columns = 4'000'000;
inline constexpr std::int64_t most_rows = 2'000'000'000;
inline constexpr std::int64_t most_dense_nodes = 50'000;

/// Throws if `packed` bytes have given more than real data does.
void check_expansion(const std::filesystem::path& path, double packed, double unpacked);

/// Throws, before anything is allocated, if this process cannot have that much memory.
void check_memory(const std::filesystem::path& path, double bytes, std::string_view what,
                  std::string_view way_out);

/// Whether so few of the nodes' steps have readings that they are stored as lists.
[[nodiscard]] inline bool worth_listing(std::int64_t listed, std::int64_t steps,
                                        std::int64_t nodes) {
  return 4 * static_cast<double>(listed) < static_cast<double>(steps) * static_cast<double>(nodes);
}

/// Throws if a grid that stores `cells` readings, of which the file gives `given`, is too large or
/// too empty.
void check_grid(const std::filesystem::path& path, double cells, double given);

}  // namespace halograph
