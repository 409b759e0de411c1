#include <fmt/format.h>
#include <utf8proc.h>

#include <halograph/datasets/visible_text.hpp>

namespace halograph {

std::string visible_text(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
    utf8proc_int32_t code = 0;
    const utf8proc_ssize_t length = utf8proc_iterate(bytes, std::ssize(text), &code);
    if (length < 1 || (code < 0x20 && code != '\n' && code != '\t')) {
      shown += fmt::format("\\x{:02x}", bytes[0]);
    } else if (code >= 0x7f && code < 0xa0) {
      // JSON may hold these unescaped, and reads this spelling.
      shown += fmt::format("\\u{:04x}", code);
    } else {
      shown += text.substr(0, length);
    }
    text.remove_prefix(length < 1 ? 1 : length);
  }
  return shown;
}

}  // namespace halograph
