#pragma once

#include <filesystem>
#include <string_view>

namespace halograph {

/// The wheel brings data for the libraries that it brings, in `halograph-data/` beside the module.
/// This is a file there, or empty if there is none, as in any other installation.
[[nodiscard]] std::filesystem::path bundled_file(std::string_view name);

}  // namespace halograph
