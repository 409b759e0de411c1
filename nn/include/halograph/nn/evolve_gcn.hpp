#pragma once

#include <halograph/nn/cell.hpp>
#include <halograph/nn/linear.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// Pareja et al.'s EvolveGCN: y = relu(A x W'), with A from `Normalisation::gcn`. Each sample has
/// its own `[hidden, inputs]` weights W, which start as the parameter `start`. Before each step,
/// `gru_step` takes each of their rows further.
///
/// The state is W, as pooled features of `hidden * inputs` channels.
class EvolveGcn : public Cell {
 public:
  struct Options {
    std::int64_t inputs = 0;
    std::int64_t hidden = 64;
    std::string name{};
  };

 protected:
  EvolveGcn(Context& ctx, const Options& options, bool summarises);

 private:
  [[nodiscard]] std::vector<Tensor> run(const Steps& steps, State& state) const override;
  [[nodiscard]] Tensor weights_before(const DeviceGraph& graph, const Tensor& known,
                                      std::int64_t batch) const;
  [[nodiscard]] Tensor summary(const DeviceGraph& graph, const Tensor& x) const;

  Linear gates_;
  Linear candidate_;
  Tensor start_;
  Tensor direction_;
};

/// The GRU's input is W itself.
class EvolveGcnO : public EvolveGcn {
 public:
  EvolveGcnO(Context& ctx, const Options& options) : EvolveGcn(ctx, options, false) {}
};

/// The GRU's input is x tanh(s) of the `hidden` nodes with the highest scores s = x p / |p|, over
/// the whole graph. p is the parameter `direction`.
class EvolveGcnH : public EvolveGcn {
 public:
  EvolveGcnH(Context& ctx, const Options& options) : EvolveGcn(ctx, options, true) {}
};

}  // namespace halograph
