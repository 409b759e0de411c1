#pragma once

#include <initializer_list>
#include <string>

#include <halograph/datasets/hdf5_file.hpp>

/// Enums are stored by name, so that a file does not depend on their order in a header.
namespace halograph {

template <class Enum>
using Names = std::initializer_list<std::pair<Enum, const char*>>;

template <class Enum>
void set_named(Hdf5File& file, const std::string& attribute, Enum value, Names<Enum> names) {
  for (const auto& [candidate, name] : names) {
    if (candidate == value) file.set(attribute, name);
  }
}

template <class Enum>
Enum get_named(const Hdf5File& file, const std::string& attribute, Names<Enum> names) {
  const std::string stored = file.text(attribute);
  for (const auto& [value, name] : names) {
    if (stored == name) return value;
  }
  file.reject(attribute + " is '" + stored + "'");
}

}  // namespace halograph
