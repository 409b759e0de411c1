#pragma once

#include <functional>

#include <halograph/core/gradient_watch.hpp>
#include <halograph/nn/module.hpp>
#include <halograph/parallel/gradients.hpp>

namespace halograph {

/// Updates the trained parameters of some modules. Every call is collective, and ranks that give
/// different settings get an error.
class Optimiser {
 public:
  /// One training step: the loss, its gradients, their sum over the ranks and the update.
  /// Returns the loss without waiting for it. See `Context::step` for replay.
  ///
  /// It throws if the loss reads a layer that ran outside `compute_loss` and has never had a
  /// gradient. `launch` throws at its end for any other parameter that no step has reached.
  Tensor step(const std::function<Tensor()>& compute_loss);

  void set_learning_rate(double rate);
  [[nodiscard]] Context& context() const { return norm_.context(); }

  /// Runs `use` with each parameter's moving average in its place. Without an `average_decay`, or
  /// before the first step, the parameters stay as they are.
  void with_averages(const std::function<void()>& use);

  /// Its moments and averages, in the shapes of the parameters, as `first_moment.head.weight` and
  /// so on. With `updates()` that is all that it remembers.
  [[nodiscard]] std::vector<Parameter> state() const;
  [[nodiscard]] std::int64_t updates() const { return updates_; }
  void set_updates(std::int64_t updates);

 protected:
  Optimiser(const Modules& modules, double learning_rate, const kernels::Update& rule);

 private:
  void swap_averages();

  std::vector<Parameter> trained_;
  std::vector<std::shared_ptr<GradientWatch>> watches_;
  Gradients gradients_;
  Tensor first_moments_;
  Tensor second_moments_;
  Tensor averages_;
  Tensor learning_rate_;
  Tensor norm_;
  Buffer steps_;
  Buffer slots_;
  kernels::Update update_;
  std::int64_t updates_ = 0;
  double rate_ = 0;  ///< The host's copy of `learning_rate_`.
};

struct AdamOptions {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0;   ///< Decoupled, as in AdamW.
  double clip_norm = 0;      ///< The most that the gradients' joint norm may be; 0 for no limit.
  double average_decay = 0;  ///< What a step keeps of the moving average; 0 for no average.
};

class Adam : public Optimiser {
 public:
  explicit Adam(const Modules& modules, const AdamOptions& options = {});
};

/// The options that it shares with `AdamOptions` mean the same.
struct SgdOptions {
  double learning_rate = 1e-2;
  double momentum = 0;
  double weight_decay = 0;
  double clip_norm = 0;
  double average_decay = 0;
};

class Sgd : public Optimiser {
 public:
  explicit Sgd(const Modules& modules, const SgdOptions& options = {});
};

}  // namespace halograph
