#include "import/edge_list.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "import/column_names.hpp"
#include "import/dates.hpp"
#include "import/numbers.hpp"

namespace halograph {
namespace {

using Found = std::vector<std::size_t>;

struct Columns {
  Row header{};
  std::size_t source = 0;
  std::size_t target = 1;
  std::optional<std::size_t> value{};
  std::optional<std::size_t> time{};
  std::optional<std::size_t> sequence{};
  std::optional<std::size_t> type{};
  std::optional<std::size_t> direction{};  ///< Gephi's Type: Directed or Undirected.
  std::size_t width = 2;
  bool libcity = false;
};

Found either(const Found& first, const Found& second) { return first.empty() ? second : first; }

const ColumnNames source_names = {"source", "src",        "from",     "sourceid",
                                  "fromid", "sourcenode", "fromnode", "fromnodeid",
                                  "origin", "originid",   "sender"};
const ColumnNames target_names = {"target",      "dst",           "to",     "targetid",
                                  "toid",        "targetnode",    "tonode", "tonodeid",
                                  "destination", "destinationid", "dest",   "receiver"};

Found source_columns(const Row& row) {
  return either(columns_named(row, {"source"}),
                either(columns_named(row, source_names),
                       columns_starting(row, {"source", "src", "from", "origin"})));
}

Found target_columns(const Row& row) {
  return either(columns_named(row, {"target"}),
                either(columns_named(row, target_names),
                       columns_starting(row, {"target", "dst", "to", "dest", "destination"})));
}

Found weight_columns(const Row& row) {
  return either(columns_named(row, {"weight"}),
                columns_named(row, {"weights", "w", "edgeweight", "linkweight", "adj", "affinity",
                                    "similarity", "strength"}));
}

Found distance_columns(const Row& row) {
  return columns_starting(row, {"cost", "distance", "distances", "dist", "length", "km"});
}

/// Whether a row has a column that was given by name as an end.
bool names_given_end(const Row& row, const Sources& sources) {
  const auto is_there = [&](const std::string& name) {
    return !looks_numeric(name) && !columns_meant(row, name).empty();
  };
  return is_there(sources.source_column) || is_there(sources.target_column);
}

/// Such as u and v, or node1 and node2.
bool are_first_and_second(std::string_view first, std::string_view second) {
  const std::string a = simplified(first);
  std::string b = simplified(second);
  if (b.empty()) return false;
  --b.back();
  return a == b;
}

bool starts_with_header(const CsvTable& table, const EdgeListOptions& options) {
  const std::deque<Row>& rows = table.preview();
  const Row& first = rows[0];
  for (const std::string& end : {options.sources.source_column, options.sources.target_column}) {
    if (!end.empty() && !looks_numeric(end)) return true;
  }
  if (options.is_node && options.is_node(first[0]) && options.is_node(first[1])) return false;
  const auto is_value = [](const std::string& cell) {
    return looks_numeric(cell) || looks_like_date(cell);
  };
  if (std::any_of(first.cells.begin(), first.cells.end(), is_value)) return false;
  if (heads_edges(first)) return true;
  if (options.is_node) return !options.is_node(first[0]) && !options.is_node(first[1]);
  return rows.size() > 1 && std::any_of(rows[1].cells.begin(), rows[1].cells.end(), is_value);
}

/// source target [value] [time]. Events always have the time.
Columns unnamed_columns(const CsvTable& table, const EdgeListOptions& options) {
  const bool events = options.events;
  const Row& first = table.preview()[0];
  Columns columns{.width = first.cells.size()};
  if (columns.width < (events ? 3 : 2) || columns.width > 4) {
    table.fail(first.line, fmt::format("the row has {} cell(s). Without a header the columns must "
                                       "be source, target, then optionally weight, then {}time{}",
                                       columns.width, events ? "" : "optionally ",
                                       events ? "" : ". Give a matrix as --adjacency"));
  }
  const bool dated = columns.width == 3 && looks_like_date(first[2]);
  if (events || dated || columns.width == 4) columns.time = columns.width - 1;
  if (columns.width > 2 && columns.time != 2) columns.value = 2;
  const auto differs = [](const std::string& given, std::optional<std::size_t> column) {
    return !given.empty() && (!column || given != std::to_string(*column + 1));
  };
  if (options.sources.source_column == "2") std::swap(columns.source, columns.target);
  if (differs(options.sources.source_column, columns.source) ||
      differs(options.sources.target_column, columns.target) ||
      differs(options.sources.weight_column, columns.value) ||
      (events && differs(options.sources.layout.time_column, columns.time))) {
    table.fail(first.line,
               "without a header the columns are source, target, weight and time, in that order: "
               "add a header to choose others");
  }
  return columns;
}

class HeaderReader {
 public:
  HeaderReader(CsvTable& table, const EdgeListOptions& options, Notes& notes)
      : table_(table), options_(options), notes_(notes), header_(columns_.header) {
    table.next(header_);
    if (!table.preview().empty()) sample_ = table.preview()[0];
    columns_.width = header_.cells.size();
    used_.resize(columns_.width);
  }

