#pragma once

#include <halograph/datasets/usual_range.hpp>

#include "import/cells.hpp"
#include "import/schema.hpp"

namespace halograph {

/// A file's readings in its own order, before they are put on a grid of steps. The codes of its
/// times are places in `times`, or without those the steps.
struct SignalRows : Records {
  bool is_long = false;
  /// The names of a row's values, as `--ignore-columns` takes them. Empty for an array.
  Texts columns{};
  std::int64_t width = 0;  ///< The values of a row.
  Texts node_ids{};
  std::optional<Times> times{};
  /// A large wide table has these in place of `values`, unless a series needs more digits.
  std::vector<float> floats{};
  std::optional<RoundingTally> tally{};  ///< Of such a table.

  [[nodiscard]] double value(std::int64_t row, std::int64_t column) const {
    return floats.empty() ? values[row * width + column] : floats[row * width + column];
  }
  /// Appends the values of whole rows, which a file may have stored `as_floats`.
  void add(std::span<double> more, const TableLayout& layout, Digits digits,
           bool as_floats = false);
  /// Whether a column has any reading.
  [[nodiscard]] bool has_any(std::size_t column) const;
  void keep_columns(const Columns& kept);
  /// Such as "on line 7".
  [[nodiscard]] std::string place(std::int64_t row) const;
  [[nodiscard]] const std::string& node_id(std::int64_t row, std::int64_t column) const {
    return node_ids[is_long ? (*this)[Role::node][row] : column / (width / node_ids.size())];
  }
};

/// Of `[rows, width]`, keeps these columns in this order.
template <class T>
void keep_columns(std::vector<T>& values, std::size_t width, const Columns& kept) {
  if (kept.size() == width && std::ranges::is_sorted(kept)) return;
  auto end = values.begin();
  for (auto row = values.begin(); row != values.end(); row += width)
    end = std::ranges::copy(picked(std::vector(row, row + width), kept), end).out;
  values.erase(end, values.end());
}

/// Reads `sources.signals`, of any kind. Its sequences have no graphs yet.
void read_signal_file(Draft& draft);

/// Leaves in `settled` what the table has settled, so that a fresh one is read alike.
Schema find_signal_schema(Table& table, const TimeHints& hints, TableLayout& settled);
/// The date in a column's name, or else its first digits, as in `Y2011` or `d_7`.
std::string_view time_in(std::string_view name);
void read_signal_table(Input input, const TimeHints& hints, SignalRows& rows);
void read_pandas_frame(Draft& draft, const TimeHints& hints, SignalRows& rows);
/// Of a file whose columns are known at once: those that the layout selects.
Columns select_columns(const Draft& draft, const Texts& names);

/// Leaves out a long table's empty columns and a wide table's calendar, and adds them to the
/// layout's ignored ones. Finds a wide table's empty columns.
void leave_out_idle_columns(SignalRows& rows, Draft& draft);

/// Of the sequences that have them, before they have graphs.
void leave_out_nodes(Draft& draft, const Texts& ids);
/// Lists in the draft the nodes that are named like totals, or whose readings add up the others'.
void find_totals(Draft& draft);
/// Without times, nothing else sets a last row of sums apart from the readings.
void leave_out_total_row(SignalRows& rows, Draft& draft);
/// Leaves out the rows that one of the further keys marks as totals, if they equal the others.
void leave_out_group_totals(SignalRows& rows, Draft& draft);

/// Puts the rows on the grid, as the dataset's sequences. `times` are those that each one has.
void assemble(SignalRows& rows, const Groups& sequences, const TimeGrid& grid,
              const std::vector<Codes>& times, Draft& draft);

/// The readings outside their series' plausible range.
struct WildReadings {
  const SignalRows& rows;
  const Texts& features;
  std::size_t count = 0;
  std::map<std::int64_t, std::string> first{};  ///< By their places among the values.

  /// In one sequence, whose nodes are numbered by `place_of` their codes.
  void search(Rows own, const Codes& place_of, std::int64_t nodes);
  void tell(Draft& draft) const;
};

}  // namespace halograph
