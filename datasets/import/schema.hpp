#pragma once

#include "import/table.hpp"
#include "import/times.hpp"

namespace halograph {

using Columns = std::vector<std::size_t>;
/// Each as `simplified` gives it.
using ColumnNames = std::initializer_list<std::string_view>;

/// As `--time-column`, it says that the table has no times.
inline constexpr std::string_view no_time_column = "none";
inline const ColumnNames time_names = {
    "time",     "timestamp", "date",    "datetime",  "ds",       "t",      "ts",
    "step",     "timestep",  "timeidx", "timeindex", "unixtime", "unixts", "epoch",
    "snapshot", "period",    "hour",    "day",       "week",     "month",  "year"};
inline const ColumnNames remark_names = {"remark",   "remarks", "comment",
                                         "comments", "note",    "notes"};

/// "Sensor ID" becomes "sensorid", and "Distance (km)" becomes "distance".
std::string simplified(std::string_view name);
bool is_one_of(std::string_view name, ColumnNames names);
/// Simplified. `FromStation ID` has three.
std::vector<std::string> words_of(std::string_view name);
/// As pandas and R name the column of their row numbers.
bool is_row_number(std::string_view name);
/// How surely a column of this name holds node ids, from 0 to 4.
int id_rank(std::string_view name);
/// The cells that a user's `name` means: exactly, in any case, or once both are simplified.
Columns cells_meant(const Row& row, std::string_view name);
/// Whether a cell of the row is one of `names` or `given`, other than a number.
bool has_name(const Row& row, ColumnNames names, const std::vector<std::string>& given = {});

/// What a column holds. Values are read as numbers, and the roles before them as text.
enum class Role {
  time,
  end_time,
  node,
  sequence,
  source,
  target,
  type,
  direction,
  feature,
  value,
  unused,
  open,
};

/// How a table is read: its dialect, its header and the role of each column. It is filled in from
/// the flags and the table's preview, and a `RecordReader` follows it.
class Schema {
 public:
  /// Text that is one column, or several joined.
  struct Key {
    Role role;
    Columns columns;
  };

  /// Takes the table's first row as its header if it is `named`. Else columns count from 1.
  Schema(Table& source, bool named);

  Table& table;
  bool has_header;
  Row header;
  std::vector<Key> keys{};
  Columns values{};
  bool short_rows = false;  ///< Whether a row may stop before its last columns.
  bool to_minutes = false;  ///< Whether the times' seconds are of no use.

  [[nodiscard]] std::size_t width() const { return header.cells.size(); }
  /// A cell that is typical of a column. The first may be a unit, and the last a total.
  [[nodiscard]] std::string_view sample(std::size_t column) const;
  [[nodiscard]] std::vector<std::string> names(const Columns& columns) const;
  /// The first key of that role, as its place in `keys`.
  [[nodiscard]] std::optional<std::size_t> key(Role role) const;
  [[nodiscard]] Columns columns_of(Role role) const;

  /// These three give only columns that have no role yet.
  [[nodiscard]] Columns open(const std::function<bool(std::size_t)>& holds = {}) const;
  [[nodiscard]] Columns named(ColumnNames wanted) const;
  [[nodiscard]] Columns with_first_word(ColumnNames words) const;

  /// What a user's `name` means: a name in any case, a number from 1, or several with commas.
  /// None if one of them is not there.
  [[nodiscard]] Columns find(std::string_view name, bool by_number = true) const;
  /// Throws instead. An empty name gives none.
  [[nodiscard]] Columns require(std::string_view name) const;
  /// The candidates, unless they are several: then it throws, and asks for `flag`.
  [[nodiscard]] Columns only(Columns candidates, std::string_view what,
                             std::string_view flag) const;

  /// Gives the columns that role, as one key or as further values. Returns whether there are any.
  bool assign(Role role, const Columns& columns);
  /// Gives the time its columns: the layout's, or else those that clearly hold it.
  void find_time(const TimeHints& hints);
  /// The same from `found`, of which a date takes a column of clock times with it.
  bool assign_time(Role role, Columns found);

  /// One line, in which the values are called `what`.
  [[nodiscard]] std::string describe(std::string_view what,
                                     std::string_view time_format = "") const;
  [[noreturn]] void fail(std::string_view what) const { table.fail(header.line, what); }

 private:
  [[nodiscard]] Columns time_candidates(const TimeHints& hints) const;

  std::vector<Role> roles_;
};

/// The first of these that has any columns.
Columns first_found(std::initializer_list<Columns> choices);

enum class Verdict { no, doubtful, yes };
/// Whether a column holds Unix times or dates such as 20240131, rather than large readings.
Verdict holds_numeric_times(const std::deque<Row>& rows, std::size_t column);

}  // namespace halograph
