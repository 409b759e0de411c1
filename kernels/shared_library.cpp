#include <dlfcn.h>
#include <fmt/format.h>

#include <mutex>

#include <halograph/kernels/error.hpp>
#include <halograph/kernels/shared_library.hpp>

namespace halograph::kernels {
namespace {

namespace fs = std::filesystem;

struct Search {
  std::mutex mutex;
  std::vector<fs::path> folders;
};

Search& search() {
  static Search only;
  return only;
}

std::string place_of(const std::string& file) {
  if (SharedLibrary::is_loaded(file)) return file;
  const std::lock_guard lock(search().mutex);
  for (const fs::path& folder : search().folders) {
    if (std::error_code ignored; fs::exists(folder / file, ignored)) return folder / file;
  }
  return file;
}

}  // namespace

SharedLibrary::SharedLibrary(Options options)
    : options_(std::move(options)),
      handle_(dlopen(place_of(options_.file).c_str(),
                     RTLD_LAZY | (options_.serves_plugins ? RTLD_GLOBAL : RTLD_LOCAL))) {
  if (handle_ == nullptr)
    throw Error(fmt::format("cannot load {} ({}). {}", options_.name, dlerror(), options_.cure));
}

bool SharedLibrary::is_loaded(const std::string& file) {
  void* handle = dlopen(file.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (handle != nullptr) dlclose(handle);
  return handle != nullptr;
}

void SharedLibrary::search_first(std::vector<fs::path> folders) {
  const std::lock_guard lock(search().mutex);
  search().folders = std::move(folders);
}

void* SharedLibrary::variable(const char* name) const {
  void* own = dlsym(RTLD_DEFAULT, name);
  return own != nullptr ? own : find(name);
}

void* SharedLibrary::find(const char* name) const {
  if (void* found = dlsym(handle_, name)) return found;
  throw Error(fmt::format("this copy of {} is too old, since {} has no {}. {}", options_.name,
                          options_.file, name, options_.cure));
}

}  // namespace halograph::kernels
