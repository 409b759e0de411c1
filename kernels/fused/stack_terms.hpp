#pragma once

#include "elements/access.hpp"

namespace halograph::kernels {

template <class T>
struct alignas(16) Eight {
  std::array<T, 8> at;
};

/// An element is eight columns of a row, taken node by node so that `terms` is read in order.
HALOGRAPH_ANYWHERE std::int64_t element_count(const StackTerms& op) {
  return op.stacked.size() / 8;
}

template <class T>
HALOGRAPH_ANYWHERE void compute_element(const StackTerms& op, std::int64_t i) {
  const auto width = static_cast<std::int32_t>(op.stacked.cols);
  const std::int32_t per_node = op.steps * op.batch;
  const auto [row, run] = split(i, width / 8);
  const auto [node, within] = split(row, per_node);
  const auto [step, sample] = split(within, op.batch);
  const std::int64_t step_rows = split(op.stacked.rows, op.steps).quotient;
  auto& slot = *reinterpret_cast<Eight<T>*>(
      op.stacked.row<T>(step * step_rows + node * op.batch + sample) + 8 * run);
  Eight<T> values = op.reversed ? slot : Eight<T>{};
  auto [term, channel] = split(8 * run, op.channels);
  for (T& value : values.at) {
    const std::int64_t from =
        ((node * op.count + term) * per_node + within) * op.channels + channel;
    if (!op.reversed) value = term < op.count ? op.terms.view.row<T>(0)[from] : T(1);
    if (op.reversed && term < op.count) put(op.terms, 0, from, value);
    if (++channel < op.channels) continue;
    channel = 0;
    ++term;
  }
  if (!op.reversed) slot = values;
}

}  // namespace halograph::kernels
