#pragma once

#include <H5Cpp.h>

#include <filesystem>

/// Opening HDF5 files to read, whatever other programs and the file system do with locks.
namespace halograph {

/// Opens a file without taking or heeding a lock. Hold an `Hdf5Lock`.
[[nodiscard]] H5::H5File open_without_locking(const std::filesystem::path& path);

/// Throws if another program has locked the file to write to it.
void require_unlocked(const std::filesystem::path& path);

}  // namespace halograph
