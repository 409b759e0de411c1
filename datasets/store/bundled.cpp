#include "store/bundled.hpp"

#include <dlfcn.h>

namespace halograph {

namespace fs = std::filesystem;

fs::path bundled_file(std::string_view name) {
  static const char inside = 0;
  Dl_info library{};
  if (dladdr(&inside, &library) == 0) return {};
  const fs::path path = fs::path(library.dli_fname).parent_path() / "halograph-data" / name;
  std::error_code ignored;
  return path.is_absolute() && fs::is_regular_file(path, ignored) ? path : fs::path();
}

}  // namespace halograph
