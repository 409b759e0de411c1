#pragma once

#include <halograph/core/autograd.hpp>
#include <halograph/nn/stages.hpp>

#include "cells/crossing.hpp"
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

/// One call of a layer. Its *inputs* are the weights, x and the parts of the state. Its *outputs*
/// are every step's, which a single step leaves out, and the parts of the last state.
///
/// Shapes are PyTorch's: x is `[batch, steps, nodes, channels]`, where a single step has no axis of
/// steps, and a state is `[batch, nodes, hidden]`. All may lack the batch.
struct Call {
  GraphsByStep graphs;
  bool is_sequence = false;
  std::vector<bool> wanted;  ///< Whether each input needs a gradient.
};

/// It copies PyTorch's tensors in and out, and works between on the pool's memory alone. So the
/// work replays wherever those tensors lie, and they may change afterwards.
class Layer {
 public:
  /// A call that waits for its backward pass, with its own copy of all that this needs.
  struct Pass {
    std::shared_ptr<Engine> engine{};
    NodeOrder order{};
    std::vector<Tensor> weights{};  ///< In parts.
    std::vector<Tensor> inputs{};   ///< Without the weights, in whose place there is nothing.
    std::optional<ForwardPass> recorded{};
  };

  Layer(std::shared_ptr<Engine> engine, LayerForm form);

  [[nodiscard]] const std::shared_ptr<Engine>& engine() const { return engine_; }

  /// Fills `outputs`. Returns null if no gradient is wanted, or `backward` is faster without a
  /// pass.
  [[nodiscard]] std::unique_ptr<Pass> forward(const Call& call, const Foreign& inputs,
                                              const Foreign& outputs, void* stream);
  /// Fills the gradients that have a place in `found`. It uses `pass` up, and without one runs
  /// forward again.
  void backward(const Call& call, Pass* pass, const Foreign& inputs, const Foreign& upstream,
                const Foreign& found, void* stream);

 private:
  /// With no `outputs`, it only records.
  [[nodiscard]] Pass run(const Call& call, const PlacedGraphs& placed,
                         const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs);
  void differentiate(const Call& call, Pass pass, const std::vector<Tensor>& upstream,
                     const std::vector<Tensor>& found) const;
  /// Views of the input's and the state's `[terms, channels, gates, hidden]`, the biases and the
  /// peepholes.
  [[nodiscard]] std::vector<Tensor> parts_of(const Tensor& flat) const;
  [[nodiscard]] Stages stages_of(const std::vector<Tensor>& parts) const;
  [[nodiscard]] std::int64_t gates() const { return form_.gating == Gating::gru ? 3 : 4; }

  std::shared_ptr<Engine> engine_;
  LayerForm form_;
  Tensor mixture_;
  std::weak_ptr<Graph> last_graph_;
};

}  // namespace halograph::python
