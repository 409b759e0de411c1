#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <tuple>

#include "import/dates.hpp"
#include "import/numbers.hpp"
#include "import/signal_columns.hpp"
#include "import/signals.hpp"

namespace halograph {
namespace {

/// Such as "12 km/h", "$5" or "(3)": a reading that is badly written, and no remark.
bool starts_like_number(std::string_view cell) {
  const std::size_t digit = cell.find_first_of("0123456789");
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  return digit <= 4 &&
         std::none_of(cell.begin(), cell.begin() + static_cast<std::int64_t>(digit), is_letter) &&
         !looks_like_date(cell) && !looks_like_time_of_day(cell);
}

class TableReader {
 public:
  TableReader(Input input, const TimeHints& hints, Notes& notes)
      : table_(std::move(input)),
        hints_(hints),
        layout_(hints.layout),
        notes_(notes),
        columns_(read_signal_header(table_, hints, notes)),
        numbers_(table_, columns_.values, layout_.decimal),
        times_(table_.path(), columns_.time ? columns_.header[*columns_.time] : ""),
        seen_(columns_.values.size()),
        cells_(seen_.size()) {
    rows_.path = table_.path();
    rows_.layout = layout_;
    rows_.layout.ignored_columns = columns_.ignored;
    rows_.is_long = columns_.node.has_value();
    rows_.named = columns_.named || rows_.is_long;
    if (columns_.named) rows_.layout.header = Header::present;
    const std::vector<std::size_t>& values = columns_.values;
    const auto is_key = [&](std::size_t column) {
      return column == columns_.time || column == columns_.node || column == columns_.sequence;
    };
    plain_ = std::is_sorted(values.begin(), values.end()) &&
             values[0] + values.size() == columns_.header.cells.size() &&
             std::none_of(values.begin(), values.end(), is_key) && columns_.time_of_day < values[0];
  }

  SignalRows read() {
    reserve_values();
    std::int32_t count = 0;
    for (Row row; read_plain_row(row) || read_row(row); ++count) {
      blank_missing(cells_, layout_);
      rows_.values.append(cells_);
      add_record(row, count);
    }
    std::vector<std::string> names = rows_.columns = drop_text_columns();
    if (rows_.is_long) {
      if (!columns_.named) {
        for (std::string& name : names)
          name = names.size() == 1 ? "value" : fmt::format("column{}", name);
      }
      rows_.features = std::move(names);
      rows_.node_ids = nodes_.texts();
    } else {
      rows_.node_ids = std::move(names);
    }
    rows_.sequences = sequences_.texts();
    if (columns_.time) rows_.times = times_.resolve(hints_);
    require_equal_lengths();
    return std::move(rows_);
  }

 private:
  /// Whether a column holds numbers or text shows only in its first cell that is not missing.
  struct Seen {
    bool number = false;
    std::int64_t text_line = 0;
    std::string text;
  };

  [[nodiscard]] std::string_view name_of(std::size_t value) const {
    return columns_.header[columns_.values[value]];
  }

  [[nodiscard]] std::string_view require_cell(const Row& row, std::size_t column,
                                              const char* what) const {
    if (row[column].empty())
      table_.fail(row.line, fmt::format("the row has no {}: fill it in, or remove the row", what));
    return row[column];
  }

  [[noreturn]] void refuse_text(std::int64_t line, std::string_view cell, std::size_t value) const {
    refuse_cell(table_, line, cell, name_of(value),
                "is not a number. Correct it, give it as --missing-value, or leave the column out "
                "with --ignore-columns");
  }

  /// Growing would copy the readings several times over. Room that stays unused costs no memory.
  void reserve_values() {
    std::error_code no_size;
    const std::uintmax_t file_bytes = std::filesystem::file_size(table_.path(), no_size);
    if (no_size) return;
    std::size_t bytes = 0;
    for (const Row& row : table_.preview()) {
      for (const std::string& cell : row.cells) bytes += cell.size() + 1;
    }
    const std::size_t rows = file_bytes * table_.preview().size() / bytes;
    rows_.values.reserve(std::min(rows * seen_.size() / 2 * 3, file_bytes / 2));
  }

  void saw_number(std::size_t value) {
    Seen& seen = seen_[value];
    if (seen.text_line > 0) refuse_text(seen.text_line, seen.text, value);
    seen.number = true;
  }

  double read_value(const Row& row, std::size_t value) {
    const std::string_view cell = row[columns_.values[value]];
    const std::vector<std::string>& words = layout_.missing_words;
    if (std::find(words.begin(), words.end(), cell) != words.end()) return std::nan("");
    Seen& seen = seen_[value];
    const auto number = numbers_.parse(row, columns_.values[value], name_of(value));
    if (!number) {
      if (seen.text_line > 0) return std::nan("");
      if (seen.number || !layout_.value_columns.empty() || starts_like_number(cell))
        refuse_text(row.line, cell, value);
      seen = {.text_line = row.line, .text = std::string(cell)};
      return std::nan("");
    }
    if (std::isnan(*number)) return std::nan("");
    saw_number(value);
    if (std::abs(*number) <= std::numeric_limits<float>::max()) return *number;
    if (std::count(layout_.missing_values.begin(), layout_.missing_values.end(), *number) > 0)
      return std::nan("");
    refuse_cell(table_, row.line, cell, name_of(value),
                "is infinite or too large. Correct it, or give it as --missing-value");
  }

