#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "import/matrix.hpp"
#include "import/npy.hpp"
#include "import/numbers.hpp"

// Matrix Market's and SciPy's files.
namespace halograph {
namespace {

/// Collects entries whose row and column count from `first`.
struct SparseCells {
  Measure measure;
  const Sources& sources;
  Matrix matrix;
  std::int64_t first = 0;
  std::int64_t nodes = 0;
  std::int64_t line = 0;

  [[noreturn]] void fail(std::string_view what) const { fail_at(matrix.list.path, line, what); }

  [[nodiscard]] std::int64_t within(double value, std::int64_t least, std::int64_t most) const {
    if (value >= static_cast<double>(least) && value <= static_cast<double>(most) &&
        value == std::floor(value))
      return static_cast<std::int64_t>(value);
    fail(fmt::format("{} is not a whole number from {} to {}", value, least, most));
  }

  /// Nodes cost memory even when no entry names them, so a bare claim of many is refused.
  void claim(double rows, double columns, std::int64_t entries) {
    nodes = within(rows, 1, 1'000'000'000);
    if (rows != columns)
      fail(fmt::format("a graph's matrix is square, but this is {} by {}", rows, columns));
    if (nodes > std::max<std::int64_t>(1'000'000, 100 * entries))
      fail(fmt::format(
          "{} nodes are too many for {} entries: past a million, the limit is 100 for each", nodes,
          entries));
  }

  void add(double row, double column, double value) {
    const auto node = [&](double end) {
      return static_cast<std::int32_t>(within(end, first, nodes - 1 + first) - first);
    };
    const EdgeList::Entry entry{.source = node(row), .target = node(column), .value = value};
    if (measure == Measure::weight && value == 0) return;
    if (measure == Measure::weight && !std::isfinite(value))
      fail(fmt::format("an entry is {}: remove it if it is no edge", value));
    if (measure == Measure::distance || !sources.unweighted)
      check_value(matrix.list.path, line, "an entry", value, measure);
    matrix.list.entries.push_back(entry);
  }

  Matrix finish() {
    matrix.list.ids = numbered_ids(nodes, first);
    return std::move(matrix);
  }
};

/// A Matrix Market file's lines of numbers.
struct NumberLines {
  Text text;
  SparseCells& cells;
  Cutter cutter{text.input(), ' '};
  std::string block{};

  /// None at the end.
  std::vector<double> next() {
    for (std::string_view line; cutter.next(line) || next_block(line);) {
      std::string spaced(line);
      std::ranges::replace_if(
          spaced, [](char c) { return c == '\t' || c == '"'; }, ' ');
      if (!cutter.split(spaced) || cutter.row().cells.empty() || cutter.row()[0].starts_with('%'))
        continue;
      cells.line = cutter.row().line;
      std::vector<double> numbers;
      for (const std::string& word : cutter.row().cells) {
        if (!plain_number(word)) cells.fail(shown(word) + " is not a number");
        numbers.push_back(plain_number(word).value_or(0));
      }
      return numbers;
    }
    return {};
  }

