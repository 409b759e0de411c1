#include "import/column_names.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "import/ids.hpp"
#include "import/numbers.hpp"

namespace halograph {
namespace {

constexpr std::string_view punctuation = " _-.#%/";

template <class Test>
std::vector<std::size_t> columns_where(const Row& header, const Test& holds) {
  std::vector<std::size_t> found;
  for (std::size_t column = 0; column < header.cells.size(); ++column) {
    if (holds(header[column])) found.push_back(column);
  }
  return found;
}

std::string_view first_word(std::string_view name) {
  name.remove_prefix(std::min(name.find_first_not_of(punctuation), name.size()));
  for (std::size_t i = 1; i < name.size(); ++i) {
    const bool hump = name[i - 1] >= 'a' && name[i] >= 'A' && name[i] <= 'Z';
    if (hump || punctuation.find(name[i]) != std::string_view::npos) return name.substr(0, i);
  }
  return name;
}

}  // namespace

std::string simplified(std::string_view name) {
  std::string simple = lower_case(name.substr(0, name.find_first_of("([", 1)));
  std::erase_if(simple,
                [](char letter) { return punctuation.find(letter) != std::string_view::npos; });
  return simple;
}

std::string after_first_word(std::string_view name) {
  return simplified(name).substr(simplified(first_word(name)).size());
}

bool is_one_of(std::string_view name, ColumnNames names) {
  return std::find(names.begin(), names.end(), simplified(name)) != names.end();
}

std::vector<std::size_t> columns_named(const Row& header, ColumnNames names) {
  return columns_where(header, [&](std::string_view cell) { return is_one_of(cell, names); });
}

std::vector<std::size_t> columns_starting(const Row& header, ColumnNames words) {
  return columns_where(header,
                       [&](std::string_view cell) { return is_one_of(first_word(cell), words); });
}

std::vector<std::size_t> time_columns(const Row& header) {
  std::vector<std::size_t> found = columns_named(
      header, {"time",     "timestamp", "date",    "datetime",  "ds",       "t",      "ts",
               "step",     "timestep",  "timeidx", "timeindex", "unixtime", "unixts", "epoch",
               "snapshot", "period",    "hour",    "day",       "week",     "month",  "year"});
  return found.empty()
             ? columns_starting(header, {"timestamp", "datetime", "date", "unix", "epoch"})
             : found;
}

std::vector<std::size_t> id_columns(const Row& header) {
  std::vector<std::size_t> found;
  for (const ColumnNames names :
       {ColumnNames{"nodeid", "sensorid", "stationid", "geoid", "entityid", "siteid", "stopid",
                    "uniqueid"},
        ColumnNames{"id"},
        ColumnNames{"node", "sensor", "station", "site", "location", "region", "city"},
        ColumnNames{"name"}}) {
    for (const std::size_t column : columns_named(header, names)) found.push_back(column);
  }
  return found;
}

std::vector<std::size_t> columns_meant(const Row& header, std::string_view name) {
  name = trimmed(name);
  if (name.empty()) return {};
  std::vector<std::size_t> found =
      columns_where(header, [&](std::string_view cell) { return cell == name; });
  if (!found.empty() || looks_numeric(name)) return found;
  const std::string lower = lower_case(name);
  found = columns_where(header, [&](std::string_view cell) { return lower_case(cell) == lower; });
  // One unit must not stand in for another.
  if (!found.empty() || name.find_first_of("([") != std::string_view::npos) return found;
  const std::string simple = simplified(name);
  return simple.empty() ? found : columns_named(header, {simple});
}

std::vector<std::size_t> columns_given(const Row& header, std::string_view name) {
  std::vector<std::size_t> found = columns_meant(header, name);
  // Where columns are named by numbers, a number that is none of them is a slip.
  const std::int64_t position = whole_number(name).value_or(0);
  if (found.empty() && position >= 1 && position <= std::ssize(header.cells) &&
      !looks_numeric(header[position - 1]))
    found.push_back(position - 1);
  return found;
}

std::size_t require_column(const CsvTable& table, const Row& header, std::string_view name) {
  if (const auto found = at_most_one(table, header, columns_given(header, name))) return *found;
  table.fail(header.line, fmt::format("there is no column {}. The columns are {}", shown(name),
                                      shown(header.cells)));
}

std::optional<std::size_t> at_most_one(const CsvTable& table, const Row& header,
                                       const std::vector<std::size_t>& columns) {
  if (columns.size() > 1) {
    table.fail(header.line, fmt::format("columns {} and {} mean the same: rename or remove one",
                                        shown(header[columns[0]]), shown(header[columns[1]])));
  }
  return columns.empty() ? std::nullopt : std::optional(columns[0]);
}

}  // namespace halograph
