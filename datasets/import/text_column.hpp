#pragma once

#include <functional>

#include "import/ids.hpp"

namespace halograph {

/// What the codes of one column are in another.
struct CodeMap {
  Codes texts;
  Codes near;

  std::int32_t& operator[](std::int32_t code) { return code < 0 ? near[~code] : texts[code]; }
};

/// A column of text, or several joined: its distinct texts, and which of them each row has.
struct TextColumn : Interner {
  /// A time that is written like one of the texts, except for its minutes and seconds.
  struct NearTime {
    std::int32_t text = 0;
    std::uint32_t line = 0;
    std::int64_t later = 0;  ///< In microseconds.
  };

  Texts names{};                      ///< None if the table has no such column.
  std::vector<std::int64_t> lines{};  ///< Where each text first appears. 0 in a file without lines.
  Codes codes{};
  std::vector<NearTime> near{};  ///< Until `read_row_times`, `near[i]` has the code `~i`.
  std::int32_t last = 0;  ///< Sorted rows repeat a text, or go through all in the same order again.

  explicit operator bool() const { return !names.empty(); }
  /// Whether it is `~n` for the number n, as the ends of edges may be.
  [[nodiscard]] bool is_number(std::int32_t code) const { return code < 0 && near.empty(); }
  /// 0 if there is no such column.
  std::int32_t operator[](std::size_t row) const { return codes.empty() ? 0 : codes[row]; }
  [[nodiscard]] const std::string& text(std::size_t row) const { return texts()[codes[row]]; }
  /// Returns the text's code.
  std::int32_t add(std::string_view text, std::int64_t line) {
    if (text.size() > short_text && last < std::ssize(lines) && texts()[last] == text) return last;
    const std::int32_t code = text.size() > short_text ? -1 : find(text);
    return code >= 0 ? code : add_other(text, line);
  }
  std::int32_t add_other(std::string_view text, std::int64_t line);
  /// Adds the texts and near times of `other` that `map` does not have yet. Their lines lie `shift`
  /// further on here, and `spelt(text, line)` gives each text, if it is set.
  void add_all(const TextColumn& other, CodeMap& map, std::int64_t shift,
               const std::function<std::string(std::string_view, std::int64_t)>& spelt = {});
  /// The column of only these rows, which stand on those lines.
  [[nodiscard]] TextColumn only(const std::vector<std::uint32_t>& rows,
                                const std::function<std::int64_t(std::int64_t)>& line_of) const;
};

}  // namespace halograph
