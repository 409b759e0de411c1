#include "import/schema.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "import/dates.hpp"
#include "import/numbers.hpp"

namespace halograph {
namespace {

bool is_punctuation(char letter) {
  return std::string_view(" _-.#%/").find(letter) != std::string_view::npos;
}

std::string_view without_unit(std::string_view name) {
  return name.substr(0, name.find_first_of("([", 1));
}

}  // namespace

Columns cells_meant(const Row& row, std::string_view name) {
  using Spelling = std::string (*)(std::string_view);
  const Spelling exact = [](std::string_view text) { return std::string(text); };
  Columns found;
  for (const Spelling spell : {exact, lower_case, simplified}) {
    // One unit must not stand in for another.
    if (spell == simplified && without_unit(name) != name) break;
    const std::string wanted = spell(name);
    for (std::size_t column = 0; column < row.cells.size() && !wanted.empty(); ++column) {
      if (spell == exact ? row[column] == name : spell(row[column]) == wanted)
        found.push_back(column);
    }
    if (!found.empty() || looks_numeric(name)) break;
  }
  return found;
}

std::string simplified(std::string_view name) {
  std::string simple = lower_case(without_unit(name));
  std::erase_if(simple, is_punctuation);
  return simple;
}

bool is_one_of(std::string_view name, ColumnNames names) {
  return std::ranges::count(names, simplified(name)) > 0;
}

std::vector<std::string> words_of(std::string_view name) {
  name = without_unit(name);
  const auto upper = [&](std::size_t i) { return name[i] >= 'A' && name[i] <= 'Z'; };
  const auto lower = [&](std::size_t i) { return i < name.size() && name[i] >= 'a'; };
  std::vector<std::string> words;
  for (std::size_t start = 0, i = 1; i <= name.size(); ++i) {
    const bool hump = i < name.size() && upper(i) && (lower(i - 1) || lower(i + 1));
    if (i < name.size() && !hump && !is_punctuation(name[i])) continue;
    words.push_back(simplified(name.substr(start, i - start)));
    start = i;
  }
  std::erase(words, "");
  return words;
}

bool is_row_number(std::string_view name) { return is_one_of(name, {"", "unnamed:0", "index"}); }

int id_rank(std::string_view name) {
  if (is_one_of(name, {"nodeid", "sensorid", "stationid", "geoid", "entityid", "siteid", "stopid",
                       "uniqueid"}))
    return 4;
  if (is_one_of(name, {"node", "sensor", "station", "site", "location", "region", "city"}))
    return 2;
  return is_one_of(name, {"id"}) ? 3 : is_one_of(name, {"name"}) ? 1 : 0;
}

bool has_name(const Row& row, ColumnNames names, const std::vector<std::string>& given) {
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
    dates = dates && value > 1'900'000 && compact_date(value);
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
  const std::deque<Row>& rows = table.preview();
  if (named) {
    table.next(header);
  } else {
    header = {rows[0].line, numbered_ids(static_cast<std::int64_t>(table.unnamed_width()), 1)};
  }
  if (named && !rows.empty()) {
    // R's header has no cell for the rows' names, and spaces split a time into two cells.
    const bool split = looks_like_time_of_day(rows[0][1]);
    if (rows[0].width == header.width + 1 && looks_like_date(rows[0][0]) &&
        (split || !has_name(header, time_names)))
      header.cells.insert(header.cells.begin() + (split ? 1 : 0), "");
    if (rows[0].cells.size() == width() + 1 && looks_like_date(rows[0].cells.back()))
      header.cells.emplace_back();
  }
  roles_.assign(width(), Role::open);
}

std::string_view Schema::sample(std::size_t column) const {
  const std::deque<Row>& rows = table.preview();
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const std::string_view cell = rows[(i + (rows.size() - 1) / 2) % rows.size()][column];
    if (!cell.empty()) return cell;
  }
  return {};
}

std::vector<std::string> Schema::names(const Columns& columns) const {
  std::vector<std::string> found;
  found.reserve(columns.size());
  for (const std::size_t column : columns)
    found.push_back(header[column].empty() ? std::to_string(column + 1) : header.cells[column]);
  return found;
}

std::optional<std::size_t> Schema::key(Role role) const {
  const auto found = std::ranges::find(keys, role, &Key::role);
  return found == keys.end() ? std::nullopt : std::optional<std::size_t>(found - keys.begin());
}

Columns Schema::columns_of(Role role) const {
  const std::optional<std::size_t> found = key(role);
  return found ? keys[*found].columns : Columns();
}

Columns Schema::open(const std::function<bool(std::size_t)>& holds) const {
  Columns found;
  for (std::size_t column = 0; column < width(); ++column) {
    if (roles_[column] == Role::open && (!holds || holds(column))) found.push_back(column);
  }
  return found;
}

Columns Schema::named(ColumnNames wanted) const {
  return open([&](std::size_t column) { return is_one_of(header[column], wanted); });
}

Columns Schema::with_first_word(ColumnNames words) const {
  return open([&](std::size_t column) {
    const std::vector<std::string> own = words_of(header[column]);
    return !own.empty() && is_one_of(own[0], words);
  });
}

