#pragma once

#include <H5Cpp.h>
#include <fmt/format.h>

#include <optional>

#include <halograph/datasets/hdf5_file.hpp>

#include "store/destination.hpp"
#include "store/hdf5_lock.hpp"
#include "store/hdf5_output.hpp"
#include "store/hdf5_reading.hpp"

/// The inside of an `Hdf5File`.
namespace halograph {

template <class T>
const H5::PredType& type_of() {
  if constexpr (std::is_same_v<T, float>) return H5::PredType::NATIVE_FLOAT;
  if constexpr (std::is_same_v<T, double>) return H5::PredType::NATIVE_DOUBLE;
  if constexpr (std::is_same_v<T, std::uint8_t>) return H5::PredType::NATIVE_UINT8;
  if constexpr (std::is_same_v<T, std::int32_t>) return H5::PredType::NATIVE_INT32;
  return H5::PredType::NATIVE_INT64;
}

inline std::vector<hsize_t> sizes(const Hdf5File::Extents& extents) {
  return {extents.begin(), extents.end()};
}

inline H5::DataSpace space_of(const Hdf5File::Extents& extents) {
  return {static_cast<int>(extents.size()), sizes(extents).data()};
}

struct Hdf5File::Handle {
  std::filesystem::path path;
  // These three are set in a file that is being written.
  std::optional<Destination> destination;
  std::optional<Temporary> temporary;
  std::optional<Hdf5Output> output;
  std::optional<H5::H5File> file;

  ~Handle() {
    const Hdf5Lock lock;
    file.reset();
  }

  /// Null if it is not an HDF5 file.
  static std::shared_ptr<Handle> open(const std::filesystem::path& path);

  /// Runs `work` alone in the library, and turns its exceptions into ours.
  template <class Work>
  auto guarded(const std::string& name, const Work& work) const {
    const Hdf5Lock lock;
    require_written();
    try {
      return work();
    } catch (const H5::Exception&) {
      require_written();
      if (output)
        throw Error(fmt::format("cannot write {}: HDF5 failed at {}", path.string(), name));
      require_unlocked(path);
      throw Error(fmt::format("{} is damaged or cut short: cannot read {}", path.string(), name));
    } catch (const std::bad_alloc&) {
      throw FileUnavailable(
          fmt::format("this machine has run out of memory for {} of {}", name, path.string()));
    }
  }

  /// Throws if a write to the disk has failed.
  void require_written() const;

  // Call the rest within `guarded`.
  [[nodiscard]] bool has(const std::string& name) const;
  /// In a file that is being written, it is made if need be.
  [[nodiscard]] H5::Group group(const std::string& name) const;
  [[nodiscard]] H5::DataSet array(const std::string& name) const;
  /// With a checksum for each chunk, unless `chunk` is empty.
  [[nodiscard]] H5::DataSet new_array(const std::string& name, const H5::DataType& type,
                                      const H5::DataSpace& space, const Extents& chunk) const;
  void write(const std::string& name, const H5::DataType& type, const Extents& extents,
             const void* data) const;
  [[nodiscard]] H5::Attribute attribute(const std::string& name) const;
  [[nodiscard]] H5::Attribute new_attribute(const std::string& name,
                                            const H5::DataType& type) const;
  void require_no_external_link() const;
  [[noreturn]] void refuse_other_files(const std::string& name) const;
};

}  // namespace halograph
