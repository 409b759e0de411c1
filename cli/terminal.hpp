#pragma once

#include <fmt/format.h>

#include <string_view>
#include <utility>

/// All that the commands print goes through here, where control characters are spelt out. So no
/// name from a file can drive the terminal.
namespace halograph::cli {

void write_result(std::string_view text);

/// To standard output, or to standard error once that is given over to an output file.
template <class... Values>
void say(fmt::format_string<Values...> format, Values&&... values) {
  write_result(fmt::format(format, std::forward<Values>(values)...));
}

/// Leaves standard output to the table or page that goes there.
void give_up_standard_output();

/// A line on standard error. It replaces a status line.
void note(std::string_view line);

/// Whether standard error is a terminal, which can show a status line.
[[nodiscard]] bool has_status_line();
/// Shows a line there until the next one replaces it. An empty one wipes it.
void show_status(std::string_view line);

}  // namespace halograph::cli