  Columns read() {
    const Sources& sources = options_.sources;
    columns_.libcity = take(columns_named(header_, {"relid"})).has_value();
    columns_.value = take_given(sources.weight_column);
    find_ends();
    const auto named = [&](const std::string& name) {
      return looks_numeric(name) ? Found() : columns_meant(header_, name);
    };
    // Beside signals, the name is that of their column, which the edges need not share.
    Found times = options_.events && !sources.layout.time_column.empty()
                      ? Found{require_column(table_, header_, sources.layout.time_column)}
                      : named(sources.layout.time_column);
    if (times.empty()) times = time_columns(header_);
    columns_.time = take(times);
    columns_.sequence =
        take(either(named(sources.layout.sequence_column), columns_named(header_, {"sequence"})));
    // LibCity's type says what the ids refer to.
    if (columns_.libcity) take(columns_named(header_, {"type"}));
    columns_.type = take(columns_named(header_, {"type", "edgetype", "relation", "reltype"}));
    if (columns_.type && is_one_of(sample_[*columns_.type], {"directed", "undirected"}))
      std::swap(columns_.type, columns_.direction);
    if (!columns_.value && options_.measure == Measure::distance)
      columns_.value = take(distance_columns(header_));
    if (!columns_.value) columns_.value = take(weight_columns(header_));
    account_for_the_rest();
    if (options_.events && !columns_.time)
      table_.fail(header_.line, "events need a time column: name it time, or give --time-column");
    return columns_;
  }

 private:
  std::optional<std::size_t> take(Found found) {
    std::erase_if(found, [&](std::size_t column) { return used_[column]; });
    const auto column = at_most_one(table_, header_, found);
    if (column) used_[*column] = true;
    return column;
  }

  std::optional<std::size_t> take_given(const std::string& name) {
    return name.empty() ? std::nullopt : take({require_column(table_, header_, name)});
  }

  /// `from_date` is no end.
  std::optional<std::size_t> take_end(Found found) {
    std::erase_if(found, [&](std::size_t column) {
      return used_[column] || looks_like_date(sample_[column]) ||
             looks_like_time_of_day(sample_[column]);
    });
    if (found.size() > 1) refuse_ends();
    return take(found);
  }

  [[noreturn]] void refuse_ends() const {
    table_.fail(header_.line,
                fmt::format("it is not clear which columns are the two ends of an edge: give "
                            "--source-column and --target-column. The columns are {}",
                            shown(header_.cells)));
  }

  /// How many of the columns that are left could hold nodes.
  [[nodiscard]] int unknown_columns() const {
    int unknown = 0;
    for (std::size_t column = 0; column < columns_.width; ++column) {
      const Row alone{.cells = {header_.cells[column]}};
      if (!used_[column] && !header_[column].empty() && weight_columns(alone).empty() &&
          distance_columns(alone).empty() && !looks_like_date(sample_[column]) &&
          time_columns(alone).empty())
        ++unknown;
    }
    return unknown;
  }

  /// Whether the first names count up, such as u and v.
  [[nodiscard]] bool starts_with_pair(std::size_t first) const {
    return columns_.width >= first + 2 && !used_[first] && !used_[first + 1] &&
           are_first_and_second(header_[first], header_[first + 1]);
  }

  void find_ends() {
    const Sources& sources = options_.sources;
    std::optional<std::size_t> source = take_given(sources.source_column);
    std::optional<std::size_t> target = take_given(sources.target_column);
    if (sources.source_column.empty()) source = take_end(source_columns(header_));
    if (sources.target_column.empty()) target = take_end(target_columns(header_));
    // pandas writes its row numbers under no name.
    const std::size_t first = header_[0].empty() ? 1 : 0;
    const bool unnamed = !source && !target && starts_with_pair(first);
    if (unnamed) std::tie(source, target) = std::pair(take({first}), take({first + 1}));
    if (!source || !target) refuse_ends();
    columns_.source = *source;
    columns_.target = *target;
    if (!sources.source_column.empty() && !sources.target_column.empty()) return;

    const std::string_view from = header_[*source];
    const std::string_view to = header_[*target];
    if (is_one_of(from, source_names) && is_one_of(to, target_names)) return;
    // `from_stop` and `to_stop` are a pair. `source` and `to_pay` are one only for want of others.
    const bool given = !sources.source_column.empty() || !sources.target_column.empty();
    const bool pair = !unnamed && after_first_word(from) == after_first_word(to);
    if (!pair && !given && unknown_columns() >= 2) refuse_ends();
    notes_.push_back(fmt::format("Edges run from {} to {}.", shown(from), shown(to)));
  }

