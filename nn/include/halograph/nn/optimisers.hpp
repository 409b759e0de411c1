#pragma once

#include <functional>
#include <optional>

#include <halograph/nn/module.hpp>
#include <halograph/parallel/gradients.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// Settings of their own for some parameters. Where groups overlap, the last holds.
struct ParameterGroup {
  std::string names;  ///< A shell's pattern, such as `encoder.*` or `*.bias`. It must match some.
  double learning_rate_factor = 1;
  std::optional<double> weight_decay{};
};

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
  /// Finds a loss's gradients and makes no update. The next `step` adds its own to them, so divide
  /// each loss by their number for a mean.
  Tensor accumulate(const std::function<Tensor()>& compute_loss) {
    return gradients_.accumulate(compute_loss);
  }

  void set_learning_rate(double rate);
  [[nodiscard]] Context& context() const { return norm_.context(); }

  /// Runs `use` with each parameter's moving average in its place. Without an `average_decay`, or
  /// before the first step, the parameters stay as they are. `use` may save the weights, but may
  /// not take a step or save a checkpoint.
  void with_averages(const std::function<void()>& use);

  /// Its moments and averages, in the shapes of the parameters, as `first_moment.head.weight` and
  /// so on. With `updates()` that is all that it remembers.
  [[nodiscard]] std::vector<Parameter> state() const;
  [[nodiscard]] std::int64_t updates() const { return updates_; }
  void set_updates(std::int64_t updates);

 protected:
  Optimiser(const Modules& modules, double learning_rate, double weight_decay,
            const std::vector<ParameterGroup>& groups, const kernels::Update& rule);

 private:
  void swap_averages();
  void require_own_weights(const char* action) const;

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
  std::shared_ptr<kernels::Update> update_;
  std::int64_t updates_ = 0;
  double rate_ = 0;       ///< The host's copy of `learning_rate_`.
  bool swapped_ = false;  ///< Whether the parameters hold the averages, and the other way round.
};

struct AdamOptions {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0;   ///< Decoupled, as in AdamW.
  double clip_norm = 0;      ///< The most that the gradients' joint norm may be; 0 for no limit.
  double average_decay = 0;  ///< What a step keeps of the moving average; 0 for no average.
  std::vector<ParameterGroup> groups{};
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
  std::vector<ParameterGroup> groups{};
};

class Sgd : public Optimiser {
 public:
  explicit Sgd(const Modules& modules, const SgdOptions& options = {});
};

}  // namespace halograph
