#include "store/destination.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include <charconv>
#include <random>
#include <system_error>

#include <halograph/kernels/error.hpp>
#include <halograph/kernels/random.hpp>

namespace halograph {
namespace {

namespace fs = std::filesystem;

/// Its links, such as `/proc/self/fd/1`, stand for open files and not for the names that they show.
bool lists_descriptors(const fs::path& folder) {
  struct statfs system {};
  return folder.filename() == "fd" && ::statfs(folder.c_str(), &system) == 0 &&
         system.f_type == PROC_SUPER_MAGIC;
}

std::optional<int> own_descriptor(const fs::path& link) {
  std::error_code ignored;
  if (!fs::equivalent(link.parent_path(), "/proc/self/fd", ignored)) return std::nullopt;
  const std::string name = link.filename();
  int number = -1;
  const char* end = name.data() + name.size();
  return std::from_chars(name.data(), end, number).ptr == end ? number : -1;
}

}  // namespace

Destination::Destination(const fs::path& name)
    : given(name), file(name == "-" ? "/proc/self/fd/1" : name) {
  constexpr int most_links = 40;
  std::error_code fault;
  for (int links = 0;; ++links) {
    if (!file.has_filename()) refuse("it is not a file's name");
    const fs::path folder = fs::canonical(fs::absolute(file).parent_path(), fault);
    if (fault) refuse(fault.message());
    file = folder / file.filename();
    if (lists_descriptors(folder)) {
      descriptor = own_descriptor(file);
      is_stream = true;
      return;
    }
    if (!fs::is_symlink(file, fault)) break;
    if (links == most_links) refuse(std::generic_category().message(ELOOP));
    file = folder / fs::read_symlink(file);
  }
  const fs::file_status status = fs::status(file, fault);
  if (!fs::status_known(status)) refuse(fault.message());
  if (fs::is_directory(status)) refuse("it is a folder");
  is_stream = fs::exists(status) && !fs::is_regular_file(status);
}

std::uint64_t Destination::key() const {
  std::uint64_t key = 0;
  for (const unsigned char letter : file.filename().string()) key = kernels::mix(key, letter);
  return key;
}

fs::path Destination::hidden_file(const std::string& ending) const {
  return file.parent_path() / fmt::format(".halograph-{:016x}{}", key(), ending);
}

void Destination::refuse(const std::string& why) const {
  throw Error(
      fmt::format("cannot write {}: {}", given == "-" ? "standard output" : given.string(), why));
}

void Destination::check(std::int64_t status) const {
  if (status < 0) refuse(std::generic_category().message(errno));
}

Temporary::Temporary(const Destination& destination)
    : destination_(destination),
      path_(destination.hidden_file(fmt::format("-{:08x}.tmp", std::random_device()()))) {
  const bool replaces = fs::exists(destination.file);
  if (replaces) destination.check(::access(destination.file.c_str(), W_OK));
  descriptor_ = Descriptor(::open(path_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  destination.check(descriptor_.get());
  if (replaces) fs::permissions(path_, fs::status(destination.file).permissions());
}

void Temporary::commit() const {
  destination_.check(::fsync(descriptor_.get()));
  destination_.check(::rename(path_.c_str(), destination_.file.c_str()));
  // So that the new name outlasts a power cut. Not every folder can be flushed.
  const Descriptor folder(::open(path_.parent_path().c_str(), O_RDONLY | O_CLOEXEC));
  if (folder.get() >= 0) ::fsync(folder.get());
}

void Temporary::remove_all(const Destination& destination) {
  const fs::path stem = destination.hidden_file("-");
  std::error_code ignored;
  for (const fs::path& found : fs::directory_iterator(stem.parent_path(), ignored)) {
    if (found.string().starts_with(stem.string())) fs::remove(found, ignored);
  }
}

}  // namespace halograph
