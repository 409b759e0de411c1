#pragma once

#include <deque>

#include <halograph/datasets/dataset.hpp>
#include <halograph/datasets/hdf5_file.hpp>

namespace halograph {

/// The last steps of a stream, on the host and in the user's order of nodes.
struct Recent {
  std::int64_t start = 0;   ///< The time of the stream's first step.
  std::int64_t pushed = 0;  ///< Its steps in all.
  /// `[nodes, features]`: the last value observed before the steps that are kept, or NaN.
  std::vector<float> before{};
  std::deque<std::vector<float>> readings{};
  std::deque<Snapshot> graphs{};

  [[nodiscard]] std::int64_t kept() const { return std::ssize(readings); }
  /// Whether any node has ever had a value for one of its first `targets` features.
  [[nodiscard]] bool has_reading(std::int64_t features, std::int64_t targets) const;
  void add(std::vector<float> values, Snapshot graph);
  void drop_oldest();

  void write(Hdf5File& file) const;
  [[nodiscard]] static Recent read(const Hdf5File& file, std::int64_t nodes, std::int64_t features);
};

}  // namespace halograph
