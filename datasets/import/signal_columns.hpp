#pragma once

#include "import/csv_table.hpp"
#include "import/times.hpp"

namespace halograph {

/// What each column of a table of signals holds.
struct SignalColumns {
  Row header;  ///< Made up, if the table has none.
  bool named = true;
  std::optional<std::size_t> time{};
  std::optional<std::size_t> time_of_day{};  ///< Where `time` is only the date.
  std::optional<std::size_t> node{};
  std::optional<std::size_t> sequence{};
  std::vector<std::size_t> values{};   ///< Nodes if wide, features if long. Some may hold text.
  std::vector<std::string> ignored{};  ///< The layout's, by name where they have one.
};

/// Reads the title and header, and leaves `table` at its first row of data.
SignalColumns read_signal_header(CsvTable& table, const TimeHints& hints, Notes& notes);

}  // namespace halograph
