#include <halograph/kernels/random.hpp>

#include "import/signals.hpp"

namespace halograph {
namespace {

constexpr int most_named = 3;

std::vector<double> gather(const SignalRows& rows, Rows own, std::int64_t column) {
  std::vector<double> series;
  for (const std::uint32_t row : own) {
    if (!std::isnan(rows.value(row, column))) series.push_back(rows.value(row, column));
  }
  return series;
}

/// Within the plausible range, unless a sixteenth of the sample is wild.
Extent near_middle(std::vector<double> sample, const Extent& all) {
  std::erase_if(sample, [&](double value) { return value == all.low || value == all.high; });
  if (sample.size() < 8) return {};
  std::ranges::sort(sample);
  const std::size_t tail = std::max<std::size_t>(sample.size() / 16, 3);
  const Extent middle{sample[tail], sample[sample.size() - 1 - tail]};
  return middle.widened(plausible_widths * middle.width());
}

}  // namespace

/// Sorting each series would take longer than reading the file. So only those are sorted whose
/// extremes are far from the middle of a small sample.
void WildReadings::search(Rows own, const Codes& place_of, std::int64_t nodes) {
  const std::int64_t width = rows.width;
  const auto node_of = [&](std::uint32_t row) { return place_of[rows[Role::node][row]]; };
  std::vector<Extent> extremes(nodes * width, {HUGE_VAL, -HUGE_VAL});
  for (const std::uint32_t row : own) {
    Extent* all = &extremes[node_of(row) * width];
    for (std::int64_t column = 0; column < width; ++column, ++all) {
      const double value = rows.value(row, column);
      *all = {std::min(all->low, value), std::max(all->high, value)};
    }
  }
  // An even stride could keep meeting the same nodes.
  const std::size_t stride = own.size() / (128 * nodes) + 1;
  RowList some(own.size() / stride);
  for (std::size_t i = 0; i < some.size(); ++i)
    some[i] = own[i * stride + kernels::mix(i, 0) % stride];
  const Groups samples(some, nodes, node_of);
  RowList sorted;
  std::optional<Groups> by_node;
  for (std::int64_t at = 0; at < nodes * width; ++at) {
    const auto [node, column] = std::div(at, width);
    const Extent& all = extremes[at];
    if (all.low >= all.high) continue;
    const Extent near = near_middle(gather(rows, samples[node], column), all);
    if (all.low >= near.low && all.high <= near.high) continue;
    if (!by_node) by_node.emplace(sorted = RowList(own.begin(), own.end()), nodes, node_of);
    std::vector<double> series = gather(rows, (*by_node)[node], column);
    const Extent range = plausible_range(series);
    const std::string feature = " in column " + shown(features[column % features.size()]);
    for (std::int64_t found = 0; const std::uint32_t row : (*by_node)[node]) {
      if (!(range.distance(rows.value(row, column)) > 0)) continue;
      ++count;
      if (++found > most_named) continue;
      first[row * width + column] =
          fmt::format("{}, node {}{} reads {}", rows.place(row), shown(rows.node_id(row, column)),
                      rows.is_long || features.size() > 1 ? feature : "",
                      shown_number(rows.value(row, column)));
      if (first.size() > most_named) first.erase(std::prev(first.end()));
    }
  }
}

void WildReadings::tell(Draft& draft) const {
  Texts places;
  for (const auto& [place, text] : first) places.push_back(text);
  if (count > places.size()) places.push_back(fmt::format("and {} more", count - places.size()));
  if (count == 0) return;
  draft.note(
      "{} reading(s) in {} lie far outside the rest of their series: {}. They were kept. If such a "
      "value means no reading, give it as --missing-value.",
      count, rows.path.filename().string(), fmt::join(places, "; "));
}

}  // namespace halograph
