#include "import/schema.hpp"

#include <numeric>

namespace halograph {

Columns cells_meant(const Row& row, std::string_view name) {
  using Spelling = std::string (*)(std::string_view);
  const Spelling exact = [](std::string_view text) { return std::string(text); };
  Columns found;
  for (const Spelling spell : {exact, lower_case, simplified}) {
    // One unit must not stand in for another.
    if (spell == simplified && name.find_first_of("([", 1) < name.size()) break;
    const std::string wanted = spell(name);
    for (std::size_t column = 0; column < row.cells.size() && !wanted.empty(); ++column) {
      if (spell == exact ? row[column] == name : spell(row[column]) == wanted)
        found.push_back(column);
    }
    if (!found.empty() || looks_numeric(name)) break;
  }
  return found;
}

bool has_name(const Row& row, ColumnNames names, const Texts& given) {
  const auto is_there = [&](std::string_view name) {
    name = name.substr(0, name.find(','));
    return !looks_numeric(name) && !cells_meant(row, name).empty();
  };
  return std::ranges::any_of(given, is_there) ||
         std::ranges::any_of(row.cells, [&](auto& cell) { return is_one_of(cell, names); });
}

Columns first_found(std::initializer_list<Columns> choices) {
  const auto* found = std::ranges::find_if_not(choices, &Columns::empty);
  return found == choices.end() ? Columns() : *found;
}

Verdict holds_numeric_times(const std::deque<Row>& rows, std::size_t column) {
  std::vector<std::int64_t> values;
  std::int64_t spacing = 0;
  bool dates = true;
  for (const Row& row : rows) {
    const std::int64_t value = values.emplace_back(whole_number(row[column]).value_or(0));
    dates = dates && value > 1'900'000 && compact_date(row[column]);
    const auto within = [value](std::int64_t unit) {
      return value >= 600'000'000 * unit && value < 4'000'000'000 * unit;
    };
    if (!dates && !within(1) && !within(1000)) return Verdict::no;
    spacing = std::gcd(spacing, value - values[0]);
  }
  if (spacing == 0) return Verdict::no;
  // Seven digits are a year and a day, but also a common size of reading.
  if (dates && values[0] < 19'000'000) return run_one_way(values) ? Verdict::doubtful : Verdict::no;
  if (dates || spacing % 60 == 0) return Verdict::yes;
  // A counter may rise as steadily as a clock.
  const bool steady =
      run_one_way(values) && spacing * std::ssize(values) > std::abs(values.back() - values[0]);
  return steady || spacing % 10 == 0 ? Verdict::doubtful : Verdict::no;
}

Schema::Schema(Table& source, bool named) : table(source), has_header(named) {
  if (table.input.memory != nullptr) has_header = named = !table.input.memory->names.empty();
  const std::deque<Row>& rows = table.preview;
  // A separator at the end of each row makes no column.
  const bool trails =
      std::ranges::all_of(rows, [](auto& row) { return row.cells.size() < row.width; });
  header = named ? table.take_row()
                 : Row{rows[0].line, numbered_ids(rows[0].width - (trails ? 1 : 0), 1)};
  if (!named || rows.empty()) return;
  // R's header has no cell for the rows' names, and spaces split a time into two cells.
  const bool split = looks_like_time_of_day(rows[0][1]);
  if (rows[0].width == header.width + 1 && looks_like_date(rows[0][0]) &&
      (split || !has_name(header, time_names)))
    header.cells.insert(header.cells.begin() + (split ? 1 : 0), "");
  if (rows[0].cells.size() == width() + 1 && looks_like_date(rows[0].cells.back()))
    header.cells.emplace_back();
}

std::string_view Schema::sample(std::size_t column) const {
  const std::deque<Row>& rows = table.preview;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const std::string_view cell = rows[(i + (rows.size() - 1) / 2) % rows.size()][column];
    if (!cell.empty()) return cell;
  }
  return {};
}

Texts Schema::names(const Columns& columns) const {
  Texts found;
  found.reserve(columns.size());
  for (const std::size_t column : columns)
    found.push_back(header[column].empty() ? std::to_string(column + 1) : header.cells[column]);
  return found;
}

