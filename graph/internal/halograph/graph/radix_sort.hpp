#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <numeric>

#include <halograph/graph/host_arrays.hpp>

namespace halograph {

/// A stable sort by whole numbers. For millions of items it takes a third of `std::sort`'s time,
/// and room for a second copy.
template <class T, class Key>
void radix_sort(std::vector<T>& items, const Key& key_of) {
  constexpr unsigned digit_bits = 11;
  constexpr std::size_t digits = std::size_t{1} << digit_bits;
  if (std::ranges::is_sorted(items, {}, key_of)) return;
  if (items.size() < digits) return void(std::ranges::stable_sort(items, {}, key_of));
  const auto least =
      static_cast<std::uint64_t>(std::invoke(key_of, std::ranges::min(items, {}, key_of)));
  const auto bits_of = [&](const T& item) {
    return static_cast<std::uint64_t>(std::invoke(key_of, item)) - least;
  };
  std::uint64_t unsorted = 0;
  for (const T& item : items) unsorted |= bits_of(item);
  std::vector<T> other = large_vector<T>(std::ssize(items));
  while (unsorted != 0) {
    const unsigned shift = std::countr_zero(unsorted);
    unsorted &= ~((digits - 1) << shift);
    std::array<std::size_t, digits> next{};
    for (const T& item : items) ++next[(bits_of(item) >> shift) % digits];
    std::exclusive_scan(next.begin(), next.end(), next.begin(), std::size_t{0});
    for (const T& item : items) other[next[(bits_of(item) >> shift) % digits]++] = item;
    items.swap(other);
  }
}

}  // namespace halograph
