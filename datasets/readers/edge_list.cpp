#include "readers/edge_list.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "readers/numbers.hpp"
#include "readers/signals.hpp"

namespace halograph {
namespace {

using Name = std::string_view;
constexpr auto source_names =
    std::to_array<Name>({"source", "src", "from", "source_id", "from_id", "source_node",
                         "from_node", "fromnodeid", "origin", "sender"});
constexpr auto target_names =
    std::to_array<Name>({"target", "dst", "to", "target_id", "to_id", "target_node", "to_node",
                         "tonodeid", "destination", "dest", "receiver"});
constexpr auto weight_names = std::to_array<Name>({"weight", "weights", "w", "edge_weight"});
constexpr auto distance_names = std::to_array<Name>({"cost", "distance", "dist", "length"});
constexpr auto type_names = std::to_array<Name>({"type", "edge_type", "relation"});

struct Columns {
  std::size_t source = 0;
  std::size_t target = 1;
  std::optional<std::size_t> weight;
  std::optional<std::size_t> time;
  std::optional<std::size_t> sequence;
  std::optional<std::size_t> type;
  std::size_t width = 2;
};

bool starts_with_header(const CsvTable& table, const EdgeListOptions& options) {
  const std::deque<Row>& rows = table.preview();
  const Row& first = rows[0];
  if (!columns_named(first, source_names).empty() && !columns_named(first, target_names).empty()) {
    return true;
  }
  if (options.is_node && (options.is_node(first[0]) || options.is_node(first[1]))) return false;
  for (std::size_t column = 0; column < first.cells.size(); ++column) {
    if (looks_numeric(first[column]) || looks_like_date(first[column])) return false;
  }
  const auto numeric = [](const std::string& cell) { return looks_numeric(cell); };
  return options.is_node ||
         (rows.size() > 1 && std::any_of(rows[1].cells.begin(), rows[1].cells.end(), numeric));
}

/// source target [weight] [time]. Events always have the time.
Columns unnamed_columns(const CsvTable& table, bool events) {
  const Row& first = table.preview()[0];
  Columns columns{.width = first.cells.size()};
  if (columns.width < (events ? 3 : 2) || columns.width > 4) {
    table.fail(first.line,
               fmt::format("the row has {} cell(s). Without a header the columns must be source, "
                           "target, then optionally weight, then {}time",
                           columns.width, events ? "" : "optionally "));
  }
  const bool dated = columns.width == 3 && looks_like_date(first[2]);
  if (events || dated || columns.width == 4) columns.time = columns.width - 1;
  if (columns.width > 2 && columns.time != 2) columns.weight = 2;
  return columns;
}

Columns named_columns(const CsvTable& table, const Row& header, const EdgeListOptions& options,
                      Notes& notes) {
  const TableLayout& layout = options.sources.layout;
  std::vector<bool> used(header.cells.size() + 2);
  const auto find = [&](Name own, ColumnNames usual) -> std::optional<std::size_t> {
    std::vector<std::size_t> found = columns_named(header, {&own, 1});
    if (found.empty()) found = columns_named(header, usual);
    if (found.size() > 1) {
      table.fail(header.line, fmt::format("columns {} and {} mean the same: rename or remove one",
                                          shown(header[found[0]]), shown(header[found[1]])));
    }
    if (found.empty()) return std::nullopt;
    used[found[0]] = true;
    return found[0];
  };
  const auto source = find("source", source_names);
  const auto target = find("target", target_names);
  Columns columns{.weight = find("weight", weight_names),
                  .time = find(layout.time_column, time_names),
                  .sequence = find(layout.sequence_column, std::array<Name, 1>{"sequence"}),
                  .type = find("type", type_names),
                  .width = header.cells.size()};
  if (source && target) {
    std::tie(columns.source, columns.target) = std::pair(*source, *target);
  } else if (used[0] || used[1] || columns.width < 2) {
    table.fail(header.line, "an edge list needs columns named source and target");
  } else {
    used[0] = used[1] = true;
    notes.push_back(fmt::format("Edges run from {} to {}.", shown(header[0]), shown(header[1])));
  }

  for (std::size_t column = 0; column < columns.width; ++column) {
    if (used[column] || header[column].empty()) continue;
    const bool numeric = !table.preview().empty() && looks_numeric(table.preview()[0][column]);
    if (numeric && !columns.weight && !options.sources.unweighted) {
      const auto distances = columns_named(header, distance_names);
      table.fail(
          header.line,
          fmt::format("column {} {}. Name a column of strengths weight, or give --unweighted",
                      shown(header[distances.empty() ? column : distances[0]]),
                      distances.empty() ? "may or may not be the weights"
                                        : "holds distances, but a weight grows with closeness"));
    }
    notes.push_back(fmt::format("The edges' column {} is not used.", shown(header[column])));
  }
  return columns;
}

Columns read_header(CsvTable& table, const EdgeListOptions& options, Notes& notes) {
  if (const std::int64_t skipped = table.skip_title(source_names); skipped > 0) {
    notes.push_back(
        fmt::format("Skipped {} row(s) above the table in {}.", skipped, table.path().string()));
  }
  if (!starts_with_header(table, options)) return unnamed_columns(table, options.events);
  Row header;
  table.next(header);
  const Columns columns = named_columns(table, header, options, notes);
  if (options.events && !columns.time) {
    table.fail(header.line, "events need a time column: name it time, or give --time-column");
  }
  return columns;
}

}  // namespace

void check_weight(const std::filesystem::path& path, std::int64_t line, std::string_view edge,
                  double weight) {
  if (std::isfinite(weight) && weight >= 0) return;
  fail_at(path, line,
          fmt::format("the weight of {} is {}, but must be finite and not negative. Correct it, or "
                      "give --unweighted",
                      edge, std::isnan(weight) ? "missing or NaN" : fmt::to_string(weight)));
}

EdgeList read_edge_list(const std::filesystem::path& path, const EdgeListOptions& options,
                        Notes& notes) {
  CsvTable table(path);
  const Columns columns = read_header(table, options, notes);
  const bool weighted = columns.weight && !options.sources.unweighted;
  const NumberReader numbers(table, {columns.weight.value_or(columns.width)},
                             options.sources.layout.decimal);
  EdgeList list{.path = path};
  if (columns.time) list.times.emplace(path);
  Interner types;

  for (Row row; table.next(row);) {
    if (row.cells.size() > columns.width) {
      table.fail(row.line, fmt::format("the row has {} cells, but the table has {} columns",
                                       row.cells.size(), columns.width));
    }
    if (row[columns.source].empty() || row[columns.target].empty()) {
      table.fail(row.line, "an edge needs a source and a target");
    }
    EdgeList::Entry entry{.source = list.ids.intern(row[columns.source]),
                          .target = list.ids.intern(row[columns.target]),
                          .line = row.line};
    if (columns.time) entry.time = list.times->add(row[*columns.time], row.line);
    if (columns.sequence) entry.sequence = list.sequences.intern(row[*columns.sequence]);
    if (columns.type) entry.type = types.intern(row[*columns.type]);
    if (weighted) {
      const auto plain = plain_number(row[*columns.weight]);
      entry.weight =
          plain && std::isinf(*plain) ? *plain : numbers.read(row, *columns.weight, "weight");
      check_weight(path, row.line, "this edge", entry.weight);
    }
    list.entries.push_back(entry);
  }
  if (columns.type) {
    std::vector<std::int32_t> positions;
    std::tie(list.types, positions) = order_ids(types);
    for (EdgeList::Entry& entry : list.entries) entry.type = positions[entry.type];
  }
  return list;
}

std::pair<std::vector<std::string>, std::vector<std::int32_t>> order_ids(const Interner& names) {
  const std::vector<std::string>& texts = names.texts();
  std::vector<std::int32_t> positions(texts.size());
  std::vector<std::int32_t> order(texts.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(),
            [&](auto a, auto b) { return id_before(texts[a], texts[b]); });
  std::vector<std::string> ids;
  for (const std::int32_t id : order) {
    positions[id] = static_cast<std::int32_t>(ids.size());
    ids.push_back(texts[id]);
  }
  return {ids, positions};
}

}  // namespace halograph
