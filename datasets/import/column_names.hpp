#pragma once

#include "import/csv_table.hpp"

/// Finds columns by name, whatever their letter case, spaces, punctuation and unit in brackets.
namespace halograph {

/// Each as `simplified` gives it.
using ColumnNames = std::initializer_list<std::string_view>;

/// "Sensor ID" becomes "sensorid", and "Distance (km)" becomes "distance".
std::string simplified(std::string_view name);
bool is_one_of(std::string_view name, ColumnNames names);

std::vector<std::size_t> columns_named(const Row& header, ColumnNames names);
/// Those whose name's first word is one of `words`, such as "from" in `from_station`.
std::vector<std::size_t> columns_starting(const Row& header, ColumnNames words);
std::vector<std::size_t> time_columns(const Row& header);
/// Those that could hold node ids, the likeliest first.
std::vector<std::size_t> id_columns(const Row& header);

/// The columns that a user's `name` means: exactly, or else once both are simplified.
std::vector<std::size_t> columns_meant(const Row& header, std::string_view name);
/// Those, or else the one with that number, from 1.
std::vector<std::size_t> columns_given(const Row& header, std::string_view name);
/// The only one of those. Throws if there is none.
std::size_t require_column(const CsvTable& table, const Row& header, std::string_view name);
/// Throws if there are several.
std::optional<std::size_t> at_most_one(const CsvTable& table, const Row& header,
                                       const std::vector<std::size_t>& columns);

/// A name without its first word, simplified: `stationid` for `From Station ID`.
std::string after_first_word(std::string_view name);

}  // namespace halograph
