#include "import/signal_columns.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "import/column_names.hpp"
#include "import/dates.hpp"
#include "import/ids.hpp"
#include "import/numbers.hpp"
#include "import/table_evidence.hpp"

namespace halograph {
namespace {

bool is_row_number(std::string_view name) {
  return name.empty() || is_one_of(name, {"unnamed:0", "index"});
}

class ColumnFinder {
 public:
  ColumnFinder(CsvTable& table, const TimeHints& hints, Notes& notes)
      : table_(table),
        hints_(hints),
        layout_(hints.layout),
        notes_(notes),
        header_(columns_.header) {}

  SignalColumns find() {
    read_header();
    columns_.node = given(layout_.node_column);
    columns_.sequence = given(layout_.sequence_column);
    if (!columns_.node && libcity()) columns_.node = require_column(table_, header_, "entity_id");
    const bool renamed = !columns_.named && !columns_.node;
    if (!renamed) find_ignored();
    if (layout_.time_column != no_time_column)
      columns_.time = layout_.time_column.empty() ? find_time() : given(layout_.time_column);
    if (columns_.time) find_time_of_day(*columns_.time);
    if (renamed) {
      name_columns();
      find_ignored();
    }
    choose_values();
    require_times_down();
    if (columns_.node && !columns_.time && layout_.time_column.empty()) require_only_readings();
    if (!columns_.node) require_wide();
    return columns_;
  }

 private:
  [[nodiscard]] const Row& sample() const { return table_.preview()[0]; }
  [[nodiscard]] bool libcity() const { return !columns_named(header_, {"dynaid"}).empty(); }
  [[nodiscard]] bool free(std::size_t column) const {
    return column != columns_.time && column != columns_.time_of_day && column != columns_.node &&
           column != columns_.sequence && !ignored_.contains(column);
  }
  [[nodiscard]] std::optional<std::size_t> given(const std::string& name) const {
    return name.empty() ? std::nullopt : std::optional(require_column(table_, header_, name));
  }

  /// A table for a trained model need not have what its training table left out, and its columns
  /// may lie elsewhere. So a number stays a position only for a column that has no name.
  void find_ignored() {
    for (const std::string& name : layout_.ignored_columns) {
      const std::vector<std::size_t> found = columns_given(header_, name);
      if (found.empty() && !hints_.clock) require_column(table_, header_, name);
      for (const std::size_t column : found) {
        const bool unnamed = header_[column].empty();
        if (hints_.clock && !unnamed && columns_meant(header_, name).empty()) continue;
        ignored_.insert(column);
        columns_.ignored.push_back(unnamed ? name : header_.cells[column]);
      }
    }
  }

  void read_header() {
    const std::vector<std::string> names = given_columns(layout_);
    table_.find_start(
        [&](const Row& row) {
          const auto is_there = [&](const std::string& name) {
            return !looks_numeric(name) && !columns_meant(row, name).empty();
          };
          return !has_date(row) &&
                 (!time_columns(row).empty() || std::any_of(names.begin(), names.end(), is_there));
        },
        notes_);
    const Rows& rows = table_.preview();
    columns_.named = starts_with_header(table_, layout_, notes_);
    if (columns_.named) {
      table_.next(header_);
      if (rows.empty()) table_.fail(header_.line, "there are no rows below the header");
      name_unnamed_time();
      return;
    }
    // A separator at the end of each row makes no column.
    const bool trailing = std::all_of(rows.begin(), rows.end(),
                                      [](const Row& row) { return row.cells.size() < row.width; });
    header_ = {
        .line = sample().line,
        .cells = numbered_ids(static_cast<std::int64_t>(sample().width) - (trailing ? 1 : 0), 1)};
  }

  /// R's header has no cell for the rows' names, and spaces split a time into two cells.
  void name_unnamed_time() {
    const Row& row = sample();
    if (row.width == header_.width + 1 && looks_like_date(row[0])) {
      const bool split = looks_like_time_of_day(row[1]);
      const std::vector<std::size_t> named = time_columns(header_);
      if (split || named.empty()) header_.cells.insert(header_.cells.begin() + (split ? 1 : 0), "");
    }
    if (row.cells.size() == header_.cells.size() + 1 && looks_like_date(row.cells.back()))
      header_.cells.emplace_back();
  }