Columns Schema::open(const std::function<bool(std::size_t)>& holds) const {
  Columns found;
  for (std::size_t column = 0; column < width(); ++column) {
    if (!roles_.contains(column) && (!holds || holds(column))) found.push_back(column);
  }
  return found;
}

Columns Schema::named(const std::function<bool(std::string_view)>& fits) const {
  return open([&](std::size_t column) { return fits(header[column]); });
}

Columns Schema::named(ColumnNames wanted) const {
  return named([&](std::string_view name) { return is_one_of(name, wanted); });
}

Columns Schema::holding(const std::function<bool(std::string_view)>& fits) const {
  return open([&](std::size_t column) { return fits(sample(column)); });
}

Columns Schema::with_first_word(ColumnNames words) const {
  return named([&](std::string_view name) {
    const Texts own = words_of(name);
    return !own.empty() && is_one_of(own[0], words);
  });
}

Columns Schema::named_like_times() const {
  return first_found(
      {named(time_names), with_first_word({"timestamp", "datetime", "date", "unix", "epoch"})});
}

Columns Schema::find(std::string_view name, bool by_number) const {
  name = trimmed(name);
  Columns found = looks_numeric(name) && !by_number ? Columns() : cells_meant(header, name);
  if (found.size() > 1) {
    fail("columns {} mean the same: give one by its number, such as {}", shown(names(found)),
         found[0] + 1);
  }
  // Where columns are named by numbers, a number that is none of them is a slip.
  const std::int64_t position = by_number ? whole_number(name).value_or(0) : 0;
  if (found.empty() && position >= 1 && position <= std::ssize(header.cells) &&
      !looks_numeric(header[position - 1]))
    found.push_back(position - 1);
  const std::size_t comma = name.find(',');
  if (!found.empty() || comma == std::string_view::npos) return found;
  found = find(name.substr(0, comma), by_number);
  const Columns rest = find(name.substr(comma + 1), by_number);
  if (found.empty() || rest.empty()) return {};
  found.insert(found.end(), rest.begin(), rest.end());
  return found;
}

Columns Schema::require(std::string_view name) const {
  Columns found = find(name);
  if (!found.empty() || name.empty()) return found;
  fail("there is no column {}. The columns are {}", shown(name), shown(header.cells));
}

Columns Schema::only(Columns candidates, std::string_view what, std::string_view flag) const {
  if (candidates.size() <= 1) return candidates;
  fail("each of {} could be {}: give {}", shown(names(candidates)), what, flag);
}

bool Schema::assign(Role role, const Columns& columns) {
  for (const std::size_t column : columns) roles_[column] = role;
  if (role == Role::value) values.insert(values.end(), columns.begin(), columns.end());
  if (role == Role::feature && !columns.empty()) keys.push_back(columns);
  if (role < Role::feature && !columns.empty()) keys[static_cast<int>(role)] = columns;
  return !columns.empty();
}

bool Schema::assign_time(Role role, Columns found) {
  if (found.size() != 1) return assign(role, found);
  const std::string_view cell = sample(found[0]);
  const bool clock = looks_like_time_of_day(cell);
  const bool day =
      cell.find(':') == std::string_view::npos && (looks_like_date(cell) || compact_date(cell));
  const Columns others =
      clock || day ? holding(clock ? looks_like_date : looks_like_time_of_day) : Columns();
  if (others.size() == 1) found.insert(clock ? found.begin() : found.end(), others[0]);
  return assign(role, found);
}

