#pragma once

#include <halograph/kernels/ops.hpp>

#include "anywhere.hpp"

/// Reading and writing one element, on either back end.
namespace halograph::kernels {

template <class T>
HALOGRAPH_ANYWHERE void put(const Destination& to, std::int64_t row, std::int64_t col, T value) {
  T& slot = to.view.row<T>(row)[col];
  slot = to.accumulate ? slot + value : value;
}

template <class T>
HALOGRAPH_ANYWHERE const T* reals(const std::byte* data) {
  return reinterpret_cast<const T*>(data);
}

/// The last of `count` ascending starts that is at most `index`.
template <class Start>
HALOGRAPH_ANYWHERE std::int64_t last_at_most(std::int64_t count, std::int64_t index,
                                             const Start& start) {
  std::int64_t low = 0;
  for (std::int64_t high = count; high - low > 1;) {
    const std::int64_t middle = (low + high) / 2;
    (start(middle) <= index ? low : high) = middle;
  }
  return low;
}

}  // namespace halograph::kernels
