#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <halograph/kernels/error.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// Which of halograph's files this is, and the newest version of it that this build knows.
struct FileFormat {
  const char* name = "";
  std::int64_t version = 0;
};

/// A file could not be read for a reason that lies outside it, such as a lock or a permission.
class FileUnavailable : public Error {
 public:
  using Error::Error;
};

/// The part of HDF5 that datasets and models use: named arrays and attributes, all with checksums.
/// Names are paths such as `graph/source`. Numbers are `std::uint8_t`, `std::int32_t`,
/// `std::int64_t`, `float` or `double`. Any thread may call it. Copies share the open file.
class Hdf5File {
 public:
  using Extents = std::vector<std::int64_t>;

  /// Writes a new file atomically. Throws for a stream, or a name that says another format.
  static void create(const std::filesystem::path& path, const FileFormat& format,
                     const std::function<void(Hdf5File&)>& write);
  /// Throws if it is another kind of file or a newer version, or links to another file.
  /// It takes no lock and heeds none: such files are replaced whole, and have checksums.
  [[nodiscard]] static Hdf5File open(const std::filesystem::path& path, const FileFormat& format);
  /// Throws if `path` holds another kind of halograph's files, which `create` does not replace.
  static void require_replaceable(const std::filesystem::path& path, const FileFormat& format);
  /// The format's name in the file, or "" if it is not an HDF5 file.
  [[nodiscard]] static std::string format_of(const std::filesystem::path& path);

  /// No extents means one axis.
  template <class T>
  void write(const std::string& name, const std::vector<T>& values, Extents extents = {});
  void write_strings(const std::string& name, const std::vector<std::string>& values);
  /// An attribute: the last part of `name` on the group that the rest names.
  void set(const std::string& name, std::int64_t value);
  void set(const std::string& name, const std::string& value);

  [[nodiscard]] bool has(const std::string& name) const;
  [[nodiscard]] Extents extents(const std::string& name) const;
  /// Whether an array has more digits than floats hold.
  [[nodiscard]] bool holds_doubles(const std::string& name) const;
  /// All of an array, or the box of `count` elements from `first`.
  template <class T>
  [[nodiscard]] std::vector<T> read(const std::string& name, const Extents& first = {},
                                    const Extents& count = {}) const;
  [[nodiscard]] std::vector<std::string> read_strings(const std::string& name) const;
  [[nodiscard]] std::int64_t number(const std::string& name) const;
  [[nodiscard]] std::string text(const std::string& name) const;

  /// Throws an error that names the file as damaged.
  [[noreturn]] void reject(const std::string& why) const;

 private:
  template <class T>
  friend class ArrayReader;
  template <class T>
  friend class ArrayWriter;
  struct Handle;
  explicit Hdf5File(std::shared_ptr<Handle> handle) : handle_(std::move(handle)) {}

  std::shared_ptr<Handle> handle_;
};

}  // namespace halograph
