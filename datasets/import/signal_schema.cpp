#include <set>

#include "import/signals.hpp"

// Finds the schema of a table of signals from the layout and the table's preview.
namespace halograph {
namespace {

constexpr std::string_view digits = "0123456789";

bool has_date(const Row& row) { return row.count(looks_like_date) > 0; }
bool all_whole(const Row& row) { return std::ranges::all_of(row.cells, all_digits); }

Texts given_columns(const TableLayout& layout) {
  Texts names = layout.value_columns;
  names.insert(names.end(), {layout.time_column, layout.node_column, layout.sequence_column});
  std::erase_if(names, [](const std::string& name) {
    return name.find_first_not_of("0123456789,") == std::string::npos || name == no_time_column;
  });
  return names;
}

/// Whether these names are years, dates such as 202401, or a spreadsheet's days since 2000, that
/// run one way.
bool are_periods(const Texts& names) {
  std::vector<std::int64_t> periods;
  for (const std::string& name : names) {
    const std::int64_t number = whole_number(time_in(name)).value_or(0);
    if ((number >= 1700 && number <= 2100) || (number >= 36'526 && number <= 51'136) ||
        compact_date(time_in(name)))
      periods.push_back(number);
  }
  return 2 * std::ssize(periods) > std::ranges::count_if(names, has_digit) + 1 &&
         periods.front() != periods.back() && run_one_way(periods);
}

/// Whether four of these names in a row are months, one after another.
bool are_months(const Texts& names) {
  std::int64_t before = 0;
  int run = 0;
  return std::ranges::any_of(names, [&](const std::string& name) {
    const auto month = parse_time(name, "%b");
    const std::int64_t day = month ? month->time / microseconds_a_day : -100;
    run = std::abs(day - std::exchange(before, day) - 30) <= 2 ? run + 1 : 0;
    return run == 3;
  });
}

/// A first row of distinct whole numbers is ids if it is unlike the readings below it.
bool unlike_readings(const std::deque<Row>& rows) {
  if (std::ranges::all_of(rows, all_whole)) return false;
  double largest = 0;
  for (auto row = rows.begin() + 1; row != rows.end(); ++row) {
    for (std::string cell : row->cells) {
      std::ranges::replace(cell, ',', '.');
      largest = std::max(largest, std::abs(plain_number(cell).value_or(0)));
    }
  }
  return are_numbered(rows[0].cells) || std::ranges::all_of(rows[0].cells, [&](auto& cell) {
           return plain_number(cell).value_or(0) > 4 * largest;
         });
}

/// Sensor ids are often numbers, so a first row of numbers can be either.
bool starts_with_header(const Table& table, const TableLayout& layout) {
  if (const Header given = table.input.layout.header; given != Header::automatic)
    return given == Header::present;
  if (layout.times_across || !given_columns(layout).empty()) return true;
  const std::deque<Row>& rows = table.preview;
  const Row& first = rows[0];
  if (has_date(first)) {
    return first.count(looks_like_date) > 1 && rows.size() > 1 && !has_date(rows[1]);
  }
  if (rows.size() > 1 && has_date(rows[1])) return true;
  if (!layout.node_column.empty()) return first.count(looks_numeric) == 0;
  Texts words;
  for (std::size_t column = 0; column < first.cells.size(); ++column) {
    const std::string& cell = first.cells[column];
    if (!looks_numeric(cell) && !means_missing(cell) &&
        std::ranges::count(layout.missing_words, cell) == 0 &&
        whole_number(layout.sequence_column) != column + 1 &&
        (layout.time_pattern.empty() || !parse_time(cell, layout.time_pattern)))
      words.push_back(cell);
  }
  // One cell such as `about 5` or `#REF!`, beside and above nothing but numbers, may be a bad
  // reading.
  const bool spoilt =
      words.size() == 1 && first.cells.size() > 1 && rows.size() > 1 && !is_row_number(words[0]) &&
      (has_digit(look_of(words[0])) || words[0].ends_with('!') || words[0].ends_with('?')) &&
      std::ranges::all_of(rows[1].cells, looks_numeric);
  if (!words.empty() && !spoilt) return true;
  if (!spoilt && (!all_whole(first) || !layout.node_ids.empty() ||
                  OrderedIds(first.cells).ids.size() < first.cells.size() ||
                  holds_numeric_times(rows, 0) != Verdict::no))
    return false;
  if (spoilt || (!unlike_readings(rows) && !are_periods(first.cells)))
    table.fail(first.line,
               "this row could be node ids or readings: give --header yes or --header no");
  table.input.draft.note(
      "Took the numbers on line {} for node ids. If they are readings, give --header no.",
      first.line);
  return true;
}

struct SignalSchemaFinder {
  Schema& schema;
  const TimeHints& hints;
  TableLayout& settled;
  const TableLayout& layout = hints.layout;
  const Row& header = schema.header;