Columns Schema::find(std::string_view name, bool by_number) const {
  name = trimmed(name);
  Columns found = looks_numeric(name) && !by_number ? Columns() : cells_meant(header, name);
  if (found.size() > 1) {
    fail(fmt::format("columns {} mean the same: give one by its number, such as {}",
                     shown(names(found)), found[0] + 1));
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
  fail(fmt::format("there is no column {}. The columns are {}", shown(name), shown(header.cells)));
}

Columns Schema::only(Columns candidates, std::string_view what, std::string_view flag) const {
  if (candidates.size() <= 1) return candidates;
  fail(fmt::format("each of {} could be {}: give {}", shown(names(candidates)), what, flag));
}

bool Schema::assign(Role role, const Columns& columns) {
  for (const std::size_t column : columns) roles_[column] = role;
  if (role == Role::value) values.insert(values.end(), columns.begin(), columns.end());
  if (role < Role::value && !columns.empty()) keys.push_back({role, columns});
  return !columns.empty();
}

bool Schema::assign_time(Role role, Columns found) {
  if (found.size() != 1) return assign(role, found);
  const std::string_view cell = sample(found[0]);
  const bool clock = looks_like_time_of_day(cell);
  const bool day = cell.find(':') == std::string_view::npos &&
                   (looks_like_date(cell) || compact_date(whole_number(cell).value_or(0)));
  const Columns others = open([&](std::size_t column) {
    return clock ? looks_like_date(sample(column)) : day && looks_like_time_of_day(sample(column));
  });
  if (others.size() == 1) found.insert(clock ? found.begin() : found.end(), others[0]);
  return assign(role, found);
}

Columns Schema::time_candidates(const TimeHints& hints) const {
  const std::deque<Row>& rows = table.preview();
  const std::string& pattern = hints.layout.time_pattern;
  // Dates outrank names: a table may have the columns year, month and time_hour.
  Columns found = open([&](std::size_t column) {
    return looks_like_date(sample(column)) || (!pattern.empty() && !looks_numeric(sample(column)) &&
                                               parse_time(sample(column), pattern));
  });
  if (!found.empty()) return found;
  found = first_found(
      {named(time_names), with_first_word({"timestamp", "datetime", "date", "unix", "epoch"})});
  const auto judged = [&](Verdict verdict) {
    return open([&](std::size_t column) { return holds_numeric_times(rows, column) == verdict; });
  };
  if (found.empty()) found = judged(Verdict::yes);
  Columns doubtful = found.empty() ? judged(Verdict::doubtful) : Columns();
  // A node or a temperature may be called T, but would not start at 0 or 1.
  if (found.size() == 1 && is_one_of(header[found[0]], {"t", "ts", "ds"}) &&
      (header[found[0]] != "t" || (found[0] > 0 && !key(Role::node)))) {
    const auto starts = [&](const Row& row) {
      const std::int64_t value = whole_number(row[found[0]]).value_or(-1);
      return value == 0 || value == 1 || value > 190'000;
    };
    if (looks_numeric(sample(found[0])) && std::ranges::none_of(rows, starts)) doubtful = found;
  }
  if (doubtful.empty()) return found;
  // A table for a trained model is read as its training table was, which passed this test.
  if (hints.clock) return doubtful;
  fail(
      fmt::format("column {} could be the time or readings: give it as --time-column, or give "
                  "--time-column none if the rows have no times",
                  shown(header[doubtful[0]])));
}

void Schema::find_time(const TimeHints& hints) {
  const std::string& given = hints.layout.time_column;
  if (given == no_time_column) return;
  // A fresh table, or one beside the signals, may call its time otherwise.
  if (assign_time(Role::time, hints.clock ? find(given) : require(given))) return;
  const Columns found = time_candidates(hints);
  Columns parts;
  for (const std::string_view part : {"year", "month", "day", "hour", "minute"}) {
    const Columns columns = named({part});
    if (columns.size() != 1) break;
    parts.push_back(columns[0]);
  }
  const auto is_part = [&](std::size_t column) { return std::ranges::count(parts, column) > 0; };
  if (parts.size() > 1 && std::ranges::all_of(found, is_part) &&
      !looks_like_date(sample(found[0]))) {
    assign(Role::time, parts);
    return;
  }
  assign_time(Role::time,
              only(found, "the time", "--time-column, with commas between the parts of one time"));
}

std::string Schema::describe(std::string_view what, std::string_view time_format) const {
  static const std::map<char, std::string_view> separators = {
      {',', "commas"}, {';', "semicolons"}, {'\t', "tabs"}, {'|', "bars"}, {' ', "spaces"}};
  constexpr std::array labels = {"time",   "end time", "node",      "sequence", "source",
                                 "target", "type",     "direction", "feature"};
  std::vector<std::string> parts = {
      fmt::format("{}: {}, {}", table.path().filename().string(), separators.at(table.separator()),
                  has_header ? fmt::format("header on line {}", header.line) : "no header")};
  const auto add = [&](std::string_view label, const Columns& columns) {
    const std::vector<std::string> all = names(columns);
    if (all.empty()) return;
    parts.push_back(all.size() > 6 ? fmt::format("{} {} to {} ({} columns)", label, shown(all[0]),
                                                 shown(all.back()), all.size())
                                   : fmt::format("{} {}", label, shown(all)));
  };
  for (const auto& [role, columns] : keys) {
    add(labels.at(static_cast<int>(role)), columns);
    if (role == Role::time && !time_format.empty())
      parts.back() += fmt::format(" as {}", time_format);
  }
  add(what, values);
  if (!key(Role::time) && !time_format.empty()) parts.back() += fmt::format(" as {}", time_format);
  Columns unused;
  for (std::size_t column = 0; column < width(); ++column) {
    if (roles_[column] >= Role::unused) unused.push_back(column);
  }
  add("unused", unused);
  return fmt::to_string(fmt::join(parts, "; "));
}

}  // namespace halograph
