#include <fmt/format.h>

#include <algorithm>

#include "readers/limits.hpp"
#include "readers/npy.hpp"
#include "readers/signals.hpp"

namespace halograph {
namespace {

/// `[steps, nodes, features]` from the same with the first axis fastest.
std::vector<float> by_rows(const std::vector<float>& values, std::int64_t steps, std::int64_t nodes,
                           std::int64_t features) {
  std::vector<float> ordered(values.size());
  for (std::int64_t i = 0; i < std::ssize(values); ++i)
    ordered[(i % steps * nodes + i / steps % nodes) * features + i / steps / nodes] = values[i];
  return ordered;
}

}  // namespace

SignalRows read_signal_array(Input input, const TimeHints& hints, Notes& notes) {
  NpyArray array(input);
  std::vector<std::int64_t> shape = array.shape();
  if (shape.empty() || shape.size() > 3 || std::count(shape.begin(), shape.end(), 0) > 0 ||
      shape[0] > most_rows) {
    fail_at(input.path(), 0,
            fmt::format("signals have the shape (steps, nodes) or (steps, nodes, features), but "
                        "this array has {}",
                        array.describe_shape()));
  }
  shape.resize(3, 1);
  std::vector<float> values;
  for (auto block = array.next(); !block.empty(); block = array.next()) {
    for (const double value : block) values.push_back(static_cast<float>(value));
  }
  if (shape[1] * shape[2] > static_cast<std::int64_t>(most_columns))
    fail_at(input.path(), 0, "a step has more than the limit of 4 million readings");
  if (array.by_columns()) values = by_rows(values, shape[0], shape[1], shape[2]);

  SignalRows rows;
  rows.path = input.path();
  rows.layout = hints.layout;
  rows.named = false;
  rows.node_ids = numbered_ids(shape[1]);
  const std::vector<std::size_t> features =
      select_columns(input.path(), numbered_ids(shape[2]), hints);
  if (features.size() > 1) rows.features.clear();
  for (std::size_t i = 0; features.size() > 1 && i < features.size(); ++i)
    rows.features.push_back(fmt::format("feature{}", features[i]));
  rows.values.reserve(shape[0] * shape[1] * features.size());
  for (std::int64_t cell = 0; cell < shape[0] * shape[1]; ++cell) {
    for (const std::size_t feature : features)
      rows.values.push_back(values[cell * shape[2] + feature]);
  }
  rows.number_rows(shape[0]);
  notes.push_back(fmt::format(
      "Took the shape {} for steps, nodes and features. The nodes are named 0, 1 and so on.",
      array.describe_shape()));
  return rows;
}

}  // namespace halograph
