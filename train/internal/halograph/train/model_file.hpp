#pragma once

#include <algorithm>
#include <cmath>

#include <halograph/train/trained_weights.hpp>

/// The parts of a model file that belong to no task.
namespace halograph {

/// The losses and the best epoch alone.
void write_history(Hdf5File& file, const std::string& group, const TrainedWeights& trained);
void read_history(const Hdf5File& file, const std::string& group, TrainedWeights& trained);

void write_trained_weights(Hdf5File& file, const TrainedWeights& trained);
[[nodiscard]] TrainedWeights read_trained_weights(const Hdf5File& file);
/// The same with `open_stored_weights`.
[[nodiscard]] TrainedWeights open_trained_weights(const Hdf5File& file);

/// `group` is empty, or ends in a slash.
void write_stored_weights(Hdf5File& file, const std::string& group,
                          const std::vector<Weight>& weights);
[[nodiscard]] std::vector<Weight> read_stored_weights(const Hdf5File& file,
                                                      const std::string& group);
/// The same, but those with a row for each node or edge are only checked, and stay in the file.
[[nodiscard]] std::vector<Weight> open_stored_weights(const Hdf5File& file,
                                                      const std::string& group);

/// An attribute from `least` up that fits an `int`. Otherwise the file is rejected.
[[nodiscard]] int read_size(const Hdf5File& file, const std::string& name, int least);

template <class T>
[[nodiscard]] std::vector<T> read_finite(const Hdf5File& file, const std::string& name,
                                         const Hdf5File::Extents& first = {},
                                         const Hdf5File::Extents& count = {}) {
  std::vector<T> values = file.read<T>(name, first, count);
  if (!std::all_of(values.begin(), values.end(), [](T value) { return std::isfinite(value); })) {
    file.reject(name + " holds NaN or infinity");
  }
  return values;
}

}  // namespace halograph
