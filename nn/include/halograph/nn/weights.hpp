#pragma once

#include <string>
#include <vector>

#include <halograph/nn/module.hpp>

namespace HALOGRAPH_PUBLIC halograph {

struct StoredValues;

/// A parameter's values on the host. One with a row for each node or edge has all shards' rows, in
/// the graph's own order.
struct Weight {
  std::string name;
  Shape shape;
  std::vector<float> values;
  /// For the library's own use: set instead of `values`, while those stay in a file.
  std::shared_ptr<const StoredValues> stored{};

  [[nodiscard]] bool finite() const;
  bool operator==(const Weight&) const = default;
};

/// Collective.
[[nodiscard]] std::vector<Weight> read_weights(const std::vector<Parameter>& parameters);
[[nodiscard]] inline std::vector<Weight> read_weights(const Module& module) {
  return read_weights(module.parameters());
}

/// Throws, and changes nothing, unless the weights have the parameters' names and shapes.
void write_weights(const std::vector<Parameter>& parameters, const std::vector<Weight>& weights);
inline void write_weights(const Module& module, const std::vector<Weight>& weights) {
  write_weights(module.parameters(), weights);
}

/// What `write_matching_weights` left out, by name.
struct Unmatched {
  std::vector<std::string> parameters;  ///< They keep their values.
  std::vector<std::string> weights;
};

/// For fine-tuning: writes those weights that have a parameter's name and shape. Throws if none
/// has.
Unmatched write_matching_weights(const Module& module, const std::vector<Weight>& weights);

}  // namespace halograph