  template <class Test>
  [[nodiscard]] std::vector<std::size_t> free_columns(const Test& holds) const {
    std::vector<std::size_t> found;
    for (std::size_t column = 0; column < header_.cells.size(); ++column) {
      if (free(column) && holds(column)) found.push_back(column);
    }
    return found;
  }

  [[nodiscard]] std::optional<std::size_t> find_time() const {
    // Dates outrank names: a table may have the columns year, month and time_hour.
    std::vector<std::size_t> found =
        free_columns([&](std::size_t column) { return looks_like_date(sample()[column]); });
    if (found.empty()) {
      found = time_columns(header_);
      std::erase_if(found, [&](std::size_t column) { return !free(column); });
    }
    if (found.empty()) {
      found = free_columns([&](std::size_t column) {
        return holds_numeric_times(table_.preview(), column) == Verdict::yes;
      });
    }
    if (found.empty()) {
      found = free_columns([&](std::size_t column) {
        return holds_numeric_times(table_.preview(), column) == Verdict::doubtful;
      });
      if (!found.empty()) refuse_doubtful_time(found[0]);
    }
    if (found.size() > 1) {
      table_.fail(header_.line, fmt::format("both {} and {} could be the time: give --time-column",
                                            shown(header_[found[0]]), shown(header_[found[1]])));
    }
    if (found.size() == 1) return accept_time(found[0]);
    // Row numbers are steps, and are no durations unless --time-format says what they count.
    const bool counts = !hints_.durations || layout_.time_format != TimeFormat::automatic;
    if (!columns_.node && free(0) && is_row_number(header_[0]) && layout_.start.empty() && counts)
      return accept_time(0);
    return std::nullopt;
  }

  /// A table for a trained model is read as its training table was, which passed this test.
  void refuse_doubtful_time(std::size_t column) const {
    if (hints_.clock) return;
    table_.fail(header_.line,
                fmt::format("column {} could be the time or readings: give it as --time-column, or "
                            "give --time-column none if the rows have no times",
                            shown(header_[column])));
  }

  /// Of a column that was not named by the user.
  [[nodiscard]] std::size_t accept_time(std::size_t column) const {
    const std::string_view name = header_[column];
    if (looks_like_date(sample()[column]) ||
        is_one_of(name, {"time", "timestamp", "date", "datetime", "step", "timestep"}))
      return column;
    // A node or a temperature may be called T, but would not start at 0 or 1.
    if (is_one_of(name, {"t", "ts", "ds"}) && (name != "t" || (column > 0 && !columns_.node))) {
      const auto starts = [&](const Row& row) {
        const std::int64_t value = whole_number(row[column]).value_or(-1);
        return value == 0 || value == 1 || value > 190'000;
      };
      if (looks_numeric(sample()[column]) && std::ranges::none_of(table_.preview(), starts))
        refuse_doubtful_time(column);
    }
    notes_.push_back(fmt::format("Took column {} for the time.",
                                 name.empty() ? std::to_string(column + 1) : shown(name)));
    return column;
  }

  /// A date and a time of day may have a column each, and either may be the one that was named.
  void find_time_of_day(std::size_t time) {
    const std::string_view cell = sample()[time];
    const bool clock = looks_like_time_of_day(cell);
    if (!clock && cell.find(':') != std::string_view::npos) return;
    if (!clock && !looks_like_date(cell) && !compact_date(whole_number(cell).value_or(0))) return;
    const auto others = free_columns([&](std::size_t column) {
      return (clock ? looks_like_date : looks_like_time_of_day)(sample()[column]);
    });
    if (others.size() != 1) return;
    columns_.time = clock ? others[0] : time;
    columns_.time_of_day = clock ? time : others[0];
  }

  /// Without a header, a wide table's nodes are numbered from 0.
  void name_columns() {
    int node = 0;
    for (std::size_t column = 0; column < header_.cells.size(); ++column)
      header_.cells[column] = free(column) ? std::to_string(node++) : "";
    notes_.emplace_back("The signals have no header, so the nodes are named 0, 1 and so on.");
  }

