#pragma once

#include <halograph/datasets/dataset.hpp>
#include <halograph/datasets/hdf5_file.hpp>

/// The readings in a dataset's file. They are written a block at a time, and read when asked for.
namespace halograph {

void write_readings(Hdf5File& file, const Dataset& dataset);
/// Gives each sequence, which has its nodes, its readings.
void open_readings(const Hdf5File& file, Dataset& dataset);

/// Readings that have an array of their own: `values` in `group`.
[[nodiscard]] Readings open_own_readings(const Hdf5File& file, const std::string& group);

}  // namespace halograph
