#pragma once

#include <memory>

#include <halograph/core/op.hpp>
#include <halograph/nn/filter.hpp>
#include <halograph/parallel/tiled_filter.hpp>

namespace halograph {

/// A cell's weights, packed for the tile ops, and the parts of their gradient. All of the cell's
/// calls in one training pass share one.
class FusedCell {
 public:
  struct Weights {
    Tensor input;  ///< Undefined where the inputs come as products.
    Tensor state;
    Tensor bias;
  };

  /// `tasks` is the most tiles times samples that a step has.
  [[nodiscard]] static std::shared_ptr<FusedCell> of(const kernels::GateShape& shape, Filter filter,
                                                     const Weights& weights, std::int64_t tasks);

  FusedCell(const kernels::GateShape& shape, Filter filter, const Weights& weights,
            std::int64_t tasks);

  /// What makes a step's result part of a training pass.
  [[nodiscard]] const Tensor& weight() const { return weights_.state; }

 private:
  friend class FusedStep;

  float* started_parts();

  kernels::GateShape shape_;
  Filter filter_;
  Weights weights_;
  std::int32_t part_count_;
  Tensor packed_;
  Tensor parts_;  ///< From the first backward step until their sum.
};

/// One step of any fused cell: its inputs, its gates, and the way to run a stage on them.
class FusedStep {
 public:
  struct Inputs {
    std::shared_ptr<FusedCell> cell;
    DeviceGraph graph;
    Tensor terms;   ///< `[nodes, batch, shape.inputs]`
    Tensor addend;  ///< Optional `[nodes, batch, gates * hidden]`.
    bool recompute = false;
  };

 protected:
  /// The state is the first `size()` elements of `state`, or zeros if `from_zeros`.
  FusedStep(Inputs inputs, const Tensor& state, bool from_zeros, FusedStep* earlier);

  [[nodiscard]] Context& context() const { return in_.graph.context(); }
  [[nodiscard]] std::int64_t size() const {
    return in_.terms.view().rows * in_.cell->shape_.hidden;
  }
  [[nodiscard]] Buffer stored() const;
  [[nodiscard]] kernels::CellArrays arrays() const;
  /// The same, with the next state's place. With no `after`, the step only finds its gates again.
  [[nodiscard]] kernels::CellArrays arrays_up_to(float* after);

  /// Filters `x`, and runs the stage on its terms.
  void run(kernels::Stage stage, int gate, const std::byte* x,
           const kernels::CellArrays& all) const;
  void run(kernels::CellEdge edge, const kernels::CellArrays& all) const;
  /// Once every gate has given way to its gradient.
  void finish_backward() const;

  bool from_zeros_;
  bool keeps_;  ///< Its gates, for the backward pass.
  Tensor state_;
  Gradient d_state_;
  std::array<Buffer, 4> gates_;

 private:
  [[nodiscard]] bool narrows() const {
    return context().stored_bytes() != context().element_bytes();
  }

  Inputs in_;
  Gradient d_addend_;
  Buffer stored_state_;
  Buffer stored_after_;  ///< Until the next step takes it.
};

}  // namespace halograph
