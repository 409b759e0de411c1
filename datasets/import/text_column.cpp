#include "import/text_column.hpp"

namespace halograph {

std::int32_t TextColumn::add_other(std::string_view text, std::int64_t line) {
  if (++last >= std::ssize(lines) || texts()[last] != text) last = intern(text);
  if (last == std::ssize(lines)) lines.push_back(line);
  return last;
}

void TextColumn::add_all(const TextColumn& other, CodeMap& map, std::int64_t shift,
                         const std::function<std::string(std::string_view, std::int64_t)>& spelt) {
  for (std::size_t i = map.texts.size(); i < other.lines.size(); ++i) {
    prefetch(other.texts()[std::min(i + 8, other.lines.size() - 1)]);
    const std::int64_t line = other.lines[i] + shift;
    map.texts.push_back(add(spelt ? spelt(other.texts()[i], line) : other.texts()[i], line));
  }
  for (const auto& [text, line, later] : std::span(other.near).subspan(map.near.size())) {
    map.near.push_back(~static_cast<std::int32_t>(near.size()));
    near.push_back({map.texts[text], static_cast<std::uint32_t>(line + shift), later});
  }
}

TextColumn TextColumn::only(const std::vector<std::uint32_t>& rows,
                            const std::function<std::int64_t(std::int64_t)>& line_of) const {
  TextColumn own{.names = names, .codes = picked(codes, rows)};
  CodeMap map{Codes(lines.size(), INT32_MAX), Codes(near.size(), INT32_MAX)};
  for (std::int64_t row = 0; row < std::ssize(rows); ++row) {
    std::int32_t& code = own.codes[row];
    if (is_number(code)) continue;
    const std::int32_t text = code < 0 ? near[~code].text : code;
    if (map[text] == INT32_MAX) map[text] = own.add(texts()[text], line_of(row));
    if (map[code] == INT32_MAX) {
      map[code] = ~static_cast<std::int32_t>(own.near.size());
      own.near.push_back({map[text], static_cast<std::uint32_t>(line_of(row)), near[~code].later});
    }
    code = map[code];
  }
  return own;
}

}  // namespace halograph
