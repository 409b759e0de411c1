#pragma once

#include <H5Cpp.h>

#include <bit>
#include <cstdlib>
#include <cstring>
#include <string_view>

namespace halograph {

/// The bytes of a file that HDF5 builds in memory. It must outlive the file.
///
/// HDF5 cannot close a file after a write has failed, and crashes when it tries again. So it never
/// writes to a disk itself.
class Hdf5Image {
 public:
  Hdf5Image() = default;
  Hdf5Image(const Hdf5Image&) = delete;
  Hdf5Image& operator=(const Hdf5Image&) = delete;
  ~Hdf5Image() { std::free(bytes_); }

  /// Makes a file that is created with `access` lie here.
  void serve(const H5::FileAccPropList& access) {
    // This layout is the oldest with checksums on all of its own bookkeeping.
    access.setLibverBounds(H5F_LIBVER_V110, H5F_LIBVER_V110);
    access.setCore(std::size_t{1} << 18U, false);
    H5FD_file_image_callbacks_t callbacks{};
    callbacks.image_realloc = [](void* bytes, std::size_t size, H5FD_file_image_op_t /*op*/,
                                 void* image) {
      void* grown = std::realloc(bytes, size);
      if (grown != nullptr) static_cast<Hdf5Image*>(image)->bytes_ = grown;
      return grown;
    };
    callbacks.image_free = [](void* /*bytes*/, H5FD_file_image_op_t /*op*/, void* /*image*/) {
      return 0;
    };
    callbacks.udata_copy = [](void* image) { return image; };
    callbacks.udata_free = [](void* /*image*/) { return 0; };
    callbacks.udata = this;
    if (H5Pset_file_image_callbacks(access.getId(), &callbacks) < 0) throw H5::Exception();
  }

  [[nodiscard]] std::string_view close(H5::H5File& file) const {
    // The flush makes the image cover the file, and closing may then give back some of its end.
    file.flush(H5F_SCOPE_LOCAL);
    file.close();
    const auto* bytes = static_cast<const char*>(bytes_);
    std::uint64_t size = 0;
    std::memcpy(&size, bytes + size_in_superblock, sizeof size);
    return {bytes, size};
  }

 private:
  /// Where superblocks of versions 2 and 3 give the end of the file.
  static constexpr std::size_t size_in_superblock = 28;
  static_assert(std::endian::native == std::endian::little);

  void* bytes_ = nullptr;
};

}  // namespace halograph