  void find() {
    const bool libcity = schema.assign(Role::unused, schema.named({"dynaid"}));
    if (libcity) schema.assign(Role::unused, schema.named({"type"}));
    schema.assign(
        Role::node,
        schema.require(libcity && layout.node_column.empty() ? "entity_id" : layout.node_column));
    schema.assign(Role::sequence, schema.require(layout.sequence_column));
    const bool numbered = !schema.has_header && !schema.has(Role::node);
    if (!numbered) leave_out_ignored();
    const Columns dates = schema.named([&](std::string_view name) {
      return looks_like_date(name) ||
             ((layout.times_across || !looks_numeric(name)) && !layout.time_pattern.empty() &&
              parse_time(name, layout.time_pattern));
    });
    settled.times_across = layout.times_across || (layout.time_column.empty() && dates.size() > 1 &&
                                                   schema.holding(looks_like_date).empty());
    if (settled.times_across) return find_across(dates);
    find_time();
    if (numbered) {
      // A wide table's nodes count from 0, as an array's do.
      const Columns nodes = schema.open();
      std::ranges::fill(schema.header.cells, "");
      for (std::size_t i = 0; i < nodes.size(); ++i)
        schema.header.cells[nodes[i]] = std::to_string(i);
      leave_out_ignored();
    }
    choose_values(schema.open());
    if (!hints.expected) require_times_down();
    if (!hints.expected && !schema.has(Role::time) && !layout.time_pattern.empty() &&
        (layout.time_column + layout.start).empty())
      schema.fail("no column is known for the --time-format: give --time-column");
    if (schema.has(Role::node) && !schema.has(Role::time) && layout.time_column.empty())
      require_only_readings();
    if (!schema.has(Role::node) && layout.value_columns.empty()) require_wide();
  }

  /// The layout then finds these columns in a fresh table.
  void settle(std::string& name, Role role) const {
    const Columns columns = schema[role];
    if (name.empty() && schema.has_header && !columns.empty() && !header[columns[0]].empty())
      name = fmt::to_string(fmt::join(schema.names(columns), ","));
  }

  /// A table for a trained model need not have what its training table left out, and its columns
  /// may lie elsewhere. So a number stays a position only for a column that has no name.
  void leave_out_ignored() {
    settled.ignored_columns.clear();
    for (const std::string& name : layout.ignored_columns) {
      // Several columns may have that name, such as a flag after each reading.
      Columns found = cells_meant(header, trimmed(name));
      if (found.empty()) found = hints.expected ? schema.find(name) : schema.require(name);
      for (const std::size_t column : found) {
        const bool unnamed = header[column].empty();
        if (hints.expected && !unnamed && looks_numeric(name) && header[column] != name) continue;
        schema.assign(Role::unused, {column});
        settled.ignored_columns.push_back(unnamed ? name : header.cells[column]);
      }
    }
  }