  std::int32_t read_time(const Row& row, std::int32_t sequence, std::int32_t node) {
    if (columns_.time && columns_.time_of_day) {
      return times_.add(fmt::format("{} {}", require_cell(row, *columns_.time, "date"),
                                    require_cell(row, *columns_.time_of_day, "time of day")),
                        row.line);
    }
    if (columns_.time) return times_.add(row[*columns_.time], row.line);
    std::int32_t& length = lengths_[{sequence, node}];
    // With no time to show the gap, a row of empty cells is a step at which nothing was read.
    // In a table of one column, that is an empty line between readings.
    const std::int64_t blanks = columns_.header.cells.size() == 1 && length > 0
                                    ? row.line - last_line_ - 1
                                    : row.blanks_above;
    last_line_ = row.line;
    if (length == 0 && blanks > 0 && !columns_.named && !layout_.start.empty()) {
      table_.fail(row.line,
                  "the empty row(s) above could be steps, so the time of this one is open: remove "
                  "them, or write NA in their cells");
    }
    if ((length > 0 || columns_.named) && !columns_.node && !columns_.sequence)
      length += static_cast<std::int32_t>(blanks);
    return length++;
  }

  /// Most tables end in their readings, which are then parsed straight from the line.
  bool read_plain_row(Row& row) {
    const auto take = [this](std::string_view text) { return numbers_.parse_plain(text, cells_); };
    if (!plain_ || !table_.next_if(row, columns_.values[0], take)) return false;
    for (std::size_t value = 0; value < cells_.size(); ++value) {
      if (!std::isnan(cells_[value])) saw_number(value);
    }
    return true;
  }

  bool read_row(Row& row) {
    if (!table_.next(row)) return false;
    const std::size_t width = columns_.header.cells.size();
    table_.require_within(row, width);
    if (row.width < width) table_.fail_width(row, width);
    // A row that is no reading at all, such as one of units or totals, shows it first in its keys.
    if (columns_.time) std::ignore = require_cell(row, *columns_.time, "time");
    for (std::size_t value = 0; value < seen_.size(); ++value)
      cells_[value] = read_value(row, value);
    return true;
  }

  void add_record(const Row& row, std::int32_t index) {
    const std::int32_t sequence = sequences_.intern(
        columns_.sequence ? require_cell(row, *columns_.sequence, "sequence") : "");
    if (sequence == std::ssize(rows_.records)) rows_.records.emplace_back();
    const std::int32_t node =
        columns_.node ? nodes_.intern(require_cell(row, *columns_.node, "node id")) : 0;
    rows_.records[sequence].push_back(
        {node, read_time(row, sequence, node), index, static_cast<std::int32_t>(row.line)});
  }

  /// Returns the names of the others.
  std::vector<std::string> drop_text_columns() {
    std::vector<std::size_t> columns;
    std::vector<std::string> kept;
    std::vector<std::string> dropped;
    for (std::size_t value = 0; value < seen_.size(); ++value) {
      (seen_[value].text_line > 0 ? dropped : kept).emplace_back(name_of(value));
      if (seen_[value].text_line == 0) columns.push_back(value);
    }
    if (kept.empty()) refuse_text(seen_[0].text_line, seen_[0].text, 0);
    if (dropped.empty()) return kept;
    notes_.push_back(fmt::format("Left out the text column(s) {}.", shown(dropped)));
    rows_.values.keep_columns(seen_.size(), columns);
    return kept;
  }

  void require_equal_lengths() const {
    const decltype(lengths_)::value_type* before = nullptr;
    for (const auto& series : lengths_) {
      if (before != nullptr && before->first.first == series.first.first &&
          before->second != series.second) {
        table_.fail(0, fmt::format("node {} has {} rows and node {} has {}, so they cannot be "
                                   "aligned without times: add a time column",
                                   shown(nodes_.texts()[before->first.second]), before->second,
                                   shown(nodes_.texts()[series.first.second]), series.second));
      }
      before = &series;
    }
  }

  CsvTable table_;
  const TimeHints& hints_;
  const TableLayout& layout_;
  Notes& notes_;
  SignalColumns columns_;
  NumberReader numbers_;
  TimeColumn times_;
  std::vector<Seen> seen_;
  std::vector<double> cells_;  ///< One row's readings.
  bool plain_ = false;         ///< Whether they are its last cells, in order.
  Interner sequences_;
  Interner nodes_;
  /// Without times: the steps so far of each sequence and node.
  std::map<std::pair<std::int32_t, std::int32_t>, std::int32_t> lengths_;
  std::int64_t last_line_ = 0;
  SignalRows rows_;
};

}  // namespace

SignalRows read_signal_table(Input input, const TimeHints& hints, Notes& notes) {
  return TableReader(std::move(input), hints, notes).read();
}

}  // namespace halograph
