#pragma once

#include <cmath>
#include <cstring>

#include "elements/access.hpp"

/// The ops that move, reduce and index dense elements.
namespace halograph::kernels {

template <class T>
HALOGRAPH_ANYWHERE double load_any(const Strided& from, std::int64_t at) {
  switch (from.dtype) {
    case Dtype::real:
      return reals<T>(from.data)[at];
    case Dtype::int64:
      return static_cast<double>(reals<std::int64_t>(from.data)[at]);
    case Dtype::flag:
      return reals<std::uint8_t>(from.data)[at];
    case Dtype::bf16:
      break;
  }
  const std::uint32_t bits = std::uint32_t{reals<std::uint16_t>(from.data)[at]} << 16U;
  float value = 0;
  memcpy(&value, &bits, sizeof value);
  return value;
}

/// An integer is rounded towards 0 and held within its range. A bf16 is rounded to the nearest.
template <class T>
HALOGRAPH_ANYWHERE void store_any(const Strided& to, std::int64_t at, double value) {
  if (to.dtype == Dtype::real) {
    reinterpret_cast<T*>(to.data)[at] = static_cast<T>(value);
  } else if (to.dtype == Dtype::flag) {
    reinterpret_cast<std::uint8_t*>(to.data)[at] = value != 0 ? 1 : 0;
  } else if (to.dtype == Dtype::int64) {
    reinterpret_cast<std::int64_t*>(to.data)[at] = std::abs(value) < 0x1p63
                                                       ? static_cast<std::int64_t>(value)
                                                       : (value > 0 ? INT64_MAX : INT64_MIN);
  } else {
    const auto narrow = static_cast<float>(value);
    std::uint32_t bits = 0;
    memcpy(&bits, &narrow, sizeof bits);
    reinterpret_cast<std::uint16_t*>(to.data)[at] =
        std::isnan(value) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16U & 1U)) >> 16U;
  }
}

HALOGRAPH_ANYWHERE std::int64_t element_count(const StridedCopy& op) {
  std::int64_t count = 1;
  for (int axis = 0; axis < op.axes; ++axis) count *= op.extents[axis];
  return count;
}

template <class T>
HALOGRAPH_ANYWHERE void compute_element(const StridedCopy& op, std::int64_t i) {
  std::int64_t from = 0;
  std::int64_t to = 0;
  for (int axis = 0; axis < op.axes; ++axis) {
    const auto [rest, index] = axis + 1 < op.axes ? split(i, op.extents[axis]) : Split{0, i};
    from += index * op.in.strides[axis];
    to += index * op.out.strides[axis];
    i = rest;
  }
  if (op.in.dtype == Dtype::real && op.out.dtype == Dtype::real) {
    T& slot = reinterpret_cast<T*>(op.out.data)[to];
    slot = op.accumulate ? slot + reals<T>(op.in.data)[from] : reals<T>(op.in.data)[from];
  } else if (op.in.dtype == Dtype::int64 && op.out.dtype == Dtype::int64) {
    reinterpret_cast<std::int64_t*>(op.out.data)[to] = reals<std::int64_t>(op.in.data)[from];
  } else {
    store_any<T>(op.out, to, load_any<T>(op.in, from));
  }
}

HALOGRAPH_ANYWHERE std::int64_t element_count(const Reduce& op) { return op.out.view.size(); }

template <class T>
HALOGRAPH_ANYWHERE void compute_element(const Reduce& op, std::int64_t i) {
  const auto [run, within] = split(i, op.inner);
  const auto [outer, part] = split(run, op.parts);
  T result = op.maximum ? -HUGE_VALF : 0;
  for (std::int64_t k = part; k < op.count; k += op.parts) {
    const T value = op.in.row<T>(0)[(outer * op.count + k) * op.inner + within];
    result = op.maximum ? (value > result || std::isnan(value) ? value : result) : result + value;
  }
  put(op.out, 0, i, result);
}

/// `rows` itself for an index that is out of range.
HALOGRAPH_ANYWHERE std::int64_t row_of_index(std::int64_t index, std::int64_t rows) {
  return index < -rows || index >= rows ? rows : (index < 0 ? index + rows : index);
}

HALOGRAPH_ANYWHERE std::int64_t element_count(const Take& op) { return op.out.size(); }

template <class T>
HALOGRAPH_ANYWHERE void compute_element(const Take& op, std::int64_t i) {
  const auto [run, within] = split(i, op.inner);
  const auto [outer, position] = split(run, op.count);
  const std::int64_t row = row_of_index(op.indices[position], op.rows);
  op.out.row<T>(0)[i] =
      row < op.rows ? op.in.row<T>(0)[(outer * op.rows + row) * op.inner + within] : T(NAN);
}

HALOGRAPH_ANYWHERE std::int64_t element_count(const TakeKeys& op) { return op.count; }

template <class T>
HALOGRAPH_ANYWHERE void compute_element(const TakeKeys& op, std::int64_t i) {
  op.keys[i] = row_of_index(op.indices[i], op.rows) * op.count + i;
}

HALOGRAPH_ANYWHERE std::int64_t element_count(const TakeGradient& op) { return op.out.view.size(); }

template <class T>
HALOGRAPH_ANYWHERE void compute_element(const TakeGradient& op, std::int64_t i) {
  const auto [run, within] = split(i, op.inner);
  const auto [outer, row] = split(run, op.rows);
  const std::int64_t least = row * op.count;
  std::int64_t at = last_at_most(op.count, least, [&](std::int64_t k) { return op.keys[k]; });
  double sum = 0;
  for (; at < op.count && op.keys[at] < least + op.count; ++at) {
    if (op.keys[at] >= least)
      sum += op.upstream.row<T>(0)[(outer * op.count + op.keys[at] - least) * op.inner + within];
  }
  put(op.out, 0, i, static_cast<T>(sum));
}

HALOGRAPH_ANYWHERE std::int64_t element_count(const Arange& op) { return op.count; }

template <class T>
HALOGRAPH_ANYWHERE void compute_element(const Arange& op, std::int64_t i) {
  op.out[i] = i;
}

}  // namespace halograph::kernels
