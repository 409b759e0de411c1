#pragma once

#include <algorithm>
#include <filesystem>
#include <string>
#include <vector>

/// CUDA's libraries, NCCL and MPI are loaded at their first use, so that one build starts on
/// machines with and without them.
namespace halograph::kernels {

/// It is never unloaded.
class SharedLibrary {
 public:
  struct Options {
    std::string name;             ///< For messages, such as "NCCL".
    std::string file;             ///< Such as "libnccl.so.2".
    std::string cure;             ///< A sentence that says how to get it.
    bool serves_plugins = false;  ///< Libraries that are loaded later may use its symbols.
  };

  /// Takes the process's copy if it has one. Otherwise it looks in the folders of
  /// `search_first`, and then where the system does. Throws the cause and the cure.
  explicit SharedLibrary(Options options);

  [[nodiscard]] static bool is_loaded(const std::string& file);
  /// For libraries that are not loaded yet.
  static void search_first(std::vector<std::filesystem::path> folders);

  template <class Function>
  [[nodiscard]] Function* function(const char* name) const {
    return reinterpret_cast<Function*>(find(name));
  }
  /// A program that links the library itself has its own copy of a variable, and that one counts.
  [[nodiscard]] void* variable(const char* name) const;

 private:
  [[nodiscard]] void* find(const char* name) const;

  Options options_;
  void* handle_ = nullptr;
};

/// A string as a template's argument.
template <std::size_t Size>
struct SymbolName {
  constexpr SymbolName(const char (&name)[Size]) { std::copy_n(name, Size, text); }
  char text[Size]{};
};

template <auto Library, SymbolName Name, class Signature>
struct LoadedFunction;

template <auto Library, SymbolName Name, class Result, class... Arguments>
struct LoadedFunction<Library, Name, Result(Arguments...)> {
  static Result call(Arguments... arguments) {
    static auto* const found = Library().template function<Result(Arguments...)>(Name.text);
    return found(arguments...);
  }
};

}  // namespace halograph::kernels

/// Hides a C function of the global namespace behind one that finds it in `library()` at the first
/// call. A function that lacks this line is an error when linking.
#define HALOGRAPH_LOAD(library, name) \
  inline constexpr auto name =        \
      &::halograph::kernels::LoadedFunction<library, #name, decltype(::name)>::call