Columns Schema::time_candidates(const TimeHints& hints) const {
  const std::deque<Row>& rows = table.preview;
  const std::string& pattern = hints.layout.time_pattern;
  // Dates outrank names: a table may have the columns year, month and time_hour.
  const auto is_date = [&](std::string_view cell) {
    return looks_like_date(cell) ||
           (!pattern.empty() && !looks_numeric(cell) && parse_time(cell, pattern));
  };
  // One spoilt cell must not hide them.
  Columns found = open([&](std::size_t column) {
    return is_date(sample(column)) ||
           (!rows.empty() && is_date(rows[0][column]) && is_date(rows.back()[column]));
  });
  if (!found.empty()) return found;
  found = first_found(
      {named({"yyyymmdd", "yyyymm", "yyyyww", "yearweek", "epiweek"}), named_like_times()});
  if (const Columns years = named({"yy", "yyyy", "yr"});
      found.empty() && !years.empty() && !named({"mm", "mo"}).empty() && !hints.expected)
    fail(
        "column {} could start a time: give all its parts as --time-column A,B with their "
        "--time-format, or give --time-column none",
        shown(header[years[0]]));
  const auto judged = [&](Verdict verdict) {
    return open([&](std::size_t column) { return holds_numeric_times(rows, column) == verdict; });
  };
  if (found.empty()) found = judged(Verdict::yes);
  Columns doubtful = found.empty() ? judged(Verdict::doubtful) : Columns();
  // A node or a temperature may be called T, but would not start at 0 or 1.
  if (found.size() == 1 && is_one_of(header[found[0]], {"t", "ts", "ds"}) &&
      (header[found[0]] != "t" || (found[0] > 0 && !has(Role::node)))) {
    const auto starts = [&](const Row& row) {
      const std::int64_t value = whole_number(row[found[0]]).value_or(-1);
      return value == 0 || value == 1 || value > 190'000;
    };
    if (looks_numeric(sample(found[0])) && std::ranges::none_of(rows, starts)) doubtful = found;
  }
  if (doubtful.empty()) return found;
  // A table for a trained model is read as its training table was, which passed this test.
  if (hints.expected) return doubtful;
  fail(
      "column {} could be the time or readings: give it as --time-column, or give "
      "--time-column none if the rows have no times",
      shown(header[doubtful[0]]));
}

void Schema::find_time(const TimeHints& hints) {
  const std::string& given = hints.layout.time_column;
  if (given == no_time_column) return;
  // A fresh table, or one beside the signals, may call its time otherwise.
  if (assign_time(Role::time, hints.expected ? find(given) : require(given))) return;
  const Columns found = time_candidates(hints);
  Columns parts;
  const auto take = [&](ColumnNames names) {
    const Columns columns = named(names);
    if (columns.size() == 1) parts.push_back(columns[0]);
    return columns.size() == 1;
  };
  const bool day = take({"year"}) && (take({"month"}) ? take({"day"}) : take({"doy", "dayofyear"}));
  if (day && take({"hour"})) take({"minute"});
  if (parts.size() == 1) take({"quarter"});
  const auto is_part = [&](std::size_t column) { return std::ranges::count(parts, column) > 0; };
  if (parts.size() > 1 && std::ranges::all_of(found, is_part) &&
      !looks_like_date(sample(found[0]))) {
    assign(Role::time, parts);
  } else {
    assign_time(Role::time, only(found, "the time",
                                 "--time-column, with commas between the parts of one time"));
  }
}

void Schema::describe(std::string_view what, std::string_view time_format) const {
  static const std::map<char, std::string_view> separators = {
      {',', "commas"}, {';', "semicolons"}, {'\t', "tabs"}, {'|', "bars"}, {' ', "spaces"}};
  constexpr std::array labels = {"node",     "sequence", "source",    "target", "time",
                                 "end time", "type",     "direction", "feature"};
  std::string line = fmt::format(
      "{}: {}, {}", table.input.path.filename().string(), separators.at(table.separator),
      has_header ? fmt::format("header on line {}", header.line) : "no header");
  if (table.input.memory != nullptr) line = table.input.path.string() + ": a frame";
  const auto add = [&](std::string_view label, const Columns& columns, bool timed) {
    const Texts all = names(columns);
    if (all.size() > 6)
      line += fmt::format("; {} {} to {} ({} columns)", label, shown(all[0]), shown(all.back()),
                          all.size());
    if (all.size() <= 6 && !all.empty()) line += fmt::format("; {} {}", label, shown(all));
    if (timed && !time_format.empty()) line += fmt::format(" as {}", time_format);
  };
  for (std::size_t key = 0; key < keys.size(); ++key)
    add(labels.at(std::min(key, first_feature)), keys[key],
        has(Role::time) && keys[key] == (*this)[Role::time]);
  add(what, values, !has(Role::time));
  Columns unused;
  for (std::size_t column = 0; column < width(); ++column) {
    if (!roles_.contains(column) || roles_.at(column) == Role::unused) unused.push_back(column);
  }
  add("unused", unused, false);
  table.input.draft.dataset.schemas.push_back(line);
}

}  // namespace halograph
