#include "import/draft.hpp"

#include <halograph/core/host_limits.hpp>

namespace halograph {

void Draft::leave_out(const Texts& columns, const char* sentence) {
  note(fmt::runtime(sentence), shown(columns));
  std::ranges::copy(columns, std::back_inserter(dataset.layout.ignored_columns));
  std::erase_if(dataset.layout.value_columns, [&](const std::string& name) {
    return match_names({name}, columns, true)[0] >= 0;
  });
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

std::string shown(const Texts& cells) {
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

void check_expansion(const std::filesystem::path& path, double packed, double unpacked) {
  const double excess = unpacked - 16 * 0x1p20;
  if (excess <= 100 * packed) return;
  // A byte of short rows can take 32 in memory.
  const int ratio = 32 * unpacked > most_host_memory() ? 100 : 300;
  if (excess <= ratio * packed) return;
  fail_at(path, 0,
          "it expands to more than the limit of 16 MiB plus {} times its compressed size. If it is "
          "real data, save it without compression",
          ratio);
}

void check_memory(const std::filesystem::path& path, double count, double size,
                  std::string_view things, std::string_view way_out) {
  if (count * size < 0x1p20 || count * size <= most_host_memory()) return;
  fail_at(path, 0, "{:.0f} {} need {:.1f} GiB of memory, but the limit here is {:.1f} GiB: {}",
          count, things, count * size / 0x1p30, most_host_memory() / 0x1p30, way_out);
}

}  // namespace halograph