  bool next_block(std::string_view& line) {
    block.clear();
    text.append_to(block);
    cutter.start(block, {0, cutter.place().lines_before});
    return cutter.next(line);
  }
};

}  // namespace

Matrix read_matrix_market(Input input, Measure measure, const Sources& sources, Notes& notes) {
  SparseCells cells{measure, sources, {{input.path()}}, 1, 0, 1};
  NumberLines lines{Text(std::move(input), notes), cells};
  std::string_view banner;
  lines.next_block(banner);
  const std::string kind = lower_case(banner);
  const auto is = [&](const char* word) { return kind.find(word) != std::string::npos; };
  const bool dense = is("array");
  const bool symmetric = is("symmetric");
  if ((!dense && !is("coordinate")) || is("complex") || is("skew") ||
      (!symmetric && !is("general")))
    cells.fail(
        "the matrix must be in coordinate or array form, not complex, and general or symmetric");
  const std::size_t width = dense ? 1 : is("pattern") ? 2 : 3;
  if (width == 2 && measure == Measure::distance)
    cells.fail("a pattern matrix has no distances: give it as --adjacency");
  const std::vector<double> size = lines.next();
  if (size.size() != (dense ? 2 : 3))
    cells.fail("the size line must be rows, columns and, unless it is an array, entries");
  std::int64_t claimed = dense ? 0 : cells.within(size[2], 0, 1'000'000'000);
  cells.claim(size[0], size[1], claimed);
  const std::int64_t nodes = cells.nodes;
  std::optional<MatrixCells> array;
  if (dense) array.emplace(cells.matrix.list.path, nodes, measure, sources);
  if (dense) claimed = symmetric ? nodes * (nodes + 1) / 2 : nodes * nodes;

  // An array has column after column. A symmetric one has only the cells from the diagonal down.
  std::int64_t row = 0;
  std::int64_t column = 0;
  std::int64_t entries = 0;
  for (std::vector<double> entry; !(entry = lines.next()).empty(); ++entries) {
    if (entry.size() != width) cells.fail(fmt::format("an entry needs {} number(s)", width));
    if (entries == claimed) cells.fail("there are more entries than the size line says");
    const double value = width == 2 ? 1 : entry.back();
    if (array) {
      array->add(row, column, value, cells.line);
      if (symmetric && row != column) array->add(column, row, value, cells.line);
      if (++row == nodes) std::tie(row, column) = std::pair(symmetric ? column + 1 : 0, column + 1);
    } else {
      cells.add(entry[0], entry[1], value);
      if (symmetric && entry[0] != entry[1]) cells.add(entry[1], entry[0], value);
    }
  }
  if (entries < claimed)
    cells.fail(fmt::format("the file is cut short: it has {} of {} entries", entries, claimed));
  return array ? array->finish(numbered_ids(nodes, 1), false, notes) : cells.finish();
}

Matrix read_scipy_matrix(const std::filesystem::path& path, Measure measure,
                         const Sources& sources) {
  const auto read = [&](std::string_view name) {
    Input input(path, sources, name);
    NpyArray array(input);
    std::vector<double> all;
    for (auto block = array.next(); !block.empty(); block = array.next())
      all.insert(all.end(), block.begin(), block.end());
    return all;
  };
  SparseCells cells{measure, sources, {{path}}};
  const std::string format = Input(path, sources, "format.npy").read_rest();
  const bool by_columns = format.ends_with("csc");
  if (!by_columns && !format.ends_with("csr") && !format.ends_with("coo"))
    cells.fail("only SciPy's formats csr, csc and coo are read: save matrix.tocsr()");
  const bool coo = format.ends_with("coo");
  const std::vector<double> shape = read("shape.npy");
  const std::vector<double> values = read("data.npy");
  const std::vector<double> inner = read(coo ? "col.npy" : "indices.npy");
  const std::vector<double> outer = read(coo ? "row.npy" : "indptr.npy");
  if (shape.size() != 2) cells.fail("a graph's matrix has two axes");
  cells.claim(shape[0], shape[1], std::ssize(values));
  if (inner.size() != values.size() ||
      std::ssize(outer) != (coo ? std::ssize(values) : cells.nodes + 1) ||
      (!coo &&
       (!std::ranges::is_sorted(outer) || outer.back() != static_cast<double>(values.size()))))
    cells.fail("the sparse matrix is damaged: its arrays do not fit each other");
  for (std::size_t i = 0, run = 0; i < values.size(); ++i) {
    while (!coo && outer[run + 1] <= static_cast<double>(i)) ++run;
    const double major = coo ? outer[i] : static_cast<double>(run);
    cells.add(by_columns ? inner[i] : major, by_columns ? major : inner[i], values[i]);
  }
  return cells.finish();
}

}  // namespace halograph
