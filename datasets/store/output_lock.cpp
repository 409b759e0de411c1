#include "store/output_lock.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <mutex>
#include <random>

namespace halograph {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr auto renewal_period = 500ms;
constexpr auto lease_lifetime = 5s;

[[noreturn]] void refuse_as_taken(const Destination& destination) {
  destination.refuse("another run is writing it. Wait for that one to end, or give another name");
}

/// Whether the file system is of a kind that only this machine has mounted.
bool is_local(int folder) {
  constexpr std::uint32_t zfs = 0x2fc12fc1;
  constexpr std::array<std::uint32_t, 7> kinds = {EXT4_SUPER_MAGIC,
                                                  XFS_SUPER_MAGIC,
                                                  BTRFS_SUPER_MAGIC,
                                                  F2FS_SUPER_MAGIC,
                                                  TMPFS_MAGIC,
                                                  OVERLAYFS_SUPER_MAGIC,
                                                  zfs};
  struct statfs system {};
  return ::fstatfs(folder, &system) == 0 &&
         std::count(kinds.begin(), kinds.end(), static_cast<std::uint32_t>(system.f_type)) > 0;
}

/// None if there is no lease. It opens the file anew, which makes NFS ask its server.
std::optional<std::uint64_t> renewals_of(const fs::path& lease) {
  const Descriptor file(::open(lease.c_str(), O_RDONLY | O_NOFOLLOW | O_CLOEXEC));
  if (file.get() < 0 && errno == ENOENT) return std::nullopt;
  std::uint64_t count = 0;
  return ::read(file.get(), &count, sizeof count) == sizeof count ? count : 0;
}

/// Returns once there is no lease, and throws if its holder is alive.
void outlast_lease(const Destination& destination, const fs::path& lease) {
  const std::optional<std::uint64_t> first = renewals_of(lease);
  if (!first) return;
  const auto expiry = std::chrono::steady_clock::now() + lease_lifetime;
  while (std::chrono::steady_clock::now() < expiry) {
    std::this_thread::sleep_for(renewal_period / 10);
    const std::optional<std::uint64_t> now = renewals_of(lease);
    if (!now) return;
    if (now != first) refuse_as_taken(destination);
  }
  if (::unlink(lease.c_str()) < 0 && errno != ENOENT) destination.check(-1);
}

void keep_renewing(const std::stop_token& stop, int lease) {
  std::mutex mutex;
  std::condition_variable_any stopped;
  std::unique_lock lock(mutex);
  // From a random start, so that a new holder does not look like the old one.
  for (std::uint64_t count = std::random_device()(); !stop.stop_requested(); ++count) {
    if (::pwrite(lease, &count, sizeof count, 0) > 0) ::fdatasync(lease);
    stopped.wait_for(lock, stop, renewal_period, [] { return false; });
  }
}

}  // namespace

OutputLock::OutputLock(const Destination& destination)
    : folder_(::open(destination.file.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)),
      lease_path_(destination.hidden_file(".lock")) {
  const bool locked = lock_folder(destination);
  outlast_lease(destination, lease_path_);
  if (!locked || !is_local(folder_.get())) take_lease(destination);
}

OutputLock::~OutputLock() {
  if (lease_.get() < 0) return;
  // A run that was suspended may have lost its lease, and must leave the next holder's.
  struct stat own {};
  struct stat present {};
  const bool holds = ::fstat(lease_.get(), &own) == 0 &&
                     ::stat(lease_path_.c_str(), &present) == 0 && own.st_ino == present.st_ino;
  renewer_ = {};
  lease_ = Descriptor();
  if (holds) ::unlink(lease_path_.c_str());
}

/// A folder takes only shared locks. So each run takes one and then looks for another's, and runs
/// that start together back off for random times.
bool OutputLock::lock_folder(const Destination& destination) {
  const auto call = [&](int command, short type) -> std::optional<short> {
    struct flock byte {
      .l_type = type, .l_whence = SEEK_SET, .l_start = static_cast<off_t>(destination.key() >> 2U),
      .l_len = 1
    };
    return ::fcntl(folder_.get(), command, &byte) == 0 ? std::optional(byte.l_type) : std::nullopt;
  };
  for (int attempt = 0; attempt < 8; ++attempt) {
    if (!call(F_OFD_SETLK, F_RDLCK)) return false;
    const std::optional<short> other = call(F_OFD_GETLK, F_WRLCK);
    if (!other || *other == F_UNLCK) return other.has_value();
    call(F_OFD_SETLK, F_UNLCK);
    std::this_thread::sleep_for(std::chrono::microseconds(std::random_device()() % 10'000));
  }
  refuse_as_taken(destination);
}

void OutputLock::take_lease(const Destination& destination) {
  const int file = ::open(lease_path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (file < 0 && errno == EEXIST) refuse_as_taken(destination);
  destination.check(file);
  lease_ = Descriptor(file);
  // Other users must be able to see it change.
  ::fchmod(file, 0644);
  renewer_ = std::jthread(keep_renewing, file);
}

}  // namespace halograph
