#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include <halograph/datasets/dataset.hpp>

namespace halograph {

/// Throws "FILE, line N: what", or "FILE: what" for line 0.
[[noreturn]] void fail_at(const std::filesystem::path& path, std::int64_t line,
                          std::string_view what);

/// A cell as a message shows it: in quotes, on one line, and cut if it is long.
std::string shown(std::string_view cell);
/// The first 20, with commas between.
std::string shown(const std::vector<std::string>& cells);

/// With the digits that it needs, and none that only come from having been a float.
std::string shown_number(double value);

/// The end of a message about a line that may be no row of the table.
std::string way_to_skip(std::int64_t line);

/// Adds `sentence` with `count` in place of its `{}`, unless that is 0.
void note_count(Notes& notes, std::int64_t count, const char* sentence);

}  // namespace halograph
