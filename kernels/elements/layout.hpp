#pragma once

#include "elements/access.hpp"

/// The ops that move, repeat and fold dense elements.
namespace halograph::kernels {

template <class T>
struct alignas(16) Eight {
  std::array<T, 8> at;
};

HALOGRAPH_ANYWHERE std::int64_t element_count(const SwapAxes& op) { return op.in.size(); }

template <class T>
HALOGRAPH_ANYWHERE void compute_element(const SwapAxes& op, std::int64_t i) {
  const std::int64_t inner = split(op.in.size(), op.first * op.second).quotient;
  const auto [block, within] = split(i, inner);
  const auto [second, first] = split(block, op.first);
  put(op.out, 0, i, op.in.row<T>(0)[(first * op.second + second) * inner + within]);
}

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

HALOGRAPH_ANYWHERE std::int64_t element_count(const Repeat& op) { return op.out.view.size(); }

template <class T>
HALOGRAPH_ANYWHERE void compute_element(const Repeat& op, std::int64_t i) {
  const auto [run, within] = split(i, op.inner);
  put(op.out, 0, i, op.in.row<T>(0)[split(run, op.count).quotient * op.inner + within]);
}

HALOGRAPH_ANYWHERE std::int64_t element_count(const Fold& op) { return op.out.view.size(); }

template <class T>
HALOGRAPH_ANYWHERE void compute_element(const Fold& op, std::int64_t i) {
  const auto [outer, within] = split(i, op.inner);
  const T* from = op.in.row<T>(0) + outer * op.count * op.inner + within;
  T result = op.count > 0 ? *from : 0;
  for (std::int64_t k = 1; k < op.count; ++k) {
    const T value = from[k * op.inner];
    result = op.maximum ? (value > result ? value : result) : result + value;
  }
  put(op.out, 0, i, result);
}

}  // namespace halograph::kernels
