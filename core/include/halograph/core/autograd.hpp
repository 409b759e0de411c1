#pragma once

#include <functional>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include <halograph/core/tensor.hpp>

namespace halograph {

/// Runs `compute_loss` as a training pass, finds the gradient of the number that it returns, and
/// returns that number. Collective. Outside such a pass nothing is recorded and dropout is off.
/// A tensor kept from an earlier pass is a constant in this one. A weight's gradient is this rank's
/// part only: `Gradients` sums it over the ranks.
Tensor backward(Context& ctx, const std::function<Tensor()>& compute_loss);

// The rest is for writers of ops.

struct GradientWatch;

/// A flat list of backward functions, which a pass walks from the end.
struct Tape {
  bool recording = false;
  std::int64_t pass = 0;
  std::vector<std::function<void()>> entries;
  Buffer passes_done;              ///< An int64 on the device, so that a replay sees it change.
  std::int64_t random_draws = 0;   ///< How many ops of this pass have drawn random numbers.
  std::int64_t planned_bytes = 0;  ///< What `should_recompute` has been told of in this pass.
  /// What the calls of one layer share until the pass ends, by the addresses of its weights.
  std::map<std::pair<const void*, const void*>, std::shared_ptr<void>> shared;
  std::vector<std::shared_ptr<GradientWatch>> watches;  ///< On all trained parameters.
};

/// Whether a layer that needs `needed` bytes until the backward pass should find `optional` more
/// again there. Pass figures that are the same on every shard.
[[nodiscard]] bool should_recompute(Context& ctx, std::int64_t needed, std::int64_t optional);

/// Where an op's backward function puts one input's gradient. It does not keep the input alive.
class Gradient {
 public:
  Gradient() = default;
  explicit Gradient(const Tensor& input);

  /// The same on every rank.
  [[nodiscard]] bool wanted() const { return slot_ != nullptr; }
  /// For a kernel that writes every element. The first in a pass overwrites, and the rest add.
  /// Has no data if the gradient is not wanted.
  [[nodiscard]] kernels::Destination destination() const;
  /// For a kernel that adds to some elements.
  [[nodiscard]] kernels::View accumulator() const;
  /// Makes this pass add the gradient to `storage`, which holds zeros.
  void bind(const Tensor& storage) const;

 private:
  friend class Result;

  std::shared_ptr<GradientSlot> slot_;
  kernels::View layout_;
};

/// An op's output while the op is being built.
class Result {
 public:
  /// Allocates the output. Throws if the inputs are not all of one context; skips undefined ones.
  Result(std::string_view op, const std::vector<Tensor>& inputs, Shape shape);
  /// The output is a run of the input's own elements.
  Result(const Tensor& input, std::int64_t first_element, Shape shape);

  [[nodiscard]] Context& context() const { return tensor_.context(); }
  [[nodiscard]] kernels::View view() const { return tensor_.view(); }

  /// `rule(upstream)` runs in the backward pass, if a gradient reaches the output.
  template <class Rule>
  [[nodiscard]] Tensor with_backward(Rule&& rule) {
    if (tensor_.slot_) record(std::forward<Rule>(rule));
    return std::move(tensor_);
  }

 private:
  void inherit(const Tensor& input);
  void pass_on_watches(const GradientSlot& input);
  void record(std::function<void(kernels::View)> rule);

  Tensor tensor_;
};

/// Throws, naming both, unless the tensor belongs to this context.
void require_context(std::string_view op, const Context& ctx, const Tensor& tensor);
/// Throws, naming both shapes, unless they are equal.
void require_same_shape(std::string_view op, const Tensor& a, const Tensor& b);

}  // namespace halograph
