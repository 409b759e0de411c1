#pragma once

#include <filesystem>
#include <string>

namespace halograph::test {

/// A new folder that is removed with this object.
class Folder {
 public:
  Folder();
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }
  // NOLINTNEXTLINE(modernize-use-nodiscard): the path is only a convenience.
  std::filesystem::path write(const std::string& name, const std::string& content) const;

 private:
  std::filesystem::path path_;
};

std::string read_file(const std::filesystem::path& path);

struct Exit {
  int status = 0;  ///< 128 and up for a signal.
  std::string out;
  std::string err;
};

/// Runs a shell command in `folder`, with the built programs first on the path.
Exit shell(const Folder& folder, const std::string& command);

/// The start of a command that runs `count` processes. With `gpu` each claims to be on a machine of
/// its own, which lets NCCL take several ranks on one GPU.
std::string mpirun(int count, bool gpu = false);

/// Unpacks `tests/samples/NAME.xz` into `folder`.
std::filesystem::path sample(const Folder& folder, const std::string& name);

/// A .npy file with this type, such as `<f4`, shape and content.
std::string npy(const std::string& type, const std::string& shape, const std::string& bytes,
                bool by_columns = false);

/// A file of the real data under HALOGRAPH_TEST_DATA. Empty if that is not set.
std::filesystem::path real_data(const std::string& name = "");

#define HALOGRAPH_NEEDS_REAL_DATA() \
  if (real_data().empty()) GTEST_SKIP() << "HALOGRAPH_TEST_DATA is not set"

}  // namespace halograph::test
