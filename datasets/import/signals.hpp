#pragma once

#include "import/schema.hpp"
#include "import/split_doubles.hpp"
#include "import/time_grid.hpp"

namespace halograph {

/// A file's readings in its own order, before they are put on a grid of steps.
struct SignalRows {
  struct Record {
    std::int32_t node = 0;  ///< Into `node_ids`. In a wide file it is 0, and a row has all nodes.
    std::int32_t time = 0;  ///< Into `times`. Without those, the step.
    std::int32_t row = 0;   ///< Into `values`.
    std::int32_t line = 0;
  };

  std::filesystem::path path;
  TableLayout layout;  ///< The one given, with what the file has settled.
  bool is_long = false;
  bool named = true;  ///< Whether the file gives the ids.
  std::vector<std::string> node_ids{};
  std::vector<std::string> features{"value"};
  std::vector<std::string> sequences{""};
  std::vector<std::vector<Record>> records{};  ///< For each sequence.
  SplitDoubles values{};  ///< `[rows, width()]`. Each is NaN or within a float's range.
  std::optional<Times> times{};
  /// What `--ignore-columns` calls each column of `values`. Empty for an array.
  std::vector<std::string> columns{};
  std::string schema{};
  std::vector<Record> unpivoted{};  ///< A long table's own records, once it has been made wide.

  [[nodiscard]] std::int64_t width() const {
    return std::ssize(features) * (is_long ? 1 : std::ssize(node_ids));
  }
  /// Makes the records of a wide file without lines.
  void number_rows(std::int64_t count);
  /// For a file without lines: throws if a reading is beyond a float's range.
  void require_finite() const;
  /// The node that a column of a record belongs to.
  [[nodiscard]] const std::string& node_id(const Record& record, std::int64_t column) const {
    return node_ids[is_long ? record.node : column / std::ssize(features)];
  }
};

struct Signals {
  Dataset dataset;  ///< Its sequences have no graphs yet.
  /// Of a long table, for each sequence: the nodes that have a row in each step, without values.
  std::vector<ListedReadings> listed{};
  bool named = true;
  /// A wide table's columns without any reading. They stay nodes only if the graph has them.
  std::vector<std::string> empty_nodes{};

  /// Whether the ids are names of columns, whose letter case does not count.
  [[nodiscard]] bool wide() const { return listed.empty() && !dataset.features.empty(); }
};

/// Reads `sources.signals`, of any kind.
Signals read_signal_file(const Sources& sources, const std::optional<Cadence>& expected,
                         Notes& notes);

/// Finds a table's header, and leaves the roles open.
Schema start_signal_table(Table& table, const TableLayout& layout);
/// Returns the layout with what the table has settled.
TableLayout find_signal_roles(Schema& schema, const TimeHints& hints);
/// The date in a column's name, or else its first digits, as in `Y2011` or `d_7`.
std::string_view time_in(std::string_view name);

SignalRows read_signal_table(Input input, const TimeHints& hints, Notes& notes);
SignalRows read_signal_array(Input input, const TimeHints& hints, Notes& notes);
SignalRows read_pandas_frame(const std::filesystem::path& path, const TimeHints& hints,
                             Notes& notes);

/// Puts the rows on the grid, as the sequences of `signals`.
void assemble(SignalRows& rows, const TimeGrid& grid, Signals& signals, Notes& notes);

/// Leaves out a long table's empty columns and a wide table's calendar, and adds them to the
/// layout's ignored ones. Returns a wide table's empty columns.
std::vector<std::string> leave_out_idle_columns(SignalRows& rows, Notes& notes);
/// Leaves out those of `signals.empty_nodes` that are not among the graph's ids.
void leave_out_empty_nodes(Signals& signals, const std::vector<std::string>& graph_ids,
                           Notes& notes);

/// Of a file whose columns are known at once: those that the layout selects.
std::vector<std::size_t> select_columns(const std::filesystem::path& path,
                                        const std::vector<std::string>& names,
                                        const TimeHints& hints);

}  // namespace halograph
