#include "import/matrix.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "import/limits.hpp"
#include "import/npy.hpp"

namespace halograph {

MatrixCells::MatrixCells(std::filesystem::path path, std::int64_t nodes, Measure measure,
                         const Sources& sources)
    : nodes_(nodes), measure_(measure), sources_(sources) {
  list_.path = std::move(path);
  if (nodes <= most_dense_nodes) return;
  fail_at(list_.path, 0,
          fmt::format("{} rows are more than a dense matrix's limit of 50,000: give an edge list "
                      "or a sparse Matrix Market file",
                      nodes));
}

bool MatrixCells::add(std::int64_t row, std::int64_t column, double value, std::int64_t line) {
  const EdgeList::Entry entry{.source = static_cast<std::int32_t>(row),
                              .target = static_cast<std::int32_t>(column),
                              .line = static_cast<std::int32_t>(line),
                              .value = value};
  const bool distances = measure_ == Measure::distance;
  if (value == 0) {
    if (distances && ++zero_count_ <= 2 * nodes_) zeros_.push_back(entry);
    return false;
  }
  if (distances && (std::isnan(value) || value == HUGE_VAL)) return false;
  // NaN and infinity often stand for no link, so --unweighted must not make edges of them.
  if (!std::isfinite(value) && !distances) {
    fail_at(
        list_.path, line,
        fmt::format(
            "entry [{}, {}] is {}: put 0 where there is no edge, or give distances as --distances",
            row, column, value));
  }
  if (value < 0 && (distances || !sources_.unweighted))
    check_value(list_.path, line, fmt::format("entry [{}, {}]", row, column), value, measure_);
  list_.entries.push_back(entry);
  return true;
}

void MatrixCells::drop_first_row() {
  for (std::vector<EdgeList::Entry>* entries : {&list_.entries, &zeros_}) {
    const auto dropped =
        std::erase_if(*entries, [](const EdgeList::Entry& entry) { return entry.source == 0; });
    if (entries == &zeros_) zero_count_ -= static_cast<std::int64_t>(dropped);
    for (EdgeList::Entry& entry : *entries) --entry.source;
  }
}

/// A few zeros among distances are nodes at one place. Many stand for no link.
void MatrixCells::settle_zero_distances(Notes& notes) {
  std::erase_if(zeros_, [](const EdgeList::Entry& entry) { return entry.source == entry.target; });
  const bool few = zero_count_ <= 2 * nodes_ && 10 * std::ssize(zeros_) < std::ssize(list_.entries);
  if (few) list_.entries.insert(list_.entries.end(), zeros_.begin(), zeros_.end());
  if (!zeros_.empty())
    notes.push_back(fmt::format("Zeros off the diagonal were taken for {}.",
                                few ? "nodes at one place" : "no link"));
  for (std::int32_t node = 0; node < nodes_; ++node)
    list_.entries.push_back({.source = node, .target = node, .value = 0});
}

void MatrixCells::check_not_distances(Notes& notes) const {
  const std::vector<EdgeList::Entry>& entries = list_.entries;
  const auto loop = [](const EdgeList::Entry& entry) { return entry.source == entry.target; };
  if (nodes_ < 3 || 10 * std::ssize(entries) < 9 * nodes_ * (nodes_ - 1) ||
      std::any_of(entries.begin(), entries.end(), loop))
    return;
  const auto [least, most] = std::minmax_element(
      entries.begin(), entries.end(), [](auto& a, auto& b) { return a.value < b.value; });
  if (least->value == most->value) return;
  if (most->value > 1)
    refuse_distances(list_.path,
                     "the matrix is 0 on its diagonal and positive nearly everywhere else");
  notes.emplace_back(
      "The matrix was taken for weights, which grow with closeness. Give distances as "
      "--distances.");
}

Matrix MatrixCells::finish(std::vector<std::string> ids, bool labelled, Notes& notes) {
  if (measure_ == Measure::distance) settle_zero_distances(notes);
  if (measure_ == Measure::weight && !sources_.affinities && !sources_.unweighted)
    check_not_distances(notes);
  list_.ids = std::move(ids);
  return {std::move(list_), labelled};
}

Matrix read_npy_matrix(Input& input, Measure measure, const Sources& sources, Notes& notes) {
  NpyArray array(input);
  const std::vector<std::int64_t>& shape = array.shape();
  if (shape.size() != 2 || shape[0] != shape[1] || shape[0] == 0) {
    fail_at(input.path(), 0,
            fmt::format("a graph's matrix is square, but this array has shape {}",
                        array.describe_shape()));
  }
  const std::int64_t nodes = shape[0];
  MatrixCells cells(input.path(), nodes, measure, sources);
  std::int64_t outer = 0;
  std::int64_t inner = 0;
  for (auto block = array.next(); !block.empty(); block = array.next()) {
    for (const double value : block) {
      if (!cells.add(array.by_columns() ? inner : outer, array.by_columns() ? outer : inner, value,
                     0))
        input.excuse(array.element_bytes());
      if (++inner == nodes) std::tie(outer, inner) = std::pair(outer + 1, 0);
    }
  }
  return cells.finish(numbered_ids(nodes), false, notes);
}

}  // namespace halograph
