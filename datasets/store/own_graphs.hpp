#pragma once

#include <halograph/datasets/hdf5_file.hpp>
#include <halograph/datasets/own_graphs.hpp>

namespace halograph {

/// Writes nothing unless the dataset is one series in several shards. If its graph changes, its
/// readings must not be lists, and the parts must not take much more room than the whole.
void write_own_graphs(Hdf5File& file, const Dataset& dataset);
[[nodiscard]] bool has_own_graphs(const Hdf5File& file);
/// Gives the sequence its partition, and reads none of its graphs.
void open_own_graphs(const Hdf5File& file, int shards, std::vector<std::int32_t> owners,
                     PartitionBy by, Sequence& sequence);

}  // namespace halograph
