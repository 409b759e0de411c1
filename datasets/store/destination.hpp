#pragma once

#include <unistd.h>

#include <filesystem>
#include <optional>
#include <string>
#include <utility>

namespace halograph {

/// Owns a file descriptor, or holds -1.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  [[nodiscard]] int get() const { return number_; }

 private:
  int number_;
};

/// Where an output's name leads, once symbolic links are followed.
struct Destination {
  /// Throws for a folder or a loop of links.
  explicit Destination(const std::filesystem::path& name);

  /// A file beside this one that belongs to it, such as a temporary one.
  [[nodiscard]] std::filesystem::path hidden_file(const std::string& ending) const;
  /// Stands for the file's name, and is the same in every build.
  [[nodiscard]] std::uint64_t key() const;

  [[noreturn]] void refuse(const std::string& why) const;
  /// Refuses with `errno` if a system call has returned a negative `status`.
  void check(std::int64_t status) const;

  std::filesystem::path given;
  std::filesystem::path file;  ///< It need not exist.
  /// Set if the name is one of this process's open descriptors, as `/dev/stdout` is.
  std::optional<int> descriptor;
  bool is_stream = false;  ///< A descriptor, a pipe or a device, which must not be replaced.
};

/// An empty file beside the destination, which is removed unless it is committed.
class Temporary {
 public:
  explicit Temporary(const Destination& destination);
  Temporary(const Temporary&) = delete;
  Temporary& operator=(const Temporary&) = delete;
  ~Temporary() { ::unlink(path_.c_str()); }

  [[nodiscard]] int descriptor() const { return descriptor_.get(); }
  void commit() const;

  /// Removes those that killed writers have left. No other writer may be at work.
  static void remove_all(const Destination& destination);

 private:
  const Destination& destination_;
  std::filesystem::path path_;
  Descriptor descriptor_;
};

}  // namespace halograph
