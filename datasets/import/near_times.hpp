#pragma once

#include <deque>

#include "import/quick_numbers.hpp"
#include "import/times.hpp"

namespace halograph {

/// Gives the cells of a column of times their codes. A log has too many distinct times to keep and
/// parse each as text. So past the first thousand, only the first of each half of a day is, and the
/// others become the column's `near` times.
class NearTimeCoder {
 public:
  /// With `to_minutes`, the cells of one minute share a code.
  [[gnu::always_inline]] std::int32_t add(TextColumn& column, std::string_view cell,
                                          std::int64_t line, bool to_minutes) {
    Split now;
    if (column.lines.size() < 1000 || cell.size() < 10 ||
        !(split_unix(cell, now) || split_clock(cell, now)))
      return column.add(cell, line);
    std::uint64_t differs = 0;
    for (std::size_t i = 0; i < key_.size(); ++i) differs |= key_[i] ^ now.key[i];
    const std::int64_t since = now.minute * minute_length + (to_minutes ? 0 : now.micros);
    if (differs != 0) {
      key_ = now.key;
      find_half(column, cell, line, now.minute * minute_length + now.micros);
    } else if (since == since_) {
      return code_;
    }
    since_ = since;
    return code_ = code_in_half(column, line);
  }

  [[nodiscard]] std::size_t halves() const { return halves_.size(); }

 private:
  /// All of a cell but its clock, which is never all zeros.
  using Key = std::array<std::uint64_t, 4>;
  struct Split {
    Key key{};
    std::uint32_t minute = 0;  ///< Of the half of the day.
    std::uint32_t micros = 0;  ///< Of the minute.
  };
  struct Half {
    std::int32_t text = 0;   ///< The code of its first cell.
    std::int64_t since = 0;  ///< How far into the half that is.
    Codes minutes{};         ///< Of the whole ones that were seen, and else 0.
  };

  static bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

  /// Takes a colon and a number below 60 off the text, if they are there.
  static bool take_sixtieths(std::string_view& text, std::uint32_t& number) {
    if (text.size() < 3 || text[0] != ':' || text[1] < '0' || text[1] > '5' || !is_digit(text[2]))
      return false;
    number = 10 * (text[1] - '0') + (text[2] - '0');
    text.remove_prefix(3);
    return true;
  }

  /// Takes the digits off the text, and a point before them, and returns them as millionths.
  static std::uint32_t take_fraction(std::string_view& text) {
    if (text.size() > 1 && text[0] == '.' && is_digit(text[1])) text.remove_prefix(1);
    std::uint32_t sum = 0;
    for (std::uint32_t unit = 100'000; !text.empty() && is_digit(text[0]); unit /= 10) {
      sum += unit * (text[0] - '0');
      text.remove_prefix(1);
    }
    return sum;
  }

  /// From 2001 to 2030, in seconds or thousandths of them. No date starts so.
  [[gnu::always_inline]] static bool split_unix(std::string_view cell, Split& split) {
    const std::optional<std::uint32_t> eight = eight_digits(word_at(&cell[2]));
    if (!eight || cell[0] != '1' || cell[1] < '0' || cell[1] > '8') return false;
    const std::uint32_t seconds = (10 + cell[1] - '0') * 100'000'000 + *eight;
    cell.remove_prefix(10);
    // Further digits make the unit smaller, unless a point sets them apart.
    const std::size_t unit_digits = cell.starts_with('.') ? 0 : cell.size();
    split = {{seconds / 43'200, unit_digits}, seconds / 60 % 720, seconds % 60 * 1'000'000};
    if (cell.empty()) return true;
    split.micros += take_fraction(cell);
    return cell.empty() && unit_digits % 3 == 0;
  }

  /// A date of up to 24 bytes, a clock, and up to 7 bytes such as `PM` or an offset.
  [[gnu::always_inline]] static bool split_clock(std::string_view cell, Split& split) {
    const std::size_t colon = cell.find(':');
    if (colon < 10 || colon > 25 || !is_digit(cell[colon - 1])) return false;
    const std::size_t date = colon - (is_digit(cell[colon - 2]) ? 2 : 1);
    const std::uint32_t hour =
        (date + 2 == colon ? 10 * (cell[date] - '0') : 0) + (cell[colon - 1] - '0');
    std::string_view rest(cell.begin() + colon, cell.end());
    std::uint32_t seconds = 0;
    if (hour > 23 || (cell[date - 1] != ' ' && cell[date - 1] != 'T') ||
        !take_sixtieths(rest, split.minute))
      return false;
    split.minute += hour % 12 * 60;
    if (take_sixtieths(rest, seconds))
      split.micros = seconds * 1'000'000 + (rest.starts_with('.') ? take_fraction(rest) : 0);
    // With AM and PM, 12 comes before 1, and 0 and 13 are no hours.
    const std::uint64_t hours = (hour > 0 ? 1 : 0) + (hour > 11 ? 1 : 0) + (hour > 12 ? 1 : 0);
    split.key = {word_at(cell.data()), word_at(&cell[date / 2 - 4]), word_at(&cell[date - 8]),
                 date << 2U | hours};
    if (rest.empty()) return true;
    if (rest.size() > 7 || std::string_view(" Z+-").find(rest[0]) == std::string_view::npos)
      return false;
    split.key[3] |= word_at(cell.end() - 8) >> (64 - 8 * rest.size()) << 8U;
    return true;
  }

  void find_half(TextColumn& column, std::string_view cell, std::int64_t line, std::int64_t since) {
    const std::size_t known = keys_.intern({reinterpret_cast<const char*>(&key_), sizeof key_});
    if (known == halves_.size()) halves_.push_back({column.add(cell, line), since});
    half_ = &halves_[known];
  }

  std::int32_t code_in_half(TextColumn& column, std::int64_t line) {
    if (since_ == half_->since) return half_->text;
    const std::int32_t fresh = ~static_cast<std::int32_t>(column.near.size());
    // Whole minutes come again, in a table of many nodes.
    if (since_ % minute_length == 0) {
      half_->minutes.resize(720);
      std::int32_t& known = half_->minutes[since_ / minute_length];
      if (known != 0) return known;
      known = fresh;
    }
    column.near.push_back({half_->text, static_cast<std::uint32_t>(line), since_ - half_->since});
    return fresh;
  }

  Interner keys_;
  std::deque<Half> halves_;
  // Of the last cell.
  Key key_{};
  Half* half_ = nullptr;
  std::int64_t since_ = 0;
  std::int32_t code_ = 0;
};

}  // namespace halograph