  void account_for_the_rest() {
    Found numeric;
    for (std::size_t column = 0; column < columns_.width; ++column) {
      if (!used_[column] && looks_numeric(sample_[column]) &&
          !is_one_of(header_[column], {"", "id", "edgeid", "index", "unnamed:0"}))
        numeric.push_back(column);
    }
    if (!columns_.value && options_.measure == Measure::distance && numeric.size() == 1)
      columns_.value = take(numeric);
    if (!columns_.value && !numeric.empty() && options_.measure == Measure::weight &&
        !options_.sources.unweighted) {
      const Found distances = distance_columns(header_);
      table_.fail(header_.line,
                  distances.empty()
                      ? fmt::format("column {} may or may not be the weights: give it as "
                                    "--weight-column, or give --unweighted",
                                    shown(header_[numeric[0]]))
                      : fmt::format("column {} holds distances, but a weight grows with closeness: "
                                    "give the file as --distances, or give --unweighted",
                                    shown(header_[distances[0]])));
    }
    std::vector<std::string> unused;
    for (std::size_t column = 0; column < columns_.width; ++column) {
      if (!used_[column] && !header_[column].empty()) unused.push_back(header_.cells[column]);
    }
    if (!unused.empty())
      notes_.push_back(fmt::format("The edges' column(s) {} are not used.", shown(unused)));
  }

