#pragma once

#include <halograph/datasets/dataset.hpp>
#include <halograph/datasets/hdf5_file.hpp>

/// What dataset files and model files both hold.
namespace halograph {

/// The features, the edge types, the cadence and the table's layout.
void write_description(Hdf5File& file, const Dataset& dataset);
/// A dataset with no sequences yet.
[[nodiscard]] Dataset read_description(const Hdf5File& file);

void write_graphs(Hdf5File& file, const std::string& group, const std::vector<Snapshot>& graphs);
[[nodiscard]] std::vector<Snapshot> read_graphs(const Hdf5File& file, const std::string& group,
                                                std::int64_t nodes);

/// Writes nothing if no location is known.
void write_locations(Hdf5File& file, const std::string& group, const Locations& locations);
[[nodiscard]] Locations read_locations(const Hdf5File& file, const std::string& group);

}  // namespace halograph
