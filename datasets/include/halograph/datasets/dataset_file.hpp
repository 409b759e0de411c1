#pragma once

#include <filesystem>

#include <halograph/datasets/dataset.hpp>
#include <halograph/datasets/hdf5_file.hpp>

namespace HALOGRAPH_PUBLIC halograph {

inline constexpr FileFormat dataset_format{"halograph dataset", 2};

/// Writes the HDF5 file of docs/formats.md. A failure leaves an existing file as it was.
void save_dataset(const Dataset& dataset, const std::filesystem::path& path);

/// The readings, and the snapshots of a graph that changes, stay in the file until they are read.
[[nodiscard]] Dataset load_dataset(const std::filesystem::path& path);

}  // namespace halograph
