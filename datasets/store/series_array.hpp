#pragma once

#include <cmath>

#include <halograph/datasets/dataset.hpp>
#include <halograph/datasets/hdf5_file.hpp>

/// One sequence's readings as an array of their own, `values` in `group`.
namespace halograph {

/// A partitioned sequence stores each shard's nodes side by side, so a rank reads one box.
void write_series_array(Hdf5File& file, const std::string& group, const Sequence& sequence);
[[nodiscard]] Readings open_series_array(const Hdf5File& file, const std::string& group);

/// Refuses the file if one of the values that were read from its array `name` is infinite.
template <class T>
void require_finite(const Hdf5File& file, std::string_view name, const std::vector<T>& values) {
  int infinite = 0;
  for (const T value : values) infinite |= std::abs(static_cast<float>(value)) == HUGE_VALF ? 1 : 0;
  if (infinite != 0) file.reject(std::string(name) + " holds an infinite reading");
}

}  // namespace halograph
