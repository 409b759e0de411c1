#include "support/files.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

namespace halograph::test {

namespace fs = std::filesystem;

Folder::Folder() {
  std::string name = fs::temp_directory_path() / "halograph-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
  path_ = name;
}

Folder::~Folder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path Folder::write(const std::string& name, const std::string& content) const {
  std::ofstream(path_ / name, std::ios::binary) << content;
  return path_ / name;
}

std::string read_file(const fs::path& path) {
  std::ostringstream content;
  content << std::ifstream(path, std::ios::binary).rdbuf();
  return content.str();
}

Exit shell(const Folder& folder, const std::string& command) {
  const Folder streams;
  const std::string build = fs::read_symlink("/proc/self/exe").parent_path().parent_path();
  const std::string line = fmt::format(
      R"(cd '{0}' && export PATH='{1}:{1}/examples:{1}/tests':"$PATH" && ({2}) >'{3}' 2>'{4}')",
      folder.path().string(), build, command, (streams / "out").string(),
      (streams / "err").string());
  const int status = std::system(line.c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
          read_file(streams / "out"), read_file(streams / "err")};
}

std::string mpirun(int count, bool gpu) {
  // Open MPI leaks from modules that it has unloaded, which no suppression can name.
  std::string start = fmt::format(
      "mpirun --allow-run-as-root --oversubscribe --bind-to none -x LSAN_OPTIONS=detect_leaks=0 -n "
      "{} ",
      count);
  if (!gpu) return start;
  return start + "-x NCCL_SOCKET_IFNAME=lo -x NCCL_IB_DISABLE=1 " +
         R"(sh -c 'NCCL_HOSTID=host$OMPI_COMM_WORLD_RANK exec "$@"' sh )";
}

fs::path sample(const Folder& folder, const std::string& name) {
  const fs::path packed = fs::path(HALOGRAPH_SAMPLES) / (name + ".xz");
  const Exit exit = shell(folder, fmt::format("xz -dc '{}' > '{}'", packed.string(), name));
  if (exit.status != 0) throw std::runtime_error(exit.err);
  return folder / name;
}

std::string npy(const std::string& type, const std::string& shape, const std::string& bytes,
                bool by_columns) {
  const std::string header = fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': {}, }}\n",
                                         type, by_columns ? "True" : "False", shape);
  return std::string("\x93NUMPY\x01\x00", 8) + static_cast<char>(header.size()) + '\0' + header +
         bytes;
}

fs::path real_data(const std::string& name) {
  const char* folder = std::getenv("HALOGRAPH_TEST_DATA");
  return folder == nullptr ? fs::path() : fs::absolute(folder) / name;
}

}  // namespace halograph::test
