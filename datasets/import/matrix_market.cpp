#include <fmt/format.h>

#include <algorithm>

#include "import/matrix.hpp"
#include "import/numbers.hpp"

namespace halograph {
namespace {

/// Nodes cost memory even when no entry names them, so a bare claim of many is refused.
constexpr std::int64_t nodes_always_allowed = 1'000'000;
constexpr std::int64_t most_nodes_an_entry = 100;

std::vector<std::string_view> words_of(std::string_view line) {
  std::vector<std::string_view> words;
  for (std::size_t start = line.find_first_not_of(" \t"); start != std::string_view::npos;) {
    const std::size_t end = line.find_first_of(" \t", start);
    words.push_back(line.substr(start, end - start));
    start = line.find_first_not_of(" \t", end);
  }
  return words;
}

/// The next line that is not blank or a comment. Empty at the end.
std::vector<std::string_view> next_words(Lines& lines) {
  for (std::string_view line; lines.next(line);) {
    std::vector<std::string_view> words = words_of(line);
    if (!words.empty() && !words[0].starts_with('%')) return words;
  }
  return {};
}

std::int64_t number_within(const Lines& lines, std::string_view word, std::int64_t least,
                           std::int64_t most) {
  const auto value = whole_number(word);
  if (value && *value >= least && *value <= most) return *value;
  fail_at(lines.path(), lines.number(),
          fmt::format("{} is not a whole number from {} to {}", shown(word), least, most));
}

double value_of(const Lines& lines, std::string_view word) {
  if (const auto value = plain_number(word)) return *value;
  fail_at(lines.path(), lines.number(), fmt::format("{} is not a number", shown(word)));
}

/// Column after column. A symmetric one has only those from the diagonal down.
void read_array(Lines& lines, std::int64_t nodes, bool symmetric, MatrixCells& cells) {
  for (std::int64_t column = 0; column < nodes; ++column) {
    for (std::int64_t row = symmetric ? column : 0; row < nodes; ++row) {
      const std::vector<std::string_view> words = next_words(lines);
      if (words.size() != 1)
        fail_at(lines.path(), lines.number(),
                words.empty() ? "the file is cut short" : "an entry needs 1 number");
      const double value = value_of(lines, words[0]);
      cells.add(row, column, value, lines.number());
      if (symmetric && row != column) cells.add(column, row, value, lines.number());
    }
  }
  if (!next_words(lines).empty())
    fail_at(lines.path(), lines.number(), "there are more entries than the size line says");
}

}  // namespace

Matrix read_matrix_market(Input input, Measure measure, const Sources& sources, Notes& notes) {
  Lines lines(std::move(input));
  const auto fail = [&](std::string_view what) { fail_at(lines.path(), lines.number(), what); };
  std::string_view line;
  lines.next(line);
  const std::string first = lower_case(line);
  const std::vector<std::string_view> kind = words_of(first);
  if (kind.size() != 5 || (kind[2] != "coordinate" && kind[2] != "array") || kind[3] == "complex" ||
      (kind[4] != "general" && kind[4] != "symmetric")) {
    fail("the matrix must be in coordinate or array form, not complex, and general or symmetric");
  }
  const bool dense = kind[2] == "array";
  const bool symmetric = kind[4] == "symmetric";
  const std::size_t width = kind[3] == "pattern" ? 2 : 3;
  if (width == 2 && measure == Measure::distance)
    fail("a pattern matrix has no distances: give it as --adjacency");

  std::vector<std::string_view> words = next_words(lines);
  if (words.size() != (dense ? 2 : 3) || words[0] != words[1])
    fail(
        "the size line must be rows, columns and, unless it is an array, entries, of a square "
        "matrix");
  const std::int64_t nodes = number_within(lines, words[0], 1, 1'000'000'000);
  if (dense) {
    MatrixCells cells(lines.path(), nodes, measure, sources);
    read_array(lines, nodes, symmetric, cells);
    return cells.finish(numbered_ids(nodes, 1), false, notes);
  }
  const std::int64_t claimed = number_within(lines, words[2], 0, 1'000'000'000);
  if (nodes > std::max(nodes_always_allowed, most_nodes_an_entry * claimed)) {
    fail(fmt::format(
        "{} nodes are too many for {} entries: past a million, the limit is 100 for each", nodes,
        claimed));
  }

  Matrix matrix;
  matrix.list.path = lines.path();
  std::int64_t entries = 0;
  for (; !(words = next_words(lines)).empty(); ++entries) {
    if (words.size() != width) fail(fmt::format("an entry needs {} numbers", width));
    EdgeList::Entry entry{
        .source = static_cast<std::int32_t>(number_within(lines, words[0], 1, nodes) - 1),
        .target = static_cast<std::int32_t>(number_within(lines, words[1], 1, nodes) - 1),
        .value = width == 2 ? 1 : value_of(lines, words[2])};
    if (measure == Measure::weight && entry.value == 0) continue;
    if (measure == Measure::weight && !std::isfinite(entry.value))
      fail(fmt::format("this entry is {}: remove it if it is no edge", entry.value));
    if (measure == Measure::distance || !sources.unweighted)
      check_value(lines.path(), lines.number(), "this entry", entry.value, measure);
    matrix.list.entries.push_back(entry);
    std::swap(entry.source, entry.target);
    if (symmetric && entry.source != entry.target) matrix.list.entries.push_back(entry);
  }
  if (entries != claimed)
    fail(fmt::format("the file has {} entries, but its size line says {}", entries, claimed));
  matrix.list.ids = numbered_ids(nodes, 1);
  return matrix;
}

}  // namespace halograph
