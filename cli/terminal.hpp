#pragma once

#include <fmt/format.h>

#include <functional>
#include <string>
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

/// What `print` says on this thread, which is then not printed.
[[nodiscard]] std::string text_of(const std::function<void()>& print);

/// Where progress is shown.
struct Display {
  std::function<void(std::string_view)> note;
  /// Shows a line until the next one replaces it. An empty one wipes it. A log has none.
  std::function<void(std::string_view)> status{};
};
[[nodiscard]] Display standard_error();

}  // namespace halograph::cli
