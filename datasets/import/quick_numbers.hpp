#pragma once

#include <bit>

#include "import/numbers.hpp"

/// Numbers from text, eight bytes at a time.
namespace halograph {

static_assert(std::endian::native == std::endian::little);
inline constexpr std::uint64_t each_byte = 0x0101010101010101;

inline std::uint64_t word_at(const char* bytes) {
  std::uint64_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

/// Nothing unless all bytes are digits. Only a digit has a 3 in its high half, also with 6 added.
inline std::optional<std::uint32_t> eight_digits(std::uint64_t word) {
  if (((word & 0xf0 * each_byte) | ((word + 6 * each_byte) & 0xf0 * each_byte) >> 4U) !=
      0x33 * each_byte)
    return std::nullopt;
  word -= '0' * each_byte;
  word = (word * 10 + (word >> 8U)) & 0x00ff00ff00ff00ff;
  word = (word * 100 + (word >> 16U)) & 0x0000ffff0000ffff;
  return static_cast<std::uint32_t>(word * 10'000 + (word >> 32U));
}

/// As `NumberReader::parse_plain`, for the cells of one block of text after another. A general
/// parser spends most of its time on branches that follow each cell's length.
class QuickNumbers {
 public:
  /// If the last block had many long cells that were new, those of the next few are not looked up.
  void start(std::string_view text) {
    rest_ = 5 * missed_ > asked_ ? 15 : std::max(rest_ - 1, 0);
    missed_ = asked_ = 0;
    text_ = text;
    if (text.size() >= block_bytes) recent_.resize(8192);
  }

  /// The cell must not be empty.
  bool parse(std::string_view cell, double& value, const NumberReader& numbers) {
    if (!has_room(cell)) return numbers.parse_plain(cell, value);
    if (cell.size() <= 8)
      return parse_short(cell, numbers.mark(), value) || numbers.parse_plain(cell, value);
    if (cell.size() >= sizeof(Key) || rest_ > 0 || recent_.empty())
      return numbers.parse_plain(cell, value);
    // Sensors often repeat their readings.
    static constexpr std::array<std::uint64_t, 6> ones{~0UL, ~0UL, ~0UL};
    const char* mask = reinterpret_cast<const char*>(&ones) + sizeof(Key) - cell.size();
    const Key key{word_at(cell.data()), word_at(cell.data() + 8) & word_at(mask + 8),
                  (word_at(cell.data() + 16) & word_at(mask + 16)) | cell.size() << 56U};
    auto& [known, number] = recent_[(key[0] + 3 * key[1] + key[2]) * 0x9e3779b97f4a7c15 >> 51U];
    ++asked_;
    if (((known[0] ^ key[0]) | (known[1] ^ key[1]) | (known[2] ^ key[2])) != 0) {
      ++missed_;
      if (!numbers.parse_plain(cell, value)) return false;
      known = key;
      number = value;
    }
    value = number;
    return true;
  }

  /// The number below 100 million that the cell is the plain spelling of, if it can tell quickly.
  [[nodiscard]] std::optional<std::uint32_t> counted(std::string_view cell) const {
    if (cell.empty() || cell.size() > 8 || cell[0] == '0' || !has_room(cell)) return std::nullopt;
    return eight_digits(behind_zeros(cell));
  }

 private:
  using Key = std::array<std::uint64_t, 3>;  ///< A cell's bytes, then zeros, then its size.

  /// Whole words are loaded, so that much of the text must follow.
  [[nodiscard]] bool has_room(std::string_view cell) const {
    const std::size_t at =
        std::bit_cast<std::uintptr_t>(cell.data()) - std::bit_cast<std::uintptr_t>(text_.data());
    return at < text_.size() && text_.size() - at >= sizeof(Key);
  }

  /// From one to eight bytes, filled up to eight.
  static std::uint64_t behind_zeros(std::string_view cell) {
    return (word_at(cell.data()) ^ '0' * each_byte) << (64 - 8 * cell.size()) ^ '0' * each_byte;
  }

  /// Digits, with or without a minus and a mark. Both they and the power of ten are exact as
  /// doubles, so their quotient is rounded correctly.
  static bool parse_short(std::string_view cell, char mark, double& value) {
    static constexpr std::array<double, 8> divisors{1e7, 1e6, 1e5, 1e4, 1e3, 100, 10, 1};
    static constexpr std::array<double, 2> signs{1, -1};
    const std::size_t minus = cell[0] == '-' ? 1 : 0;
    cell.remove_prefix(minus);
    if (cell.empty()) return false;
    std::uint64_t word = behind_zeros(cell);
    const std::uint64_t others = word ^ mark * each_byte;
    const std::uint64_t marks = (others - each_byte) & ~others & 0x80 * each_byte;
    // The digits before the mark move up into its place.
    const std::uint64_t up_to_mark = (marks ^ (marks - 1)) & (marks == 0 || mark == 0 ? 0 : ~0UL);
    word = (word & ~up_to_mark) | ((word << 8U | '0') & up_to_mark);
    const std::optional<std::uint32_t> digits = eight_digits(word);
    if (!digits || (cell.size() == 1 && marks != 0)) return false;
    value = signs[minus] * *digits / divisors[std::countr_zero(marks | 1UL << 63U) / 8];
    return true;
  }

  std::vector<std::pair<Key, double>> recent_;
  std::string_view text_;
  std::int64_t asked_ = 0;
  std::int64_t missed_ = 0;
  int rest_ = 0;
};

}  // namespace halograph
