#pragma once

#include <string>
#include <vector>

#include <halograph/nn/module.hpp>

namespace halograph {

/// A parameter's values on the host. One with a row for each node or edge has three axes, and all
/// shards' rows in the graph's own order.
struct Weight {
  std::string name;
  Shape shape;
  std::vector<float> values;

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

}  // namespace halograph
