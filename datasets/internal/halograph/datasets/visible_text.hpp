#pragma once

#include <string>
#include <string_view>

namespace halograph {

/// The text with nothing left that a terminal would obey. Control characters other than a line
/// break or a tab, and bytes that are not UTF-8, are spelt out, as in `\x1b`. JSON stays valid and
/// keeps its values.
[[nodiscard]] std::string visible_text(std::string_view text);

}  // namespace halograph
