#pragma once

#include <halograph/datasets/dataset.hpp>
#include <halograph/datasets/hdf5_file.hpp>

/// Reads what files of format version 1 lay out in another way: a group for each sequence.
namespace halograph::version_1 {

[[nodiscard]] bool has_sequence_groups(const Hdf5File& file);
/// With their names, nodes and graphs.
[[nodiscard]] std::vector<Sequence> read_sequences(const Hdf5File& file);
/// Adds what only datasets have: starts, readings and partitions.
void read_series(const Hdf5File& file, std::vector<Sequence>& sequences);

[[nodiscard]] std::vector<Snapshot> read_graphs(const Hdf5File& file, const std::string& group,
                                                std::int64_t nodes);

}  // namespace halograph::version_1
