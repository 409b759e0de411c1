#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <halograph/datasets/calendar.hpp>
#include <halograph/datasets/readings.hpp>
#include <halograph/datasets/snapshots.hpp>
#include <halograph/graph/shard.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// Where the nodes lie.
struct Locations {
  /// x and y for each node, NaN where they are not known. Empty if none is.
  std::vector<std::array<double, 2>> points{};
  bool geographic = false;  ///< x is the longitude and y the latitude, in degrees.
};

/// A column of node features or of covariates. Its values are numbers, or positions among its
/// categories, and NaN where they are not known.
struct Attribute {
  std::string name;
  std::vector<std::string> categories{};  ///< None if it holds numbers.

  bool operator==(const Attribute&) const = default;
};

/// One series on one set of nodes.
struct Sequence {
  std::string name{};  ///< Empty unless the dataset holds independent sequences.
  std::vector<std::string> node_ids;
  std::int64_t start = 0;  ///< The time of step 0.
  Readings readings;
  Snapshots graphs;  ///< One for all steps, or one for each.
  std::optional<Partition> partition{};
  Locations locations{};
  std::vector<double> node_features{};  ///< `[nodes, Dataset::node_features]`
  /// `[steps, Dataset::covariates]`. It may go on past the last step.
  std::vector<double> covariates{};

  [[nodiscard]] std::int64_t steps() const { return readings.steps(); }
  [[nodiscard]] std::int64_t nodes() const { return std::ssize(node_ids); }
};

enum class DecimalMark { automatic, point, comma };
/// The last is what dates such as 01/13/2024 show. They say nothing of 05.02.2024.
enum class DateOrder { automatic, day_first, month_first, month_first_except_dots };
enum class Header { automatic, present, absent };
/// What a time that is a bare number counts.
enum class TimeFormat { automatic, steps, unix_time, spreadsheet };
/// What becomes of several readings in one step.
enum class Combine {
  mean,
  sum,
  min,
  max,
  last,
  automatic,  ///< Their mean, but two different ones at the same time are an error.
};
/// What it means that a node has no row at some time.
enum class Absent {
  automatic,  ///< Missing, but an error under `Combine::sum`, where it could as well be zero.
  zero,
  missing,
  skipped,  ///< Missing, but a sum adds whichever of its step's readings there are.
};

/// The schema of a table of signals. What is left open is found from a preview of the file.
/// A time or a node that is spread over columns has their names with commas between.
struct TableLayout {
  std::string time_column{};  ///< `none` says that the table has no times.
  std::string node_column{};  ///< Set for a long table. A wide one has a column for each node.
  std::vector<std::string> value_columns{};
  std::string sequence_column{};
  std::vector<double> missing_values{};
  std::string step{};  ///< Such as `5min`: floors times to that grid.
  DecimalMark decimal = DecimalMark::automatic;
  DateOrder date_order = DateOrder::automatic;
  Header header = Header::automatic;
  TimeFormat time_format = TimeFormat::automatic;
  Combine combine = Combine::automatic;
  std::string time_zone{};  ///< Such as `Europe/Berlin`: where times without an offset were read.
  std::string encoding{};   ///< As iconv names it. Empty means UTF-8.
  std::vector<std::string> ignored_columns{};
  std::vector<std::string> missing_words{};  ///< Text that means no reading, besides the usual.
  /// For rows without times: the time of the first, from which they are `step` apart. Not stored.
  std::string start{};
  Absent absent = Absent::automatic;
  std::string time_pattern{};  ///< As strftime takes it, such as `%d/%m/%y %H`.
  bool times_across = false;   ///< A row for each node, and a column for each time.
  bool hour_ending = false;    ///< A time is the end of its hour, or of its part of an hour.
  std::vector<std::int64_t> skipped_lines{};  ///< From 1. Negative ones count from the end.
  std::vector<std::string> node_ids{};        ///< For the columns of a file that names none.
  std::vector<std::string> ignored_marks{};   ///< Text beside a number, as in `6.1 p` or `5%`.
  std::vector<std::string> ignored_nodes{};   ///< Left out, as the totals that were found are.
  bool keep_totals = false;                   ///< A node that adds up the others stays a node.
  /// For tables beside the signals that are written in their own way. Each gives its `file`, its
  /// time and node column, and what `respell` takes over.
  std::vector<TableLayout> others{};
  std::string file{};  ///< Of one of the `others`: its flag, such as `edges` or `node-features`.
  bool hour_starting = false;  ///< For `respell`: it undoes a model's `hour_ending`. Not stored.