  void find_time() {
    schema.find_time(hints);
    const std::deque<Row>& rows = schema.table.preview;
    const Columns time = schema[Role::time];
    const Columns hours =
        schema.named({"hour", "hr", "he", "hourending", "period", "settlementperiod"});
    const auto later_that_day = [&](const Row& row) {
      return row[time[0]] == rows[0][time[0]] && row[hours[0]] != rows[0][hours[0]];
    };
    // Without its hour, a date would have several readings.
    if (time.size() == 1 && hours.size() == 1 && (layout.time_column + layout.step).empty() &&
        layout.combine == Combine::automatic && looks_like_date(rows[0][time[0]]) &&
        rows[0][time[0]].find(':') == std::string_view::npos &&
        std::ranges::any_of(rows, later_that_day)) {
      schema.assign(Role::time, {time[0], hours[0]});
    }
    settle(settled.time_column, Role::time);
    const Columns open = schema.open();
    if (open.empty() || open[0] != 0 || !is_row_number(header[0])) return;
    // Row numbers are steps, and are no durations unless --time-format says what they count.
    const bool counts = !hints.durations() || layout.time_format != TimeFormat::automatic;
    const bool steps = time.empty() && layout.time_column != no_time_column &&
                       !schema.has(Role::node) && layout.start.empty() && counts;
    schema.assign(steps ? Role::time : Role::unused, {0});
  }

  void choose_values(Columns values) {
    const Columns open = schema.open();
    std::erase_if(values, [&](std::size_t column) {
      if (layout.value_columns.empty() && header[column].empty() && !schema.sample(column).empty())
        schema.fail("column {0} has values but no name: give --ignore-columns {0}", column + 1);
      return !layout.value_columns.empty() || header[column].empty() ||
             is_one_of(header[column], remark_names);
    });
    for (const std::string& name : layout.value_columns) {
      for (const std::size_t column : schema.require(name)) {
        if (std::ranges::binary_search(open, column)) values.push_back(column);
      }
    }
    // A matrix without ids follows the file's order of nodes.
    if (!schema.has(Role::node)) std::ranges::sort(values);
    if (!schema.assign(Role::value, values)) schema.fail("there is no column of readings");
    std::set<std::string_view> seen;
    for (const std::size_t column : values) {
      if (!seen.insert(header[column]).second)
        schema.fail("two columns are named {}", shown(header[column]));
    }
  }

  /// The times are the dates in the header, or else its months, or the names that differ from the
  /// middle one in their digits alone. A time column holds the rest of each time, such as its year.
  void find_across(const Columns& dates) {
    if (layout.time_column != no_time_column)
      schema.assign(Role::time, schema.require(layout.time_column));
    const auto letters = [](std::string_view name) {
      return fmt::to_string(fmt::join(parts_of(name, digits), ""));
    };
    const Columns counted = schema.named(has_digit);
    const auto is_month = [](std::string_view name) { return parse_time(name, "%b").has_value(); };
    const auto like_middle = [&](std::string_view name) {
      return has_digit(name) && letters(name) == letters(header[counted[counted.size() / 2]]);
    };
    choose_values(first_found({dates, schema.named(is_month), schema.named(like_middle)}));
    // Such as `2020 (p)` among years, or `Jan-23` beside `Mar-23`.
    for (const std::size_t column :
         layout.value_columns.empty() ? schema.named(has_digit) : Columns()) {
      if (looks_numeric(schema.sample(column)) &&
          time_in(header[column]).size() == time_in(header[schema.values[0]]).size())
        schema.fail(
            "column {} could be one of the times too: give their form, as in --time-format %b-%y, "
            "or name them in --value-columns, or it in --ignore-columns",
            shown(header[column]));
    }
    if (schema.has(Role::node)) return;
    Columns others = first_found({schema.named(std::not_fn(is_row_number)),
                                  schema.holding(std::not_fn(&std::string_view::empty))});
    // Beside a time column, numbers are ids only by their name. Others may be totals.
    std::erase_if(others, [&](std::size_t column) {
      const auto numeric = [&](const Row& row) { return looks_numeric(row[column]); };
      return schema.has(Role::time) && id_rank(header[column]) == 0 &&
             std::ranges::any_of(schema.table.preview, numeric);
    });
    // The first is enough if it tells the rows apart.
    std::set<std::string_view> ids = {""};
    const auto is_new = [&](const Row& row) { return ids.insert(row[others[0]]).second; };
    if (!others.empty() && std::ranges::all_of(schema.table.preview, is_new)) others.resize(1);
    schema.assign(Role::node,
                  schema.only(others, "the node", "--node-column, with commas between its parts"));
    settle(settled.node_column, Role::node);
  }

