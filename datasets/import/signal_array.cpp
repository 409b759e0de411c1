#include <fmt/format.h>

#include <algorithm>

#include "import/limits.hpp"
#include "import/npy.hpp"
#include "import/numbers.hpp"
#include "import/signals.hpp"

namespace halograph {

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
  SignalRows rows;
  rows.values.reserve(input.file_bytes() / array.element_bytes());
  for (auto block = array.next(); !block.empty(); block = array.next()) {
    blank_missing(block, hints.layout, array.holds_floats());
    rows.values.append(block);
  }
  if (shape[1] * shape[2] > static_cast<std::int64_t>(most_columns))
    fail_at(input.path(), 0, "a step has more than the limit of 4 million readings");
  if (array.by_columns()) {
    rows.values.rearrange(rows.values.size(), [&](std::size_t i) {
      const std::size_t cell = i / shape[2];
      return (i % shape[2] * shape[1] + cell % shape[1]) * shape[0] + cell / shape[1];
    });
  }

  rows.path = input.path();
  rows.layout = hints.layout;
  rows.named = false;
  rows.node_ids = numbered_ids(shape[1]);
  const std::vector<std::size_t> features =
      select_columns(input.path(), numbered_ids(shape[2]), hints);
  if (features.size() > 1) rows.features.clear();
  for (std::size_t i = 0; features.size() > 1 && i < features.size(); ++i)
    rows.features.push_back(fmt::format("feature{}", features[i]));
  rows.values.keep_columns(shape[2], features);
  rows.require_finite();
  rows.number_rows(shape[0]);
  notes.push_back(
      fmt::format("Took the shape {} for steps, nodes and features.", array.describe_shape()));
  return rows;
}

}  // namespace halograph
