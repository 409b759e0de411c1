#pragma once

#include <functional>
#include <vector>

#include <halograph/core/tensor.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// The gradients of some weights, in one flat buffer. Those of weights that every rank holds whole
/// are summed in one call, and those of a shard's own weights over its replicas.
class Gradients {
 public:
  /// The weights are parameters, or come from `Tensor::with_gradient`. Collective.
  explicit Gradients(std::vector<Tensor> weights);

  /// Runs a training pass as one step, and returns its loss. Collective.
  /// Afterwards each weight's `grad()` is the gradient of the global loss, on every rank.
  Tensor compute(const std::function<Tensor()>& compute_loss);
  /// Runs such a pass, and keeps its gradients for the next `compute` to add to.
  Tensor accumulate(const std::function<Tensor()>& compute_loss);

  /// Writes the sum of the squares of all shards' gradients to the first of two numbers.
  /// Collective.
  void find_squared_norm(const Tensor& totals) const;

  [[nodiscard]] const Tensor& flat() const { return flat_; }
  /// Where weight `index` starts in `flat()`.
  [[nodiscard]] std::int64_t offset(std::size_t index) const { return offsets_.at(index); }

 private:
  void sum_over_replicas() const;
  std::vector<Tensor> weights_;
  std::vector<std::int64_t> offsets_;
  Tensor flat_;
  bool pending_ = false;  ///< Whether that holds gradients which are not summed over the ranks yet.
  std::int64_t whole_size_ = 0;
  std::vector<std::int64_t> shard_sizes_;  ///< What follows the whole weights, if anything.
};

}  // namespace halograph