  /// Takes over what `other` says of how text, numbers and times are written.
  void respell(const TableLayout& other);
  bool operator==(const TableLayout&) const = default;
};

/// What was merged, dropped or assumed while reading, as sentences for the user.
using Notes = std::vector<std::string>;

/// Where the training and the validation part end. What is left is the test part.
struct Split {
  /// Shares of one series' steps, or of the independent sequences. Their ends are rounded down.
  double train = 0.7;
  double validation = 0.1;
  /// Instead, of one series: the times at which the validation part and the test part begin.
  std::optional<std::array<std::int64_t, 2>> times{};

  bool operator==(const Split&) const = default;
};

struct Dataset {
  std::vector<std::string> features;  ///< None for a graph alone.
  // With braces here, GCC 12 warns of an uninitialised string wherever a dataset is made.
  Cadence cadence = Cadence();
  std::vector<Sequence> sequences;
  /// Whether the sequences are independent ones, which are split whole. Else there is one.
  bool independent = false;
  TableLayout layout{};  ///< Of the table that it came from, so that a fresh one can be read alike.
  /// The names of `Edge::type` 0, 1 and so on. None if the edges are all of one unnamed type.
  std::vector<std::string> edge_types{};
  Notes notes{};
  /// A name for each feature that the edges carry. None if they have no names, or no features.
  std::vector<std::string> edge_features{};
  std::vector<Attribute> node_features{};  ///< What does not change for a node.
  std::vector<Attribute> covariates{};     ///< What all nodes share at a step.
  /// A line for each table that was read: its dialect, its header and its columns' roles.
  std::vector<std::string> schemas{};
  /// A dataset's file does not hold it. A model's does, and `evaluate` follows that one.
  Split split{};
  /// If the graph was made from the readings: from how many steps, counted from the start of the
  /// first sequence. No split may validate or test on those.
  std::int64_t correlated_steps = 0;

  /// Summed over the sequences.
  [[nodiscard]] std::int64_t nodes() const;
  /// Throws unless the parts fit each other.
  void validate() const;
  /// One sequence on one graph with every node present, so windows batch as a dense tensor.
  [[nodiscard]] bool regular() const;
};

/// The same data with the named features alone, in that order. Throws for an unknown name.
[[nodiscard]] Dataset with_features(Dataset dataset, const std::vector<std::string>& names);

/// Gives each sequence a balanced partition, and returns each shard's sizes, summed over them.
std::vector<ShardSize> partition_dataset(Dataset& dataset, int shards, PartitionBy by);

struct DatasetSummary {
  std::int64_t sequences = 0;
  std::int64_t nodes = 0;  ///< Summed over the sequences.
  std::int64_t steps = 0;  ///< Summed over the sequences.
  std::int64_t edges = 0;  ///< Of the largest snapshot.
  std::int64_t cells = 0;
  std::int64_t observed = 0;
  std::int64_t isolated = 0;  ///< Nodes that never have an edge to or from another.
  /// The fewest, mean and most edges that reach a node from others, in the largest snapshot.
  std::int64_t least_degree = 0;
  double mean_degree = 0;
  std::int64_t most_degree = 0;
  bool changing_graph = false;
  std::vector<double> mean;  ///< For each feature, over observed cells; NaN if there are none.
};

[[nodiscard]] DatasetSummary summarise(const Dataset& dataset);

}  // namespace halograph
