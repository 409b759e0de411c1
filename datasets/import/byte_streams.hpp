#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace halograph {

class ByteStream {
 public:
  virtual ~ByteStream() = default;
  /// 0 at the end. Throws if the data is damaged.
  virtual std::size_t read(char* out, std::size_t size) = 0;
  /// How far into the file it has read. Negative for a pipe.
  [[nodiscard]] virtual std::int64_t position() const = 0;
};

/// A file or a pipe, plain or gzipped. This is zlib's, as libarchive does not check gzip's CRC.
std::unique_ptr<ByteStream> open_plain(const std::filesystem::path& path);
std::unique_ptr<ByteStream> open_xz(const std::filesystem::path& path);

/// The names of a zip archive's entries. A folder's ends in a slash.
std::vector<std::string> list_zip(const std::filesystem::path& path);
std::unique_ptr<ByteStream> open_zip(const std::filesystem::path& path, std::size_t entry);

}  // namespace halograph
