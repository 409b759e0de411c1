#pragma once

#include <span>

#include <halograph/nn/linear.hpp>
#include <halograph/parallel/placement.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// y = x + outer(dropout(relu(inner(x)))), for the two `Linear` layers `inner` and `outer`.
///
/// A GPU with an A100's shared memory fuses it, in `tf32` or `bf16`, if both sizes are multiples of
/// 4 up to 128.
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

  /// The blocks one after another on `concat_channels(parts)`, and then any `head`. A GPU keeps
  /// each row on the chip through up to four blocks and the head, and reads parts of a multiple of
  /// 16 channels where they lie. So this is faster than those calls in turn.
  [[nodiscard]] static Tensor chain(const Placement& rows, std::span<const ResidualMlp> blocks,
                                    std::vector<Tensor> parts, const Linear* head = nullptr);

 private:
  std::string name_;
  Linear inner_;
  Linear outer_;
  double dropout_;
  bool fits_;  ///< Whether the GPU has room for its kernels.
};

}  // namespace halograph
