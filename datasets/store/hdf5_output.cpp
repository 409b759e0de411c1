#include "store/hdf5_output.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <limits>
#include <new>

namespace halograph {

/// HDF5 knows only the first member.
struct Hdf5Output::File {
  H5FD_t base{};
  Hdf5Output* output = nullptr;

  static Hdf5Output& of(const H5FD_t* file) { return *reinterpret_cast<const File*>(file)->output; }
};

hid_t Hdf5Output::register_driver() {
  H5FD_class_t driver{};
#if H5_VERSION_GE(1, 13, 2)
  driver.version = H5FD_CLASS_VERSION;
  driver.value = 511;  // The last of those that are free for private use.
#endif
  driver.name = "halograph";
  driver.maxaddr = std::numeric_limits<off_t>::max();
  driver.fc_degree = H5F_CLOSE_STRONG;
  driver.fapl_size = sizeof(void*);
  driver.open = [](const char*, unsigned, hid_t access, haddr_t) {
    Hdf5Output* output = *static_cast<Hdf5Output* const*>(H5Pget_driver_info(access));
    return reinterpret_cast<H5FD_t*>(new (std::nothrow) File{.output = output});
  };
  driver.close = [](H5FD_t* file) {
    File::of(file).flush();
    delete reinterpret_cast<File*>(file);
    return 0;
  };
  driver.query = [](const H5FD_t*, unsigned long* flags) {
    *flags = H5FD_FEAT_AGGREGATE_METADATA | H5FD_FEAT_AGGREGATE_SMALLDATA;
    return 0;
  };
  driver.get_eoa = [](const H5FD_t* file, H5FD_mem_t) { return File::of(file).allocated_; };
  driver.set_eoa = [](H5FD_t* file, H5FD_mem_t, haddr_t end) {
    File::of(file).allocated_ = end;
    return 0;
  };
  driver.get_eof = [](const H5FD_t* file, H5FD_mem_t) { return File::of(file).written_; };
  driver.read = [](H5FD_t* file, H5FD_mem_t, hid_t, haddr_t address, std::size_t size, void* to) {
    File::of(file).read(address, size, static_cast<char*>(to));
    return 0;
  };
  driver.write = [](H5FD_t* file, H5FD_mem_t, hid_t, haddr_t address, std::size_t size,
                    const void* from) {
    File::of(file).write(address, size, static_cast<const char*>(from));
    return 0;
  };
  driver.truncate = [](H5FD_t* file, hid_t, hbool_t) {
    File::of(file).truncate();
    return 0;
  };
  const std::initializer_list<H5FD_mem_t> free_lists = H5FD_FLMAP_DICHOTOMY;
  std::ranges::copy(free_lists, driver.fl_map);
  return H5FDregister(&driver);
}

void Hdf5Output::serve(const H5::FileAccPropList& access) {
  static hid_t driver = H5I_INVALID_HID;
  if (H5Iget_type(driver) != H5I_VFL) driver = register_driver();
  // This layout is the oldest with checksums on all of its own bookkeeping.
  access.setLibverBounds(H5F_LIBVER_V110, H5F_LIBVER_V110);
  const Hdf5Output* self = this;
  access.setDriver(driver, &self);
}

void Hdf5Output::read(haddr_t address, std::size_t size, char* bytes) {
  flush();
  std::fill_n(bytes, size, 0);
  for (std::size_t done = 0; done < size;) {
    const ssize_t count = ::pread(descriptor_, bytes + done, size - done, address + done);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0 && fault_ == 0) fault_ = errno;
    if (count <= 0) break;
    done += count;
  }
  for (const auto& [start, part] : unwritten_) {
    const haddr_t first = std::max(start, address);
    const haddr_t end = std::min<haddr_t>(start + part.size(), address + size);
    if (first < end) part.copy(bytes + (first - address), end - first, first - start);
  }
}

void Hdf5Output::write(haddr_t address, std::size_t size, const char* bytes) {
  constexpr haddr_t gathered = haddr_t{1} << 17U;
  const haddr_t start = written_ - tail_.size();
  if (address >= start && address + size <= start + 2 * gathered) {
    if (address > written_) tail_.resize(address - start);
    tail_.replace(address - start, size, bytes, size);
  } else {
    if (address + size > start) flush();
    put(address, {bytes, size});
  }
  written_ = std::max<haddr_t>(written_, address + size);
  if (tail_.size() >= gathered) flush();
}

void Hdf5Output::put(haddr_t address, std::string_view bytes) {
  const std::size_t size = bytes.size();
  for (std::size_t done = 0; fault_ == 0 && done < size;) {
    const ssize_t count = ::pwrite(descriptor_, &bytes[done], size - done, address + done);
    if (count >= 0) done += count;
    if (count < 0 && errno != EINTR) fault_ = errno;
  }
  if (fault_ != 0 && size > 0) unwritten_.emplace_back(address, bytes);
  // The disk takes each finished part while the next is made, so that little is left to flush.
  constexpr haddr_t part = haddr_t{4} << 20U;
  if (const haddr_t parts = (address + size) / part - address / part; parts > 0)
    ::sync_file_range(descriptor_, address / part * part, parts * part, SYNC_FILE_RANGE_WRITE);
}

void Hdf5Output::flush() {
  put(written_ - tail_.size(), tail_);
  tail_.clear();
}

void Hdf5Output::truncate() {
  flush();
  if (fault_ == 0 && written_ != allocated_ && ::ftruncate(descriptor_, allocated_) < 0)
    fault_ = errno;
  written_ = allocated_;
}

}  // namespace halograph
