#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <fstream>
#include <random>
#include <system_error>

#include <halograph/datasets/atomic_file.hpp>
#include <halograph/kernels/error.hpp>

namespace halograph {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void cannot_write(const fs::path& path, const std::string& why) {
  throw Error(fmt::format("cannot write {}: {}", path.string(), why));
}

/// A symbolic link stays, and the file that it points to is replaced.
fs::path destination_of(const fs::path& path) { return fs::weakly_canonical(fs::absolute(path)); }

/// How the names of a destination's temporary files start.
std::string stem_for(const fs::path& destination) {
  return fmt::format(".halograph-{:016x}-", std::hash<std::string>()(destination.filename()));
}

/// An empty file beside the destination, which is removed unless it is committed.
class Temporary {
 public:
  explicit Temporary(const fs::path& path) : shown_(path) {
    if (!path.has_filename()) cannot_write(path, "it is not a file's name");
    if (fs::exists(path) && !fs::is_regular_file(path))
      cannot_write(path, "it is not a regular file");
    destination_ = destination_of(path);
    if (fs::exists(destination_)) check(::access(destination_.c_str(), W_OK));
    path_ = destination_.parent_path() /
            fmt::format("{}{:08x}.tmp", stem_for(destination_), std::random_device()());
    descriptor_ = ::open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    check(descriptor_);
    if (fs::exists(destination_)) fs::permissions(path_, fs::status(destination_).permissions());
  }
  Temporary(const Temporary&) = delete;
  Temporary& operator=(const Temporary&) = delete;
  ~Temporary() {
    ::close(descriptor_);
    ::unlink(path_.c_str());
  }

  [[nodiscard]] const fs::path& path() const { return path_; }

  void commit() {
    check(::fsync(descriptor_));
    check(::rename(path_.c_str(), destination_.c_str()));
    // So that the new name outlasts a power cut. Not every folder can be flushed.
    const int folder = ::open(destination_.parent_path().c_str(), O_RDONLY | O_CLOEXEC);
    if (folder < 0) return;
    ::fsync(folder);
    ::close(folder);
  }

 private:
  void check(int status) const {
    if (status < 0) cannot_write(shown_, std::generic_category().message(errno));
  }

  fs::path shown_;
  fs::path destination_;
  fs::path path_;
  int descriptor_ = -1;
};

}  // namespace

void write_atomically(const fs::path& path, const std::function<void(std::ostream&)>& write) {
  Temporary temporary(path);
  std::ofstream out(temporary.path(), std::ios::binary);
  write(out);
  out.close();
  if (!out) cannot_write(path, std::generic_category().message(errno));
  temporary.commit();
}

void remove_unfinished(const fs::path& path) {
  const fs::path destination = destination_of(path);
  std::error_code ignored;
  for (const fs::path& found : fs::directory_iterator(destination.parent_path(), ignored)) {
    if (found.filename().string().starts_with(stem_for(destination))) fs::remove(found, ignored);
  }
}

void check_output(const fs::path& path, const std::vector<fs::path>& inputs) {
  for (const fs::path& input : inputs) {
    std::error_code missing;
    if (fs::equivalent(path, input, missing)) cannot_write(path, "it is also an input");
  }
  const Temporary probe(path);
}

}  // namespace halograph
