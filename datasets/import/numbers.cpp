#include "import/numbers.hpp"

#include <strings.h>

#include <charconv>

#include "import/table.hpp"

namespace halograph {
namespace {

template <class T>
std::optional<T> parse_all(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  T value{};
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (status != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

/// A number with the decimal mark `mark`, whose thousands may be set apart by the other mark, a
/// space or an apostrophe.
std::optional<double> written_number(std::string_view cell, char mark) {
  // No number is longer, and respelling takes time that grows with the square of the length.
  if (cell.size() > 400 || !has_digit(cell)) return std::nullopt;
  std::string text(cell);
  for (const std::string_view odd : {"\u2212", "\u00a0", "\u202f", "'", mark == '.' ? "," : "."}) {
    for (std::size_t at = 0; (at = text.find(odd, at)) < text.size();)
      text.replace(at, odd.size(), odd == "\u2212" ? "-" : " ");
  }
  if (text.find(' ') != std::string::npos) {
    const std::size_t first = text[0] == '-' || text[0] == '+' ? 1 : 0;
    const std::size_t end = std::min(text.find(mark), text.size());
    if (text[first] == '0' || text[first] == ' ' || text.find(' ', end) != std::string::npos)
      return std::nullopt;
    for (std::size_t at = first; at < end; ++at) {
      if ((text[at] == ' ') != ((end - at) % 4 == 0)) return std::nullopt;
    }
    std::erase(text, ' ');
  }
  std::replace(text.begin(), text.end(), mark, '.');
  return plain_number(text);
}

/// The mark that a cell proves its table to use, if only one of the two can read it.
DecimalMark mark_shown_by(std::string_view cell) {
  const bool point = written_number(cell, '.').has_value();
  if (point == written_number(cell, ',').has_value()) return DecimalMark::automatic;
  return point ? DecimalMark::point : DecimalMark::comma;
}

/// Such as 1.201.
bool point_may_group(std::string_view cell) {
  return cell.find('.') != std::string_view::npos && written_number(cell, '.') &&
         written_number(cell, ',');
}

}  // namespace

std::optional<double> plain_number(std::string_view cell) { return parse_all<double>(cell); }

std::optional<std::int64_t> whole_number(std::string_view cell) {
  if (const auto exact = parse_all<std::int64_t>(cell)) return exact;
  const auto value = plain_number(cell);
  if (!value || std::abs(*value) > 0x1p62 || *value != std::floor(*value)) return std::nullopt;
  return static_cast<std::int64_t>(*value);
}

bool looks_numeric(std::string_view cell) {
  return plain_number(cell) || written_number(cell, '.') || written_number(cell, ',');
}

bool has_digit(std::string_view cell) {
  return std::any_of(cell.begin(), cell.end(), [](char c) { return c >= '0' && c <= '9'; });
}

bool all_digits(std::string_view cell) {
  return std::all_of(cell.begin(), cell.end(), [](char c) { return c >= '0' && c <= '9'; });
}

bool means_missing(std::string_view cell) {
  static constexpr auto spellings = std::to_array<std::string_view>(
      {"na",      "n/a", "n.a.", "#n/a", "#na",    "<na>",   "nan", "-nan", "null", "none", "nil",
       "missing", "-",   "--",   "---",  "\u2013", "\u2014", ".",   "..",   "?",    "\\n"});
  return cell.empty() || std::ranges::any_of(spellings, [&](std::string_view word) {
           return word.size() == cell.size() &&
                  strncasecmp(word.data(), cell.data(), cell.size()) == 0;
         });
}

void blank_missing(std::span<double> values, const TableLayout& layout, bool floats) {
  const double none = std::nan("");
  for (const double missing : layout.missing_values) {
    const auto nearest = static_cast<float>(missing);
    // Fill values such as 9.96921e36 are written with any number of digits.
    if (std::abs(missing) >= 0x1p53) {
      for (double& value : values) value = static_cast<float>(value) == nearest ? none : value;
      continue;
    }
    // -999.9 may have passed through a float on its way here. 4294967296 is a count of its own.
    const double rounded = floats || std::abs(missing) < 0x1p24 ? nearest : missing;
    for (double& value : values) value = value == missing || value == rounded ? none : value;
  }
}

NumberReader::NumberReader(const Table& table, const Columns& columns)
    : table_(&table),
      mark_(table.input.layout.borrowed ? DecimalMark::automatic : table.input.layout.decimal) {
  for (const Row& row : table.preview) {
    for (const std::size_t column : columns) {
      if (mark_ != DecimalMark::automatic) return;
      const std::string_view cell = row[column];
      mark_ = mark_shown_by(cell);
      if (mark_ == DecimalMark::comma && table.separator == ',' &&
          table.input.layout.decimal != mark_ &&
          (cell.starts_with("+0") || cell.starts_with("-0") || cell.starts_with("00")) &&
          has_digit(cell.substr(2, 1)))
        table.fail(row.line,
                   "{} could be a number and a code for its quality, as NOAA writes them: split "
                   "the column, or give --decimal comma",
                   shown(cell));
    }
  }
  if (mark_ != DecimalMark::automatic) return;
  // The main table's mark holds here too, unless this one's separator speaks against it.
  const DecimalMark given = table.input.layout.decimal;
  const char main = table.input.draft.separator;
  if (main == 0 || main == table.separator ||
      (given == DecimalMark::comma) == (table.separator == ';'))
    mark_ = given;
  // Semicolons come from places where a point sets thousands apart. Elsewhere 987 above 1.201 does.
  const auto any = [&](std::size_t column, const auto& holds) {
    return std::ranges::any_of(table.preview, [&](const Row& row) { return holds(row[column]); });
  };
  const auto has_points = [&](std::size_t column) { return any(column, point_may_group); };
  // If the first rows have no point at all, it may come in any column.
  const bool later = std::ranges::none_of(columns, has_points);
  const auto mixes = [&](std::size_t column) {
    return (later || has_points(column)) && any(column, [](std::string_view cell) {
             return parse_all<int>(cell).value_or(0) >= 100;
           });
  };
  points_may_group_ = table.separator == ';' ||
                      (table.separator != ',' &&
                       (given == DecimalMark::comma || std::ranges::any_of(columns, mixes)));
}

std::optional<double> NumberReader::parse(std::string_view cell, std::int64_t line,
                                          std::string_view name) {
  const TableLayout& layout = table_->input.layout;
  if (std::ranges::count(layout.missing_words, cell) > 0) return std::nan("");
  if (const std::string_view bare = trimmed(cell, layout.ignored_marks);
      bare.size() < cell.size() && !means_missing(cell))
    return parse(bare, line, name);
  const bool grouped =
      mark_ == DecimalMark::automatic && points_may_group_ && point_may_group(cell);
  if (mark_ != DecimalMark::comma && !grouped) {
    if (const auto plain = plain_number(cell)) {
      if (mark_ == DecimalMark::automatic && cell.find('.') != std::string::npos)
        mark_ = DecimalMark::point;
      return plain;
    }
  }
  if (!has_digit(cell)) return means_missing(cell) ? std::nan("") : plain_number(cell);
  if (mark_ == DecimalMark::automatic) mark_ = mark_shown_by(cell);
  const bool open =
      grouped || (mark_ == DecimalMark::automatic && cell.find(',') != std::string::npos);
  const auto value =
      open ? std::nullopt : written_number(cell, mark_ == DecimalMark::comma ? ',' : '.');
  if (value || !looks_numeric(cell)) return value;
  if (open)
    table_->fail(
        line,
        "{} in column {} leaves the decimal mark open: give --decimal point or --decimal comma",
        shown(cell), shown(name));
  table_->fail(line,
               "{} in column {} does not fit the table's decimal {}: use one mark throughout, or "
               "give --decimal",
               shown(cell), shown(name), mark_ == DecimalMark::comma ? "comma" : "point");
}

bool NumberReader::agree(const NumberReader& other) {
  if (mark_ == DecimalMark::automatic) mark_ = other.mark_;
  return other.mark_ == mark_ || other.mark_ == DecimalMark::automatic;
}

}  // namespace halograph
