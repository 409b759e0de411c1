#pragma once

#include <functional>
#include <memory>
#include <vector>

#include <halograph/nn/module.hpp>
#include <halograph/nn/stages.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// What a cell carries from step to step. An empty one is the start.
using State = std::vector<Tensor>;

/// A recurrent layer. It keeps no state: a call starts from the one given, and leaves the next in
/// its place. Calls are collective over the shards of a replica.
class Cell : public Module {
 public:
  virtual ~Cell() = default;

  /// Each step's `[nodes, batch, outputs()]`.
  [[nodiscard]] std::vector<Tensor> unroll(const Steps& steps, State& state) const;
  [[nodiscard]] std::vector<Tensor> unroll(const Steps& steps) const;
  /// One step, on `[nodes, batch, inputs()]`. A loop of these is slower than `unroll`.
  [[nodiscard]] Tensor step(const DeviceGraph& graph, const Tensor& x, State& state) const;

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::int64_t inputs() const { return sizes_.inputs; }
  [[nodiscard]] std::int64_t outputs() const { return sizes_.outputs; }
  /// How many tensors its state has.
  [[nodiscard]] std::size_t state_size() const { return sizes_.state.size(); }

 protected:
  struct Sizes {
    std::int64_t inputs = 0;
    std::int64_t outputs = 0;
    std::vector<std::int64_t> state;  ///< Each tensor's channels.
  };
  /// Replaces the state, and returns the step's output: nothing, if that is the state's first
  /// tensor.
  using Advance = std::function<Tensor(const DeviceGraph&, const Tensor& x, State&)>;

  Cell(std::string name, Sizes sizes);

  /// The loop of a cell whose state belongs to the nodes. It starts that at zeros, keeps an absent
  /// node's, and follows sequences as they begin and end.
  [[nodiscard]] std::vector<Tensor> each_step(const Steps& steps, State& state,
                                              const Advance& advance) const;
  /// The same loop for a cell that is defined as stages. Its state is {h} or {h, c}.
  [[nodiscard]] std::vector<Tensor> run_stages(const Stages& stages, const Steps& steps,
                                               State& state) const;

 private:
  friend class CellStack;

  /// `state` has `state_size()` tensors, which are undefined at the start.
  [[nodiscard]] virtual std::vector<Tensor> run(const Steps& steps, State& state) const = 0;

  std::string name_;
  Sizes sizes_;
};

/// Cells of which each reads the outputs of the one before. The state is theirs, in order.
class CellStack : public Cell {
 public:
  explicit CellStack(std::vector<std::shared_ptr<const Cell>> cells);

 private:
  static Sizes sizes_of(const std::vector<std::shared_ptr<const Cell>>& cells);
  [[nodiscard]] std::vector<Tensor> run(const Steps& steps, State& state) const override;

  std::vector<std::shared_ptr<const Cell>> cells_;
};

}  // namespace halograph
