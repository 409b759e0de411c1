#include "import/messages.hpp"

#include <fmt/format.h>

#include <cmath>

#include <halograph/kernels/error.hpp>

namespace halograph {

void fail_at(const std::filesystem::path& path, std::int64_t line, std::string_view what) {
  if (line == 0) throw Error(fmt::format("{}: {}", path.string(), what));
  throw Error(fmt::format("{}, line {}: {}", path.string(), line, what));
}

std::string shown(std::string_view cell) {
  constexpr std::size_t longest = 60;
  std::string text = "'";
  for (const char letter : cell) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool continues = (byte & 0xc0U) == 0x80;
    if (text.size() > longest + (continues ? 3 : 0)) return text + "...'";
    text += byte < ' ' || byte == 0x7f ? fmt::format("\\x{:02x}", byte) : std::string(1, letter);
  }
  return text + "'";
}

std::string shown(const std::vector<std::string>& cells) {
  constexpr std::size_t most = 20;
  std::string text;
  for (std::size_t i = 0; i < std::min(cells.size(), most); ++i)
    text += (i > 0 ? ", " : "") + shown(cells[i]);
  return cells.size() > most ? fmt::format("{} and {} more", text, cells.size() - most) : text;
}

std::string shown_number(double value) {
  const auto nearest = static_cast<float>(value);
  const bool counts_units = std::abs(value) >= 0x1p24 && std::abs(value) < 0x1p53;
  return nearest == value && !counts_units ? fmt::to_string(nearest) : fmt::to_string(value);
}

std::string way_to_skip(std::int64_t line) {
  return line > 0 ? fmt::format("leave the line out with --skip-lines {}", line) : "remove the row";
}

void note_count(Notes& notes, std::int64_t count, const char* sentence) {
  if (count > 0) notes.push_back(fmt::format(fmt::runtime(sentence), count));
}

}  // namespace halograph
