#pragma once

#include <halograph/nn/norms.hpp>
#include <halograph/nn/steps.hpp>

/// Layers that take all steps at once, as `[steps, nodes, batch, channels]`.
namespace HALOGRAPH_PUBLIC halograph {

/// A causal convolution over the first axis. With d the dilation,
///
///     y[t] = b + sum over k of x[t - (kernel - 1 - k) d] W[k]
///
/// Parameters: `weight` `[kernel * inputs, outputs]`, oldest step first, and `bias`.
class TemporalConv : public Module {
 public:
  struct Options {
    std::int64_t inputs = 0;
    std::int64_t outputs = 0;
    int kernel = 2;
    int dilation = 1;
    /// Whether zeros stand for the steps before the first. Otherwise the result has no such steps,
    /// and is shorter by `reach()`.
    bool padded = false;
    std::string name{};
  };

  TemporalConv(Context& ctx, Options options);

  [[nodiscard]] Tensor operator()(const Tensor& x) const;
  /// How many steps it looks back.
  [[nodiscard]] std::int64_t reach() const {
    return std::int64_t{options_.kernel - 1} * options_.dilation;
  }

 private:
  friend class GatedTemporalConv;

  /// Checks x, and puts any zeros before it.
  [[nodiscard]] Tensor all_inputs(const Tensor& x) const;

  Options options_;
  Tensor weight_;
  Tensor bias_;
};

/// What a `GatedTemporalConv` makes of its two halves p and q.
enum class TemporalGate {
  tanh,  ///< tanh(p) sigmoid(q), as in WaveNet.
  /// (p + x) sigmoid(q), as in STGCN. x is cut to the result's channels, or filled with zeros.
  linear,
};

/// A `TemporalConv` to twice the outputs, of which the second half gates the first.
class GatedTemporalConv : public Module {
 public:
  GatedTemporalConv(Context& ctx, TemporalConv::Options options,
                    TemporalGate gate = TemporalGate::tanh);

  [[nodiscard]] Tensor operator()(const Tensor& x) const;
  /// `norm((*this)(x))`, which a GPU finds in the same kernel.
  [[nodiscard]] Tensor operator()(const Tensor& x, const LayerNorm& norm) const;
  [[nodiscard]] std::int64_t reach() const { return both_.reach(); }

 private:
  /// Undefined unless one kernel can take it.
  [[nodiscard]] Tensor fused(const Tensor& x, const Tensor& scale, const Tensor& shift) const;

  TemporalGate gate_;
  TemporalConv both_;
};

/// `steps.all()`. Throws, naming `layer`, unless it has that many steps and channels.
[[nodiscard]] Tensor window_of(std::string_view layer, const Steps& steps, std::int64_t window,
                               std::int64_t channels);

/// The same for sequences that end together, as those of `Windows` do: one that begins after the
/// others has zeros until then.
[[nodiscard]] Tensor aligned_steps(const Steps& steps);

/// The last `count` steps of `x`, after zeros for any that it lacks.
[[nodiscard]] Tensor last_steps(const Tensor& x, std::int64_t count);

/// Gives each step of `x` to `layer`, as `[nodes, batch, channels]` with its graph. The last step
/// of `x` is the last of `steps`, and any before its sequence's first gives zeros.
///
/// On a fixed graph there is one call, in which the steps are further samples. So `layer` must
/// treat the samples apart, and draw no random numbers.
[[nodiscard]] Tensor on_each_graph(
    const Steps& steps, const Tensor& x,
    const std::function<Tensor(const DeviceGraph&, const Tensor&)>& layer);

}  // namespace halograph
