#pragma once

#include <halograph/nn/linear.hpp>
#include <halograph/parallel/placement.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// y = x + outer(dropout(relu(inner(x)))), for the two `Linear` layers `inner` and `outer`.
///
/// It is one kernel each way on a GPU with Hopper's shared memory, in `tf32` or `bf16`, if both
/// sizes are multiples of 4 up to 128.
class ResidualMlp : public Module {
 public:
  struct Options {
    std::int64_t channels = 0;
    std::int64_t hidden = 0;
    double dropout = 0;
    std::string name{};
  };

  ResidualMlp(Context& ctx, const Options& options);

  /// On `[..., nodes, batch, channels]`.
  [[nodiscard]] Tensor operator()(const Placement& rows, const Tensor& x) const;

 private:
  std::string name_;
  Linear inner_;
  Linear outer_;
  double dropout_;
  bool fits_;  ///< Whether the GPU has room for its kernels.
};

}  // namespace halograph
