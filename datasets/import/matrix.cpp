#include "import/graphs.hpp"

// A graph's matrix: NumPy's, SciPy's, Matrix Market's, or a table with or without the nodes' ids
// along its top and its left side.
namespace halograph {
namespace {

bool is_loop(const Edge& edge) { return edge.source == edge.target; }

/// Collects a square matrix's cells, of which those that mean no link cost no memory.
class MatrixCells {
 public:
  std::int64_t nodes = 0;
  std::int64_t line = 0;  ///< For messages.

  /// Throws if the size is over the limits. A sparse matrix says how many `entries` it has.
  MatrixCells(Input& input, double rows, double columns, std::optional<double> entries = {},
              std::int64_t on_line = 0)
      : line(on_line), input_(input), dense_(!entries) {
    nodes = within(rows, 1, 1'000'000'000);
    if (rows != columns)
      fail_at(input.path, line, "a graph's matrix is square, but this is {} by {}", rows, columns);
    if (dense_ && nodes > most_dense_nodes)
      fail_at(
          input.path, 0,
          "{} rows are more than a dense matrix's limit of 50,000: give an edge list or a sparse "
          "Matrix Market file",
          nodes);
    // Nodes cost memory even when no entry names them, so a bare claim of many is refused.
    if (entries &&
        nodes > std::max<std::int64_t>(1'000'000, 100 * within(*entries, 0, 1'000'000'000)))
      fail_at(input.path, line,
              "{} nodes are too many for {} entries: past a million, the limit is 100 for each",
              nodes, *entries);
  }

  /// Throws unless the number is whole and within those bounds.
  [[nodiscard]] std::int64_t within(double number, std::int64_t least, std::int64_t most) const {
    if (number >= static_cast<double>(least) && number <= static_cast<double>(most) &&
        number == std::floor(number))
      return static_cast<std::int64_t>(number);
    fail_at(input_.path, line, "{} is not a whole number from {} to {}", number, least, most);
  }

  /// `bytes` are those that the cell takes in the file.
  void add(std::int64_t row, std::int64_t column, double value, std::int64_t bytes = 0) {
    const bool link = distances_
                          ? !dense_ || (value < HUGE_VAL && (value != 0 || ++zeros_ <= 2 * nodes))
                          : value != 0;
    if (!link) return input_.excuse(bytes);
    // NaN and infinity often stand for no link, so --unweighted must not make edges of them.
    if (!distances_ && !std::isfinite(value))
      fail_at(
          input_.path, line,
          "entry [{}, {}] is {}: put 0 where there is no edge, or give distances as --distances",
          row, column, value);
    if (!(value >= 0) && (distances_ || !sources_.unweighted))
      refuse_value(input_.path, line, fmt::format("entry [{}, {}]", row, column), value,
                   distances_);
    edges_.push_back(
        {NodeId{static_cast<std::int32_t>(row)}, NodeId{static_cast<std::int32_t>(column)}, value});
  }

  /// Moves each row to the one that `row_of` gives, or drops it for -1.
  void renumber(const Codes& row_of) {
    for (Edge& edge : edges_) {
      edge.source = NodeId{row_of[number(edge.source)]};
      if (number(edge.source) < 0 && edge.weight == 0) --zeros_;
    }
    std::erase_if(edges_, [](const Edge& edge) { return number(edge.source) < 0; });
  }

  /// Throws if it was given as weights, but has the look of distances.
  EdgeList finish(Texts ids, bool labelled = false) {
    if (dense_ && distances_) settle_zero_distances();
    if (dense_ && !distances_ && !sources_.affinities && !sources_.unweighted)
      check_not_distances();
    EdgeList list{{input_.path, std::ssize(edges_)}, std::move(ids), labelled};
    for (const Edge& edge : edges_) {
      list[Role::source].codes.push_back(number(edge.source));
      list[Role::target].codes.push_back(number(edge.target));
      list.values.push_back(edge.weight);
    }
    return list;
  }

 private:
  /// A few zeros among distances are nodes at one place. Many stand for no link.
  void settle_zero_distances() {
    std::erase_if(edges_, [](const Edge& edge) { return edge.weight == 0 && is_loop(edge); });
    const std::int64_t zeros = std::ranges::count(edges_, 0, &Edge::weight);
    const bool few = zeros_ <= 2 * nodes && 11 * zeros < std::ssize(edges_);
    if (!few) std::erase_if(edges_, [](const Edge& edge) { return edge.weight == 0; });
    if (zeros > 0)
      input_.draft.note("Zeros off the diagonal were taken for {}.",
                        few ? "nodes at one place" : "no link");
    for (std::int32_t node = 0; node < nodes; ++node)
      edges_.push_back({NodeId{node}, NodeId{node}, 0});
  }

  void check_not_distances() const {
    if (nodes < 3 || 10 * std::ssize(edges_) < 9 * nodes * (nodes - 1) ||
        std::ranges::any_of(edges_, is_loop))
      return;
    const auto [least, most] = std::ranges::minmax(edges_, {}, &Edge::weight);
    if (least.weight == most.weight) return;
    if (most.weight > 1)
      refuse_distances(input_.path,
                       "the matrix is 0 on its diagonal and positive nearly everywhere else");
    input_.draft.note(
        "The matrix was taken for weights, which grow with closeness. Give distances as "
        "--distances.");
  }

  Input& input_;
  const Sources& sources_ = input_.draft.sources;
  bool distances_ = !sources_.distances.empty();
  bool dense_;
  std::vector<Edge> edges_;
  std::int64_t zeros_ = 0;  ///< Among distances. Only the first are kept, since they may be real.
};

EdgeList read_scipy_matrix(Input& archive) {
  const auto read = [&](std::string_view name) {
    Input input(archive.draft, archive.path, name);
    return NpyArray(input).read_rest();
  };
  const std::string format = Input(archive.draft, archive.path, "format.npy").read_rest();
  const bool by_columns = format.ends_with("csc");
  const bool coo = format.ends_with("coo");
  if (!by_columns && !coo && !format.ends_with("csr"))
    fail_at(archive.path, 0, "only SciPy's formats csr, csc and coo are read: save matrix.tocsr()");
  const std::vector<double> shape = read("shape.npy");
  const std::vector<double> values = read("data.npy");
  const std::vector<double> inner = read(coo ? "col.npy" : "indices.npy");
  const std::vector<double> outer = read(coo ? "row.npy" : "indptr.npy");
  if (shape.size() != 2) fail_at(archive.path, 0, "a graph's matrix has two axes");
  const auto count = static_cast<double>(values.size());
  MatrixCells cells(archive, shape[0], shape[1], count);
  if (inner.size() != values.size() ||
      std::ssize(outer) != (coo ? std::ssize(values) : cells.nodes + 1) ||
      (!coo && (!std::ranges::is_sorted(outer) || outer.back() != count)))
    fail_at(archive.path, 0, "the sparse matrix is damaged: its arrays do not fit each other");
  for (std::int64_t i = 0, run = 0; i < std::ssize(values); ++i) {
    while (!coo && outer[run + 1] <= static_cast<double>(i)) ++run;
    const std::int64_t major = coo ? cells.within(outer[i], 0, cells.nodes - 1) : run;
    const std::int64_t minor = cells.within(inner[i], 0, cells.nodes - 1);
    cells.add(by_columns ? minor : major, by_columns ? major : minor, values[i]);
  }
  return cells.finish(numbered_ids(cells.nodes));
}

bool is_label(const std::string& cell) { return !looks_numeric(cell) && !means_missing(cell); }

/// Whether the second row starts with one of the first row's cells, after an empty or text corner.
bool has_both_labels(const std::deque<Row>& rows) {
  if (rows.size() < 2 || looks_numeric(rows[0][0])) return false;
  const Texts& top = rows[0].cells;
  const auto heads_a_column = [&](const Row& row) {
    return !row[0].empty() && std::find(top.begin() + 1, top.end(), row[0]) != top.end();
  };
  return rows[1].cells.size() <= top.size() &&
         std::all_of(rows.begin() + 1, rows.end(), heads_a_column);
}

/// Its node is the ids along the left side, and its header those along the top.
Schema find_matrix_schema(Table& table) {
  table.find_start([](const Row& /*row*/) { return false; });
  const std::deque<Row>& rows = table.preview;
  if (heads_edges(rows[0]))
    table.fail(rows[0].line, "this is an edge list: give it as --edges or --distances");
  const bool both = has_both_labels(rows);
  // R's header has no cell above the rows' names.
  const bool cornerless = rows.size() > 1 && rows[1].width == rows[0].width + 1;
  const bool blank_corner = rows[0][0].empty() && rows.size() > 1 &&
                            rows[0].count(is_label) + 1 == std::ssize(rows[0].cells);
  const bool left = both || cornerless || blank_corner || is_label(rows.back().cells[0]);
  const bool top =
      both || cornerless ||
      std::any_of(rows[0].cells.begin() + (left ? 1 : 0), rows[0].cells.end(), is_label);
  Schema schema = top ? Schema(table, table.take_row()) : Schema(table, false);
  if (cornerless) schema.header.cells.insert(schema.header.cells.begin(), "");
  if (left) schema.assign(Role::node, {0});
  schema.assign(Role::value, schema.open());
  schema.blank = table.input.draft.sources.distances.empty() ? 0 : HUGE_VAL;
  return schema;
}

}  // namespace

EdgeList read_binary_matrix(Input input) {
  if (input.content == Content::scipy_sparse) return read_scipy_matrix(input);
  NpyArray array(input);
  if (array.shape.size() != 2)
    fail_at(input.path, 0, "a graph's matrix is square, but this array has shape {}",
            array.shape_text);
  MatrixCells cells(input, static_cast<double>(array.shape[0]),
                    static_cast<double>(array.shape[1]));
  std::int64_t done = 0;
  for (auto block = array.next(); !block.empty(); block = array.next()) {
    for (const double value : block) {
      const auto [outer, inner] = std::div(done++, cells.nodes);
      cells.add(array.by_columns ? inner : outer, array.by_columns ? outer : inner, value,
                array.element_bytes);
    }
  }
  return cells.finish(numbered_ids(cells.nodes));
}

bool looks_like_matrix(const Table& table) {
  const std::deque<Row>& rows = table.preview;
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

EdgeList read_text_matrix(Table& table) {
  const Schema schema = find_matrix_schema(table);
  const auto nodes = std::ssize(schema.values);
  const auto refuse_shape = [&](std::string_view rows) {
    table.fail(0,
               "a graph's matrix is square, but this has {} columns and {} rows. Give a list of "
               "edges as --edges",
               nodes, rows);
  };
  if (nodes == 0 || table.preview.empty()) refuse_shape(std::to_string(table.preview.size()));
  Texts ids = schema.has_header ? schema.names(schema.values) : table.preview[0].cells;
  // Numbers along the top show to be ids only by making one row too many.
  const bool distinct = std::ssize(OrderedIds(ids).ids) == nodes;
  const bool may_head = !schema.has_header && distinct && std::ranges::all_of(ids, all_digits);
  if (schema.has_header && !distinct) schema.fail("two columns have the same name");
  MatrixCells cells(table.input, static_cast<double>(nodes), static_cast<double>(nodes));
  const Row& sample = table.preview.back();
  const std::int64_t bytes =
      std::min<std::int64_t>((table.preview_end.offset - sample.place.offset) / nodes + 1, 32);
  Records rows;
  rows.read(schema, [&](std::span<double> values) {
    rows.require_numbers("Correct it");
    if (rows.count > nodes + (may_head ? 1 : 0)) refuse_shape("more");
    for (std::int64_t row = rows.count - std::ssize(values) / nodes, at = 0; row < rows.count;
         ++row) {
      cells.line = rows.line(row);
      for (std::int64_t column = 0; column < nodes; ++column)
        cells.add(row, column, values[at++], bytes);
    }
  });
  if (rows.count < nodes) refuse_shape(std::to_string(rows.count));
  Codes row_of(rows.count);
  std::iota(row_of.begin(), row_of.end(), nodes - rows.count);
  if (const TextColumn& left = rows[Role::node]) {
    const Texts names = picked(left.texts(), left.codes);
    // The top's ids are names of columns, whose letter case does not count.
    // R puts an X before a number there, and calls columns without names V1, V2 and so on.
    const auto from_r = [](const std::string& id) {
      return id.size() > 1 && (id[0] == 'X' || id[0] == 'V') && all_digits(id.substr(1));
    };
    if (std::ranges::all_of(names, all_digits) && std::ranges::all_of(ids, from_r))
      std::ranges::for_each(ids, [](std::string& id) { id.erase(0, 1); });
    if (schema.has_header) row_of = match_names(names, ids, true);
    for (std::int32_t row = 0; row < rows.count; ++row) {
      if (row_of[row] < 0 || left[row] != row)
        table.fail(rows.line(row), "the row's name {} is no column's, or comes twice",
                   shown(names[row]));
    }
    if (!schema.has_header) ids = names;
  }
  cells.renumber(row_of);
  const bool labelled = schema.has_header || rows[Role::node] || rows.count > nodes;
  return cells.finish(labelled ? ids : numbered_ids(nodes), labelled);
}

EdgeList read_matrix_market(Input input) {
  Table table(std::move(input), " ");
  const auto is = [&](const char* word) {
    return table.input.banner.find(word) != std::string::npos;
  };
  const bool dense = is("array");
  const bool symmetric = is("symmetric");
  if ((!dense && !is("coordinate")) || is("complex") || is("skew") ||
      (!symmetric && !is("general")))
    table.fail(
        1, "the matrix must be in coordinate or array form, not complex, and general or symmetric");
  const std::int64_t width = dense ? 1 : is("pattern") ? 2 : 3;
  if (width == 2 && !table.input.draft.sources.distances.empty())
    table.fail(1, "a pattern matrix has no distances: give it as --adjacency");
  const Row size = table.take_row();
  if (size.width != (dense ? 2 : 3) || !std::ranges::all_of(size.cells, all_digits))
    table.fail(size.line,
               "the size line must be rows, columns and, unless it is an array, entries");
  MatrixCells cells(table.input, plain_number(size[0]).value_or(0),
                    plain_number(size[1]).value_or(0), plain_number(size[2]), size.line);
  const std::int64_t nodes = cells.nodes;
  const std::int64_t claimed =
      whole_number(size[2]).value_or(symmetric ? nodes * (nodes + 1) / 2 : nodes * nodes);
  Schema schema(table, Row{size.line, numbered_ids(width, 1)});
  schema.assign(Role::value, schema.open());

  // An array has column after column. A symmetric one has only the cells from the diagonal down.
  std::int64_t row = -1;
  std::int64_t column = 0;
  Records entries;
  entries.read(schema, [&](std::span<double> values) {
    entries.require_numbers("Correct it");
    for (; !values.empty(); values = values.subspan(width)) {
      const std::int64_t entry = entries.count - std::ssize(values) / width;
      cells.line = entries.line(entry);
      if (entry == claimed)
        table.fail(cells.line, "there are more entries than the size line says");
      if (dense && ++row == nodes)
        std::tie(row, column) = std::pair(symmetric ? column + 1 : 0, column + 1);
      if (!dense)
        std::tie(row, column) =
            std::pair(cells.within(values[0], 1, nodes) - 1, cells.within(values[1], 1, nodes) - 1);
      const double value = width == 2 ? 1 : values[width - 1];
      cells.add(row, column, value);
      if (symmetric && row != column) cells.add(column, row, value);
    }
  });
  if (entries.count < claimed)
    table.fail(cells.line, "the file is cut short: it has {} of {} entries", entries.count,
               claimed);
  return cells.finish(numbered_ids(nodes, 1));
}

}  // namespace halograph
