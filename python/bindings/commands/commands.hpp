#pragma once

#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <memory>

#include "bindings.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"

namespace halograph::python {

void bind_calls(nb::module_& module);
void bind_data(nb::module_& module);
void bind_forecaster(nb::module_& module);

/// Returns what `work` returns. It must touch no Python object.
template <class Work>
auto without_gil(const Work& work) {
  const nb::gil_scoped_release released;
  return work();
}

/// A file's name in a message need not be UTF-8.
[[nodiscard]] nb::str text_object(std::string_view text);

/// A NumPy array that takes the values over.
template <class T>
[[nodiscard]] nb::object array_of(std::vector<T> values) {
  auto held = std::make_unique<std::vector<T>>(std::move(values));
  const nb::capsule owner(held.get(),
                          [](void* own) noexcept { delete static_cast<std::vector<T>*>(own); });
  std::vector<T>& kept = *held.release();
  return nb::ndarray<nb::numpy, T>(kept.data(), {kept.size()}, owner).cast();
}

/// What the command prints of it, under `text` and `json`.
template <class Result>
[[nodiscard]] nb::dict printed(const Result& result) {
  nb::dict both;
  for (const bool json : {false, true}) {
    both[json ? "json" : "text"] =
        text_object(without_gil([&] { return cli::text_of([&] { cli::print(result, json); }); }));
  }
  return both;
}

}  // namespace halograph::python