  void choose_values() {
    std::vector<std::size_t>& values = columns_.values;
    for (const std::string& name : layout_.value_columns)
      values.push_back(require_column(table_, header_, name));
    if (values.empty()) values = unnamed_values();
    for (const std::size_t column : ignored_) std::erase(values, column);
    // A matrix without ids follows the file's order of nodes.
    if (!columns_.node) std::sort(values.begin(), values.end());
    if (values.empty()) table_.fail(header_.line, "there is no column of readings");
    std::set<std::string_view> seen;
    for (const std::size_t column : values) {
      if (!seen.insert(header_[column]).second)
        table_.fail(header_.line, fmt::format("two columns are named {}", shown(header_[column])));
    }
  }

  std::vector<std::size_t> unnamed_values() {
    const bool atomic = libcity();
    std::vector<std::string> remarks;
    std::vector<std::size_t> values = free_columns([&](std::size_t column) {
      const std::string_view name = header_[column];
      if (atomic && is_one_of(name, {"dynaid", "type"})) return false;
      if (is_one_of(name, {"remark", "remarks", "comment", "comments", "note", "notes"})) {
        remarks.emplace_back(name);
      } else if (column == 0 && is_row_number(name)) {
        notes_.emplace_back("The first column was taken for row numbers.");
      } else if (!name.empty()) {
        return true;
      } else if (!sample()[column].empty()) {
        table_.fail(header_.line, fmt::format("column {} has values but no name", column + 1));
      }
      return false;
    });
    if (!remarks.empty())
      notes_.push_back(fmt::format("Left out the text column(s) {}.", shown(remarks)));
    return values;
  }

  /// Any other column of numbers could be a time that goes by an unusual name.
  void require_only_readings() const {
    const std::vector<std::size_t>& values = columns_.values;
    const auto numeric = free_columns([&](std::size_t column) {
      return has_digit(sample()[column]) && (column > 0 || !is_row_number(header_[0]));
    });
    const auto is_value = [&](std::size_t column) {
      return std::count(values.begin(), values.end(), column) > 0;
    };
    if (layout_.value_columns.empty() ? numeric.size() <= 1
                                      : std::all_of(numeric.begin(), numeric.end(), is_value))
      return;
    table_.fail(header_.line,
                "no column is known for the time: give --time-column. If each node's rows are "
                "simply its steps in order, name all other columns in --value-columns");
  }

  void require_times_down() const {
    std::vector<std::string> names;
    for (const std::size_t column : columns_.values) names.emplace_back(header_[column]);
    const bool timed = columns_.time && (!is_row_number(header_[*columns_.time]) ||
                                         looks_like_date(sample()[*columns_.time]));
    const bool dates =
        !(timed && columns_.node) && std::ranges::count_if(names, looks_like_date) > 1;
    // Sensors have ids such as 2011, too.
    const bool periods = columns_.named && !timed && !hints_.clock &&
                         layout_.time_column != no_time_column && are_periods(names);
    if (!hints_.clock && layout_.time_column.empty() && are_months(names)) {
      table_.fail(header_.line,
                  "the months run along this row, but times must run down a column: give each "
                  "month a row. If they are meant as series, give --time-column, with none if the "
                  "rows have no times");
    }
    if (!dates && !periods) return;
    table_.fail(
        header_.line,
        fmt::format(
            "the times run along this row, but must run down a column: transpose the table{}",
            dates ? ""
                  : ". If these are no times, and each row is a step, give --time-column none"));
  }

  void require_wide() const {
    const std::vector<std::size_t>& values = columns_.values;
    for (const std::size_t column : id_columns(header_)) {
      if (!free(column) || !layout_.value_columns.empty() ||
          !std::count(values.begin(), values.end(), column))
        continue;
      const Rows& rows = table_.preview();
      const bool ids = !looks_numeric(sample()[column]) ||
                       std::all_of(rows.begin(), rows.end(), [&](const Row& row) {
                         return whole_number(row[column]).has_value();
                       });
      if (!ids || means_missing(sample()[column])) continue;
      table_.fail(header_.line, fmt::format("column {} seems to hold node ids: give it as "
                                            "--node-column, or else in --ignore-columns",
                                            shown(header_[column])));
    }
  }

  CsvTable& table_;
  const TimeHints& hints_;
  const TableLayout& layout_;
  Notes& notes_;
  SignalColumns columns_;
  Row& header_;
  std::set<std::size_t> ignored_;
};

}  // namespace

SignalColumns read_signal_header(CsvTable& table, const TimeHints& hints, Notes& notes) {
  return ColumnFinder(table, hints, notes).find();
}

}  // namespace halograph
