#pragma once

#include <cmath>
#include <limits>

#include "elements/access.hpp"

/// The ops that join graphs, or choose among their rows.
namespace halograph::kernels {

HALOGRAPH_ANYWHERE std::int64_t element_count(const ConcatCsr& op) {
  return op.rows > op.entries ? op.rows : op.entries;
}

/// The last segment that starts at or before `index`.
HALOGRAPH_ANYWHERE const CsrSegment& segment_of(const ConcatCsr& op,
                                                std::int32_t CsrSegment::*start,
                                                std::int64_t index) {
  return op.segments[last_at_most(op.count, index, [&](auto i) { return op.segments[i].*start; })];
}

/// Element i is both row i and entry i.
template <class T>
HALOGRAPH_ANYWHERE void compute_element(const ConcatCsr& op, std::int64_t i) {
  if (i == 0) op.offsets[0] = 0;
  if (i < op.rows) {
    const CsrSegment& from = segment_of(op, &CsrSegment::first_row, i);
    const auto row = static_cast<std::int32_t>(i - from.first_row);
    op.offsets[i + 1] = from.first_entry + from.matrix.offsets[row + 1];
    if (op.row_ids != nullptr) {
      const std::int32_t id =
          from.row_shift + (from.matrix.row_ids == nullptr ? row : from.matrix.row_ids[row]);
      op.row_ids[i] = op.row_map == nullptr ? id : op.row_map[id];
    }
  }
  if (i < op.entries) {
    const CsrSegment& from = segment_of(op, &CsrSegment::first_entry, i);
    const std::int32_t column = from.column_shift + from.matrix.columns[i - from.first_entry];
    op.columns[i] = op.column_map == nullptr ? column : op.column_map[column];
    if (op.weights != nullptr)
      reinterpret_cast<T*>(op.weights)[i] = reals<T>(from.matrix.weights)[i - from.first_entry];
  }
}

HALOGRAPH_ANYWHERE std::int64_t element_count(const ConcatFloats& op) { return op.out.size(); }

template <class T>
HALOGRAPH_ANYWHERE void compute_element(const ConcatFloats& op, std::int64_t i) {
  const FloatSegment& from =
      op.segments[last_at_most(op.count, i, [&](auto k) { return op.segments[k].first; })];
  const bool known = from.values != nullptr && !std::isnan(from.values[i - from.first]);
  op.out.row<T>(0)[i] = known ? T(from.values[i - from.first]) : T(0);
  if (op.mask.data != nullptr) op.mask.row<T>(0)[i] = known ? T(1) : T(0);
}

HALOGRAPH_ANYWHERE std::int64_t element_count(const RowMaximum& op) {
  return op.slots.rows * op.batch * op.in.cols;
}

template <class T>
HALOGRAPH_ANYWHERE void compute_element(const RowMaximum& op, std::int64_t i) {
  const std::int64_t width = op.batch * op.in.cols;
  const auto [row, col] = split(i, width);
  T& highest =
      op.out.row<T>(0)[(op.slots.row_ids == nullptr ? row : op.slots.row_ids[row]) * width + col];
  for (std::int32_t entry = op.slots.offsets[row]; entry < op.slots.offsets[row + 1]; ++entry) {
    const T value = op.in.row<T>(0)[op.slots.columns[entry] * width + col];
    if (value > highest) highest = value;
  }
}

HALOGRAPH_ANYWHERE std::int64_t element_count(const TopRows& op) { return op.in.rows; }

/// A row's place is the number of its group's rows that beat it. NaN beats all, so that it shows.
template <class T>
HALOGRAPH_ANYWHERE void compute_element(const TopRows& op, std::int64_t i) {
  const auto [node, sample] = split(i, op.batch);
  const std::int64_t group = last_at_most(op.groups, node, [&](auto k) { return op.starts[k]; });
  const auto score = [&](std::int64_t row) {
    const T value = *op.in.row<T>(row);
    return std::isnan(value) ? std::numeric_limits<T>::infinity() : value;
  };
  const T own = score(i);
  std::int64_t place = 0;
  for (std::int64_t other = op.starts[group]; other < op.starts[group + 1] && place < op.count;
       ++other) {
    const std::int64_t row = other * op.batch + sample;
    const T theirs = score(row);
    if (theirs != own) {
      place += theirs > own ? 1 : 0;
      continue;
    }
    const T lead = op.in.row<T>(row)[1] - op.in.row<T>(i)[1];
    if (lead > 0 || (lead == 0 && other < node)) ++place;
  }
  T* top =
      place < op.count ? op.top.row<T>((group * op.count + place) * op.batch + sample) : nullptr;
  for (std::int64_t col = 0; col < op.in.cols; ++col) {
    if (op.d_in.view.data != nullptr) {
      put(op.d_in, i, col, top == nullptr ? T(0) : top[col]);
    } else if (top != nullptr) {
      top[col] = op.in.row<T>(i)[col];
    }
  }
}

}  // namespace halograph::kernels
