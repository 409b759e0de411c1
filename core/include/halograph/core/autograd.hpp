#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include <halograph/core/tensor.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// Runs `compute_loss` in training mode, finds the gradient of the number that it returns, and
/// returns that number. Collective. A tensor kept from an earlier pass is a constant in this one.
/// A weight's `grad()` is this rank's part only: `Gradients` sums it over the ranks.
Tensor backward(Context& ctx, const std::function<Tensor()>& compute_loss);

/// A forward pass that can be differentiated later. Several may wait at once. It keeps what its
/// gradients need, and until then its weights and inputs must not change.
class ForwardPass {
 public:
  /// Runs `forward` now, and leaves the training mode as it is.
  ForwardPass(Context& ctx, const std::function<std::vector<Tensor>()>& forward);
  ForwardPass(ForwardPass&&) noexcept;
  ForwardPass& operator=(ForwardPass&&) noexcept;
  ~ForwardPass();

  [[nodiscard]] const std::vector<Tensor>& outputs() const;

  /// The gradient of the sum of each output times its upstream, for each of `inputs`, which are
  /// parameters or come from `with_gradient`. It is that of the whole job on any grid. An undefined
  /// upstream counts as 0. Collective, and works once.
  [[nodiscard]] std::vector<Tensor> gradients(const std::vector<Tensor>& upstreams,
                                              const std::vector<Tensor>& inputs);

 private:
  friend Tensor backward(Context& ctx, const std::function<Tensor()>& compute_loss);
  struct Data;

  std::unique_ptr<Data> data_;
};

/// Whether dropout, batch norm and scheduled sampling act as in training. Unless a `TrainingMode`
/// says otherwise, they do within `backward` and an optimiser's step, and nowhere else.
[[nodiscard]] bool is_training(Context& ctx);

/// Sets the training mode for as long as it lives.
class TrainingMode {
 public:
  TrainingMode(Context& ctx, bool training);
  TrainingMode(const TrainingMode&) = delete;
  TrainingMode& operator=(const TrainingMode&) = delete;
  ~TrainingMode();

 private:
  Context& ctx_;
  std::optional<bool> before_;
};

}  // namespace halograph
