#include "store/hdf5_reading.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include <halograph/datasets/hdf5_file.hpp>

#include "store/destination.hpp"

namespace halograph {
namespace {

/// HDF5's usual driver without its two calls for locks.
///
/// `H5Pset_file_locking` is not enough: an environment variable overrides it, and HDF5 still
/// refuses a file that is marked as open for writing, if the driver has those calls.
hid_t register_driver(const std::filesystem::path& any_file) {
  const H5::FileAccPropList usual;
  usual.setSec2();
  H5FD_t* file = H5FDopen(any_file.c_str(), H5F_ACC_RDONLY, usual.getId(), HADDR_UNDEF);
  if (file == nullptr) throw H5::Exception();
  H5FD_class_t driver = *file->cls;
  if (H5FDclose(file) < 0) throw H5::Exception();
  driver.lock = nullptr;
  driver.unlock = nullptr;
  driver.terminate = nullptr;
  return H5FDregister(&driver);
}

}  // namespace

H5::H5File open_without_locking(const std::filesystem::path& path) {
  static hid_t driver = H5I_INVALID_HID;
  if (H5Iget_type(driver) != H5I_VFL) driver = register_driver(path);
  const H5::FileAccPropList access;
  access.setDriver(driver, nullptr);
  return {path.c_str(), H5F_ACC_RDONLY, H5::FileCreatPropList::DEFAULT, access};
}

void require_unlocked(const std::filesystem::path& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (::flock(file.get(), LOCK_SH | LOCK_NB) == 0 || errno != EWOULDBLOCK) return;
  throw FileUnavailable(fmt::format(
      "cannot read {}: another program has it open for writing and holds its lock. Close it there",
      path.string()));
}

}  // namespace halograph
