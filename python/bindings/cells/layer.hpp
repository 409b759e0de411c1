#pragma once

#include <halograph/core/autograd.hpp>
#include <halograph/core/dlpack.hpp>
#include <halograph/nn/stages.hpp>

#include "cells/engine.hpp"

namespace halograph::python {

/// How PyTorch's parameters follow each other in one flat tensor. Gates are in the library's order.
enum class WeightLayout {
  /// `[gates, terms, hidden, inputs]`, then `[gates, terms, hidden, hidden]`.
  linears,
  /// `[gates, terms, inputs + hidden, hidden]`.
  stacked,
};

/// A GRU or LSTM whose weights are PyTorch's. After the matrices come `biases` arrays of
/// `[gates, hidden]`, which add up, and an LSTM's peepholes.
struct LayerForm {
  Gating gating = Gating::gru;
  Filter filter{};
  WeightLayout layout = WeightLayout::linears;
  std::int64_t inputs = 0;
  std::int64_t hidden = 0;
  std::int64_t biases = 0;
  /// For each of the filter's terms, how much it takes of each given term's weights. Empty if the
  /// two are the same.
  std::vector<std::vector<double>> mixture{};
};

/// Null where there is no tensor.
using Foreign = const DLManagedTensor*;

/// What a call takes, or the gradients of that. Shapes are PyTorch's: `x` is
/// `[batch, steps, nodes, channels]`, where a single step has no axis of steps, and a state is
/// `[batch, nodes, hidden]`. All may lack the batch.
template <class T>
struct Inputs {
  T weights{};
  T x{};
  std::vector<T> state{};
};

/// What a call gives, or the gradients of that.
struct Outputs {
  Foreign steps = nullptr;  ///< Each step's output, of a whole sequence.
  std::vector<Foreign> state{};
};

class Layer;

/// A call that waits for its backward pass. It has its own copy of all that it needs.
class Pass {
 public:
  /// Writes the gradients that have a place in `found`. It works once.
  void backward(const Outputs& upstream, const Inputs<Foreign>& found, void* stream);

 private:
  friend class Layer;

  struct Kept {
    ForwardPass pass;
    NodeOrder order;
    std::vector<Tensor> weights;
    Tensor x;
    std::vector<Tensor> state;
    bool is_sequence;
  };

  std::shared_ptr<const Layer> layer_;
  std::optional<Kept> kept_;
};

/// It copies PyTorch's tensors in and out, and works between on the pool's memory alone. So the
/// work replays wherever those tensors lie, and they may change afterwards.
class Layer : public std::enable_shared_from_this<Layer> {
 public:
  Layer(std::shared_ptr<Engine> engine, LayerForm form);

  [[nodiscard]] const std::shared_ptr<Engine>& engine() const { return engine_; }

  /// Fills `outputs`. Returns null if no gradient is wanted.
  [[nodiscard]] std::unique_ptr<Pass> forward(const GraphsByStep& graphs,
                                              const Inputs<Foreign>& inputs,
                                              const Inputs<bool>& wanted, const Outputs& outputs,
                                              void* stream) const;

 private:
  friend class Pass;

  /// Views of the input's and the state's `[terms, channels, gates, hidden]`, the biases and the
  /// peepholes.
  [[nodiscard]] std::vector<Tensor> parts_of(const Tensor& flat) const;
  [[nodiscard]] Stages stages_of(const std::vector<Tensor>& parts) const;
  [[nodiscard]] std::int64_t gates() const { return form_.gating == Gating::gru ? 3 : 4; }

  std::shared_ptr<Engine> engine_;
  LayerForm form_;
  mutable Tensor mixture_;  ///< From the first call on.
};

}  // namespace halograph::python
