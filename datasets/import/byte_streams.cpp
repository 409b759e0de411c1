#include "import/byte_streams.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/format.h>
#include <zlib.h>

#include <clocale>
#include <system_error>

#include <halograph/kernels/error.hpp>

#include "import/messages.hpp"

namespace halograph {
namespace {

namespace fs = std::filesystem;

class Plain final : public ByteStream {
 public:
  explicit Plain(fs::path path)
      : path_(std::move(path)), file_(gzopen(path_.c_str(), "rb"), gzclose) {
    if (file_) return;
    throw Error(
        fmt::format("cannot read {}: {}", path_.string(), std::generic_category().message(errno)));
  }

  std::size_t read(char* out, std::size_t size) override {
    const int count = gzread(file_.get(), out, static_cast<unsigned>(size));
    int status = Z_OK;
    gzerror(file_.get(), &status);
    if (status == Z_ERRNO) fail_at(path_, 0, std::generic_category().message(errno));
    if (status != Z_OK) fail_at(path_, 0, "the gzip data is damaged or cut short");
    return count;
  }
  [[nodiscard]] std::int64_t position() const override { return gzoffset(file_.get()); }

 private:
  fs::path path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
};

/// libarchive gives entries' names in this thread's locale, and none that it cannot spell there.
class Utf8Locale {
 public:
  Utf8Locale() : own_(newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr)), before_(uselocale(own_)) {}
  Utf8Locale(const Utf8Locale&) = delete;
  Utf8Locale& operator=(const Utf8Locale&) = delete;
  ~Utf8Locale() {
    uselocale(before_);
    if (own_ != nullptr) freelocale(own_);
  }

 private:
  locale_t own_;
  locale_t before_;
};

class Archive final : public ByteStream {
 public:
  Archive(fs::path path, bool zip)
      : path_(std::move(path)), handle_(archive_read_new(), archive_read_free) {
    if (!handle_) throw std::bad_alloc();
    if (!fs::is_regular_file(path_))
      fail_at(path_, 0, "xz and zip data cannot come from a pipe: unpack it first");
    if (zip) {
      archive_read_support_format_zip_seekable(handle_.get());
    } else {
      archive_read_support_filter_xz(handle_.get());
      archive_read_support_format_raw(handle_.get());
    }
    if (archive_read_open_filename(handle_.get(), path_.c_str(), 1 << 14) != ARCHIVE_OK) fail();
  }

  /// Moves to the next entry, and returns its name.
  std::optional<std::string> next() {
    const Utf8Locale locale;
    archive_entry* entry = nullptr;
    const int status = archive_read_next_header(handle_.get(), &entry);
    if (status == ARCHIVE_EOF) return std::nullopt;
    if (status < ARCHIVE_WARN) fail();
    const char* name = archive_entry_pathname(entry);
    return name == nullptr ? "?" : name;
  }

  std::size_t read(char* out, std::size_t size) override {
    const la_ssize_t count = archive_read_data(handle_.get(), out, size);
    if (count < 0) fail();
    return count;
  }
  [[nodiscard]] std::int64_t position() const override {
    return archive_filter_bytes(handle_.get(), -1);
  }

 private:
  [[noreturn]] void fail() const {
    const char* cause = archive_error_string(handle_.get());
    fail_at(path_, 0,
            fmt::format("the archive is damaged, cut short or encrypted: {}",
                        shown(cause == nullptr ? "no cause given" : cause)));
  }

  fs::path path_;
  std::unique_ptr<archive, int (*)(archive*)> handle_;
};

}  // namespace

std::unique_ptr<ByteStream> open_plain(const fs::path& path) {
  return std::make_unique<Plain>(path);
}

std::unique_ptr<ByteStream> open_xz(const fs::path& path) {
  auto stream = std::make_unique<Archive>(path, false);
  stream->next();
  return stream;
}

std::vector<std::string> list_zip(const fs::path& path) {
  Archive zip(path, true);
  std::vector<std::string> names;
  while (auto name = zip.next()) names.push_back(std::move(*name));
  return names;
}

std::unique_ptr<ByteStream> open_zip(const fs::path& path, std::size_t entry) {
  auto stream = std::make_unique<Archive>(path, true);
  for (std::size_t i = 0; i <= entry; ++i) stream->next();
  return stream;
}

}  // namespace halograph
