#include "installation.hpp"

#include <nanobind/stl/filesystem.h>

#include <halograph/kernels/shared_library.hpp>

#include "bindings.hpp"

namespace halograph::python {
namespace {

namespace fs = std::filesystem;

/// Each `nvidia/*/lib` on Python's path. PyTorch loads these copies, and a process can hold only
/// one of each library, so they come before the system's.
std::vector<fs::path> nvidia_folders() {
  std::vector<fs::path> folders;
  for (const nb::handle entry : nb::module_::import_("sys").attr("path")) {
    fs::path root;
    if (!nb::try_cast(entry, root) || !root.is_absolute()) continue;
    std::error_code ignored;
    for (const fs::directory_entry& package : fs::directory_iterator(root / "nvidia", ignored))
      folders.push_back(package.path() / "lib");
  }
  return folders;
}

}  // namespace

void fit_to_installation() {
#ifdef HALOGRAPH_NEEDS_AVX2
  if (!__builtin_cpu_supports("avx2")) {
    throw nb::import_error(
        "this build of halograph needs a processor with AVX2. For this one, install it from "
        "source");
  }
#endif
  kernels::SharedLibrary::search_first(nvidia_folders());
}

}  // namespace halograph::python
