#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "import/matrix.hpp"
#include "import/numbers.hpp"

// A matrix as text, with or without the nodes' ids along its top and its left side.
namespace halograph {
namespace {

bool is_label(const std::string& cell) { return !looks_numeric(cell) && !means_missing(cell); }

/// Whether the second row starts with one of the first row's cells, after an empty or text corner.
bool has_both_labels(const std::deque<Row>& rows) {
  if (rows.size() < 2 || looks_numeric(rows[0][0])) return false;
  const std::vector<std::string>& top = rows[0].cells;
  const auto heads_a_column = [&](const Row& row) {
    return !row[0].empty() && std::find(top.begin() + 1, top.end(), row[0]) != top.end();
  };
  return rows[1].cells.size() <= top.size() &&
         std::all_of(rows.begin() + 1, rows.end(), heads_a_column);
}

struct Labels {
  std::vector<std::string> top;
  bool left = false;
};

Labels read_labels(Table& table) {
  const std::deque<Row>& rows = table.preview();
  const bool both = has_both_labels(rows);
  const Row& first = rows[0];
  // R's header has no cell above the rows' names.
  const bool cornerless = rows.size() > 1 && rows[1].width == first.width + 1;
  Labels labels{.left = both || cornerless || is_label(rows.back().cells[0])};
  if (!both && !cornerless &&
      std::none_of(first.cells.begin() + (labels.left ? 1 : 0), first.cells.end(), is_label))
    return labels;
  Row header;
  table.next(header);
  labels.top.assign(header.cells.begin() + (labels.left && !cornerless ? 1 : 0),
                    header.cells.end());
  if (rows.empty()) table.fail(header.line, "there are no rows below the header");
  return labels;
}

/// The top's ids are names of columns, whose letter case does not count.
std::int32_t number_of(const std::string& id, Interner& ids, const std::vector<std::string>& top) {
  const std::int32_t alike = ids.find(id) < 0 ? match_names({id}, top, true)[0] : -1;
  return alike < 0 ? ids.intern(id) : alike;
}

}  // namespace

bool looks_like_matrix(const Table& table) {
  const std::deque<Row>& rows = table.preview();
  if (std::any_of(rows.begin(), rows.end(), heads_edges)) return false;
  const std::size_t width = rows.back().cells.size();
  if (width > 4 || (rows.size() == rows[0].cells.size() && has_both_labels(rows))) return true;
  if (rows.size() != width && rows.size() != width + 1) return false;
  for (std::size_t i = 0; i < width; ++i) {
    const Row& row = rows[rows.size() - width + i];
    if (plain_number(row[i]) != 0 || std::any_of(row.cells.begin(), row.cells.end(), is_label))
      return false;
  }
  return true;
}

Matrix read_text_matrix(Table& table, Measure measure, const Sources& sources, Notes& notes) {
  table.find_start([](const Row& /*row*/) { return false; });
  if (heads_edges(table.preview()[0]))
    table.fail(table.preview()[0].line, "this is an edge list: give it as --edges or --distances");
  const Labels labels = read_labels(table);
  const std::size_t indent = labels.left ? 1 : 0;
  const std::size_t width = labels.top.empty() ? table.unnamed_width() : labels.top.size() + indent;
  const auto nodes = static_cast<std::int64_t>(width - indent);
  MatrixCells cells(table.path(), nodes, measure, sources);
  std::vector<std::size_t> columns(nodes);
  std::iota(columns.begin(), columns.end(), indent);
  NumberReader numbers(table, columns);
  const std::vector<std::string> names = labels.top.empty() ? numbered_ids(nodes, 1) : labels.top;
  Interner ids;
  for (const std::string& id : labels.top) ids.intern(id);
  if (ids.texts().size() < labels.top.size()) table.fail(0, "two columns have the same name");

  // Numbers along the top show to be ids only by making one row too many.
  const std::vector<std::string> first_row = table.preview()[0].cells;
  const std::int64_t most = nodes + (labels.left || !labels.top.empty() ? 0 : 1);
  std::vector<bool> seen(most);
  std::int64_t count = 0;
  const auto refuse_shape = [&](std::int64_t line, std::string_view rows) {
    table.fail(line, fmt::format("a graph's matrix is square, but this has {} columns and {} rows. "
                                 "Give a list of edges as --edges",
                                 nodes, rows));
  };
  for (Row row; table.next(row); ++count) {
    if (count >= most) refuse_shape(row.line, "more");
    if (row.cells.size() > width || row.width < width) table.fail_width(row, width);
    const std::int64_t source = labels.left ? number_of(row.cells[0], ids, labels.top) : count;
    if (source >= most || seen[source])
      table.fail(row.line,
                 fmt::format("the row's name {} is no column's, or comes twice", shown(row[0])));
    seen[source] = true;
    for (std::int64_t target = 0; target < nodes; ++target) {
      const std::string_view cell = row[columns[target]];
      const auto value = cell.empty() ? std::nullopt : numbers.parse(cell, row.line, names[target]);
      if (!value && !cell.empty())
        refuse_cell(table, row.line, cell, names[target], "is not a number");
      if (!value || !cells.add(source, target, *value, row.line))
        table.input().excuse(std::min<std::int64_t>(std::ssize(cell) + 1, 32));
    }
  }
  if (count < nodes || nodes == 0) refuse_shape(0, fmt::to_string(count));
  if (count > nodes) {
    for (const std::string& id : first_row) ids.intern(id);
    const auto whole = [](const std::string& id) {
      return id.find_first_not_of("0123456789") == std::string::npos && !id.empty();
    };
    if (std::ssize(ids.texts()) != nodes || !std::all_of(first_row.begin(), first_row.end(), whole))
      refuse_shape(0, fmt::to_string(count));
    cells.drop_first_row();
  }
  const bool labelled = !ids.texts().empty();
  return cells.finish(labelled ? ids.texts() : numbered_ids(nodes), labelled, notes);
}

}  // namespace halograph
