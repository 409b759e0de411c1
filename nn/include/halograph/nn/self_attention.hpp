#pragma once

#include <halograph/nn/linear.hpp>
#include <halograph/nn/steps.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// Vaswani et al.'s multi-head attention. For each head, with d its channels,
///
///     y[i] = sum over j of softmax(q[i] . k[j] / sqrt(d)) v[j],   q = x Q + a,   [k, v] = x K
///
/// and the result is the heads, side by side, times W plus b. It stores no score, so its memory is
/// in proportion to that of `x`. Parameters: `queries` (Q and a), `keys_values.weight` K, and
/// `out`.
class SelfAttention : public Module {
 public:
  struct Options {
    std::int64_t channels = 0;  ///< Of the input and the result. The heads share them equally.
    std::int64_t heads = 1;
    std::string name{};
  };

  SelfAttention(Context& ctx, const Options& options);

  /// Among the steps of each node and sample of `[steps, nodes, batch, channels]`. If `causal`, a
  /// step hears only itself and those before it.
  [[nodiscard]] Tensor over_time(const Tensor& x, bool causal = false) const;

  /// Among all present nodes of each graph and sample of `[..., nodes, batch, channels]`, whatever
  /// the edges. Collective over the shards of a replica.
  [[nodiscard]] Tensor over_nodes(const DeviceGraph& graph, const Tensor& x) const;
  /// The same for `[steps.size(), nodes, batch, channels]`, with the nodes of each step's graph.
  [[nodiscard]] Tensor over_nodes(const Steps& steps, const Tensor& x) const;

 private:
  [[nodiscard]] Tensor over_nodes(const Placement& rows, const Tensor& present,
                                  const Tensor& x) const;

  std::string name_;
  std::int64_t heads_;
  Linear queries_;
  Tensor keys_values_;
  Linear out_;
};

}  // namespace halograph
