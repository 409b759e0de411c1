#pragma once

#include <map>

#include "import/table.hpp"
#include "import/times.hpp"

/// How a table is read, and the one reader that follows that.
namespace halograph {

/// As `--time-column`, it says that the table has no times.
inline constexpr std::string_view no_time_column = "none";
inline const ColumnNames time_names = {
    "time",     "timestamp", "date",    "datetime",  "ds",       "t",      "ts",
    "step",     "timestep",  "timeidx", "timeindex", "unixtime", "unixts", "epoch",
    "snapshot", "period",    "hour",    "day",       "week",     "month",  "year"};
inline const ColumnNames remark_names = {"remark",   "remarks", "comment",
                                         "comments", "note",    "notes"};

/// The cells that a user's `name` means: exactly, in any case, or once both are simplified.
Columns cells_meant(const Row& row, std::string_view name);
/// Whether a cell of the row is one of `names` or `given`, other than a number.
bool has_name(const Row& row, ColumnNames names, const Texts& given = {});
/// The first of these that has any columns.
Columns first_found(std::initializer_list<Columns> choices);

enum class Verdict { no, doubtful, yes };
/// Whether a column holds Unix times or dates such as 20240131, rather than large readings.
Verdict holds_numeric_times(const std::deque<Row>& rows, std::size_t column);

/// What a column holds. Values are read as numbers, and the roles before them as text.
enum class Role {
  node,
  sequence,
  source,
  target,
  time,
  end_time,
  type,
  direction,
  feature,
  value,
  unused
};
/// A table has a key for each role before this place, and then one for each feature.
inline constexpr auto first_feature = static_cast<std::size_t>(Role::feature);

/// A table's dialect, its header and the role of each column. It is filled in from the flags and
/// the table's preview.
class Schema {
 public:
  Schema(Table& source, Row names) : table(source), header(std::move(names)) {}
  /// Takes the table's first row as its header if it is `named`. Else columns count from 1.
  Schema(Table& source, bool named);

  Table& table;
  Row header;
  bool has_header = true;
  /// Text that is one column, or several joined. A role that the table lacks has none.
  std::vector<Columns> keys{first_feature};
  Columns values;
  double blank = std::nan("");  ///< What an empty cell among the values reads.
  bool short_rows = false;      ///< Whether a row may stop before its last columns.
  bool numbered_ends = false;   ///< Whether many ends of edges may be kept as numbers, not text.
  bool near_times = false;      ///< Whether a column of times may have them.
  bool to_minutes = false;      ///< Whether the times' seconds are of no use.

  [[nodiscard]] std::size_t width() const { return header.cells.size(); }
  [[nodiscard]] const Columns& operator[](Role role) const { return keys[static_cast<int>(role)]; }
  [[nodiscard]] bool has(Role role) const { return !(*this)[role].empty(); }
  /// A cell that is typical of a column. The first may be a unit, and the last a total.
  [[nodiscard]] std::string_view sample(std::size_t column) const;
  [[nodiscard]] Texts names(const Columns& columns) const;

  /// These give only columns that have no role yet.
  [[nodiscard]] Columns open(const std::function<bool(std::size_t)>& holds = {}) const;
  [[nodiscard]] Columns named(const std::function<bool(std::string_view)>& fits) const;
  [[nodiscard]] Columns named(ColumnNames wanted) const;
  [[nodiscard]] Columns holding(const std::function<bool(std::string_view)>& fits) const;
  [[nodiscard]] Columns with_first_word(ColumnNames words) const;
  [[nodiscard]] Columns named_like_times() const;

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

  /// Adds a line to the dataset's schemas, in which the values are called `what`.
  void describe(std::string_view what, std::string_view time_format = "") const;
  template <class... Args>
  [[noreturn]] void fail(fmt::format_string<Args...> what, Args&&... args) const {
    table.fail(header.line, what, std::forward<Args>(args)...);
  }

 private:
  [[nodiscard]] Columns time_candidates(const TimeHints& hints) const;

  std::map<std::size_t, Role> roles_;
};

/// A table's rows, a column at a time. Arrays and matrices fill one too.
struct Records {
  /// A cell among the values that is no number.
  struct Word {
    std::int64_t line = 0;
    std::string cell;
    std::string column;
  };

  std::filesystem::path path;
  std::int64_t count = 0;
  std::vector<TextColumn> keys{first_feature};  ///< As in the schema.
  std::vector<double> values{};  ///< `[rows, values]`, with NaN for a missing one or for text.
  std::map<std::size_t, Word> words{};  ///< The first in each of the values that has any.
  std::vector<std::int64_t> blanks{};   ///< For each row of empty cells, the row below it.
  /// Rows and their lines, wherever a row is not on the line after the last.
  std::vector<std::array<std::int64_t, 2>> leaps{};
  bool melted = false;  ///< Whether the rows are cells, so that each line has a leap and many rows.

  /// It guesses nothing: it throws for a row that does not fit the schema, except for remarks
  /// below the last row. If there is a `take`, that gets each block's values, and they are not
  /// kept.
  void read(const Schema& schema, const std::function<void(std::span<double>)>& take = {});

  [[nodiscard]] TextColumn& operator[](Role role) { return keys[static_cast<int>(role)]; }
  [[nodiscard]] const TextColumn& operator[](Role role) const {
    return keys[static_cast<int>(role)];
  }
  /// 0 in a file without lines.
  [[nodiscard]] std::int64_t line(std::int64_t row) const;
  void add_row(std::int64_t on_line) {
    if (leaps.empty() || on_line - count != leaps.back()[1] - leaps.back()[0])
      leaps.push_back({count, on_line});
    ++count;
  }
  /// Keeps the rows for which it `holds`, and only their texts. Returns how many it left out.
  std::int64_t keep_rows(const std::function<bool(std::int64_t)>& holds);

  /// Throws if the key of that role is ever empty.
  void require_filled(Role role, std::string_view what) const;
  /// Throws for the first of `words`, if there is any.
  void require_numbers(std::string_view way_out) const;
};

}  // namespace halograph