  CsvTable& table_;
  const EdgeListOptions& options_;
  Notes& notes_;
  Columns columns_;
  Row& header_;
  Row sample_;
  std::vector<bool> used_;
};

/// NumPy and pandas write numbered nodes as 7.0 or 7.000e+00 once they share an array with weights.
std::vector<std::string> without_decimals(const std::vector<std::string>& ids,
                                          const EdgeListOptions& options) {
  if (ids.empty() || (options.is_node && options.is_node(ids[0]))) return ids;
  Interner whole;
  for (const std::string& id : ids) {
    const auto value = id.find('.') == std::string::npos ? std::nullopt : whole_number(id);
    if (!value) return ids;
    whole.intern(std::to_string(*value));
  }
  return whole.texts().size() == ids.size() ? whole.texts() : ids;
}

/// An edge from a node such as #news looks like a comment at the top of a file.
void require_no_lost_edge(const CsvTable& table, const EdgeList& list,
                          const EdgeListOptions& options, std::size_t width) {
  const Row comment = table.last_comment();
  if (comment.cells.size() != width || comment[0].size() < 2 || comment[0][1] == ' ') return;
  const auto marked = [&](const std::string& id) { return id[0] == comment[0][0]; };
  if (std::ranges::any_of(list.ids, marked) || (options.is_node && options.is_node(comment[0]))) {
    table.fail(comment.line,
               "this line could be a comment or an edge: put a header, such as source,target, "
               "above the first edge");
  }
}

/// Where ids are words, a header of unknown names looks like an edge between two nodes of its own.
void require_no_lone_first_edge(const EdgeList& list) {
  if (list.entries.size() < 2 || list.ids.size() < 3 || looks_numeric(list.ids[0])) return;
  const auto joins_first = [](const EdgeList::Entry& entry) {
    return entry.source < 2 || entry.target < 2;
  };
  if (std::any_of(list.entries.begin() + 1, list.entries.end(), joins_first)) return;
  fail_at(list.path, list.entries[0].line,
          fmt::format(
              "{} and {} could be two nodes or the names of the columns: give them as "
              "--source-column and --target-column, or if they are nodes, give --source-column 1",
              shown(list.ids[0]), shown(list.ids[1])));
}

/// Nothing but the values themselves says what an unnamed column is.
void check_unnamed_weights(const EdgeList& list, Notes& notes) {
  const auto loop = [](const EdgeList::Entry& entry) { return entry.source == entry.target; };
  const auto& entries = list.entries;
  if (std::any_of(entries.begin(), entries.end(), loop) &&
      std::none_of(entries.begin(), entries.end(),
                   [&](auto& entry) { return loop(entry) && entry.value != 0; }) &&
      std::any_of(entries.begin(), entries.end(), [](auto& entry) { return entry.value > 0; })) {
    refuse_distances(list.path, "the third column is 0 from each node to itself");
  }
  notes.emplace_back(
      "The edges' third column was taken for weights, which grow with closeness. Give distances as "
      "--distances.");
}

}  // namespace

bool heads_edges(const Row& row) {
  return !source_columns(row).empty() && !target_columns(row).empty();
}

bool heads_distances(const Row& row) {
  return weight_columns(row).empty() && !distance_columns(row).empty();
}

void check_value(const std::filesystem::path& path, std::int64_t line, std::string_view edge,
                 double value, Measure measure) {
  if (value >= 0 && (measure == Measure::distance || std::isfinite(value))) return;
  const std::string found = std::isnan(value) ? "missing or NaN" : fmt::to_string(value);
  if (measure == Measure::distance)
    fail_at(path, line,
            fmt::format("the distance of {} is {}, but must be 0 or more. Correct it, or remove it",
                        edge, found));
  fail_at(path, line,
          fmt::format("the weight of {} is {}, but must be finite and not negative. Correct it, or "
                      "give --unweighted",
                      edge, found));
}

void refuse_distances(const std::filesystem::path& path, std::string_view sign) {
  fail_at(path, 0,
          fmt::format("{}, as distances are. Give the file as --distances, or add --affinities if "
                      "larger values do mean closer nodes",
                      sign));
}

EdgeList read_edge_list(CsvTable& table, const EdgeListOptions& options, Notes& notes) {
  const Sources& sources = options.sources;
  table.find_start(
      [&](const Row& row) {
        return (heads_edges(row) || names_given_end(row, sources)) &&
               std::none_of(row.cells.begin(), row.cells.end(), looks_numeric);
      },
      notes);
  const bool named = starts_with_header(table, options);
  const Columns columns =
      named ? HeaderReader(table, options, notes).read() : unnamed_columns(table, options);
  const bool distances = options.measure == Measure::distance;
  if (distances && !columns.value)
    table.fail(0,
               "no column is known for the distances: name it distance, or give --weight-column");
  const bool valued = columns.value && (distances || !sources.unweighted);
  const std::size_t value_column = columns.value.value_or(columns.width);
  NumberReader numbers(table, {value_column}, sources.layout.decimal);
  EdgeList list;
  list.path = table.path();
  if (columns.time) list.times.emplace(list.path, columns.header[*columns.time]);
  Interner ids;
  Interner sequences;
  Interner types;

  for (Row row; table.next(row);) {
    table.require_within(row, columns.width);
    if (row[columns.source].empty() || row[columns.target].empty())
      table.fail(row.line, "an edge needs a source and a target");
    if (columns.type && row[*columns.type].empty()) table.fail(row.line, "the edge has no type");
    EdgeList::Entry entry{.source = ids.intern(row[columns.source]),
                          .target = ids.intern(row[columns.target]),
                          .line = static_cast<std::int32_t>(row.line)};
    if (columns.time) entry.time = list.times->add(row[*columns.time], row.line);
    if (columns.sequence) entry.sequence = sequences.intern(row[*columns.sequence]);
    if (columns.type) entry.type = types.intern(row[*columns.type]);
    if (valued) {
      entry.value = numbers.read(row, value_column, named ? columns.header[value_column] : "3",
                                 distances ? "Correct it" : "Correct it, or give --unweighted");
      check_value(list.path, row.line, "this edge", entry.value, options.measure);
    }
    // LibCity lists every pair, with weight 0 where there is no link.
    if (columns.libcity && !distances && columns.value && plain_number(row[value_column]) == 0)
      continue;
    list.entries.push_back(entry);
    if (!columns.direction || entry.source == entry.target ||
        !is_one_of(row[*columns.direction], {"undirected"}))
      continue;
    std::swap(entry.source, entry.target);
    list.entries.push_back(entry);
  }
  list.ids = without_decimals(ids.texts(), options);
  if (!named) require_no_lost_edge(table, list, options, columns.width);
  if (!named && !options.is_node && columns.width == 2 && sources.source_column.empty())
    require_no_lone_first_edge(list);
  list.sequences = sequences.texts();
  OrderedIds ordered(types.texts());
  list.types = std::move(ordered.ids);
  for (EdgeList::Entry& entry : list.entries)
    entry.type = columns.type ? ordered.positions[entry.type] : 0;
  if (!named && valued && !distances && !options.events && !sources.affinities)
    check_unnamed_weights(list, notes);
  return list;
}

}  // namespace halograph