  void require_times_down() const {
    const Columns time = schema[Role::time];
    const Texts names = schema.names(schema.values);
    if (layout.time_column.empty() && are_months(names)) {
      schema.fail(
          "the months run along this row: give --times-across, and the years' --time-column. If "
          "they are meant as series, give only --time-column, with none if the rows have no times");
    }
    const bool timed = !time.empty() &&
                       (!is_row_number(header[time[0]]) || looks_like_date(schema.sample(time[0])));
    // Sensors have ids such as 2011, too.
    if (!schema.has_header || timed || layout.time_column == no_time_column || !are_periods(names))
      return;
    schema.fail(
        "the times run along this row: give --times-across. If these are no times, and each row "
        "is a step, give --time-column none");
  }

  /// Any other column of numbers could be a time that goes by an unusual name.
  void require_only_readings() const {
    const auto numeric = [&](std::size_t column) { return has_digit(schema.sample(column)); };
    if (layout.value_columns.empty() ? std::ranges::count_if(schema.values, numeric) <= 1
                                     : schema.open(numeric).empty())
      return;
    schema.fail(
        "no column is known for the time: give --time-column, or --times-across if each time has "
        "a column. If each node's rows are simply its steps in order, give --time-column none");
  }

  void require_wide() const {
    for (const std::size_t column : schema.values) {
      const auto whole = [&](const Row& row) { return whole_number(row[column]).has_value(); };
      const std::string_view cell = schema.sample(column);
      if (id_rank(header[column]) == 0 || means_missing(cell) ||
          (looks_numeric(cell) && !std::ranges::all_of(schema.table.preview, whole)))
        continue;
      if (hints.expected)
        schema.fail(
            "column {} seems to hold node ids, but the model's table had a column for each node. A "
            "long one needs the columns time, node and each feature, any --covariates apart, and "
            "--hour-starting if the model's hours were ends",
            shown(header[column]));
      schema.fail(
          "column {} seems to hold node ids: give it as --node-column, or else in --ignore-columns",
          shown(header[column]));
    }
  }
};

}  // namespace

std::string_view time_in(std::string_view name) {
  if (!has_digit(name) || looks_like_date(name) || looks_like_time_of_day(name)) return name;
  name.remove_prefix(name.find_first_of(digits));
  return name.substr(0, name.find_first_not_of(digits));
}

Schema find_signal_schema(Table& table, const TimeHints& hints, TableLayout& settled) {
  const TableLayout& layout = hints.layout;
  const Texts given = given_columns(layout);
  table.find_start([&](const Row& row) {
    const Row& first = table.preview[0];
    if ((layout.times_across || 2 * first.cells.size() < row.cells.size()) &&
        are_periods(row.cells))
      return true;
    // A mark that is joined to a name, as in `#YY MM DD`, hardly starts a remark.
    if (row.line < first.line && row[0].starts_with('#') && row.cells.size() > 1 &&
        row.count(looks_numeric) == 0)
      return 2 * first.count(looks_numeric) > std::ssize(first.cells);
    return has_date(row) ? row.count(looks_like_date) > 2 && row.count(looks_numeric) == 0
                         : has_name(row, time_names, given);
  });
  Schema schema(table, starts_with_header(table, layout));
  if (table.preview.empty()) schema.fail("there are no rows below the header");
  if (schema.has_header) settled.header = Header::present;
  SignalSchemaFinder{schema, hints, settled}.find();
  return schema;
}

}  // namespace halograph
