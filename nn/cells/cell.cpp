#include <fmt/format.h>

#include <halograph/core/op.hpp>
#include <halograph/nn/cell.hpp>

namespace halograph {

Cell::Cell(std::string name, Sizes sizes) : name_(std::move(name)), sizes_(std::move(sizes)) {
  require_size(name_, "inputs", sizes_.inputs);
  require_size(name_, "hidden", sizes_.outputs);
}

std::vector<Tensor> Cell::unroll(const Steps& steps, State& state) const {
  if (!parameters().empty())
    require_context(name_, steps.graph(0).context(), parameters()[0].value);
  for (std::int64_t step = 0; step < (steps.stacked().defined() ? 1 : steps.size()); ++step) {
    const Tensor x = steps.stacked().defined() ? steps.stacked() : steps.x(step);
    if (x.dim(-1) == inputs()) continue;
    throw Error(fmt::format("{}: takes {} input channels, but got shape {}", name_, inputs(),
                            to_string(x.shape())));
  }
  if (state.empty()) state.resize(state_size());
  if (state.size() != state_size()) {
    throw Error(fmt::format("{}: its state has {} tensor(s), but {} were given", name_,
                            state_size(), state.size()));
  }
  for (Tensor& part : state) part = dense(part);
  return run(steps, state);
}

std::vector<Tensor> Cell::unroll(const Steps& steps) const {
  State start;
  return unroll(steps, start);
}

Tensor Cell::step(const DeviceGraph& graph, const Tensor& x, State& state) const {
  return unroll(Steps(std::vector{graph}, std::vector{x}), state)[0];
}

std::vector<Tensor> Cell::each_step(const Steps& steps, State& state,
                                    const Advance& advance) const {
  std::vector<Tensor> outputs;
  for (std::int64_t step = 0; step < steps.size(); ++step) {
    const DeviceGraph& graph = steps.graph(step);
    for (std::size_t i = 0; i < state.size(); ++i)
      state[i] = state_before(name_, graph, state[i], steps.batch(), sizes_.state[i]);
    const State before = state;
    const Tensor output = advance(graph, steps.x(step), state);
    for (std::size_t i = 0; i < state.size(); ++i)
      state[i] = hold_absent(graph, state[i], before[i]);
    outputs.push_back(output.defined() ? output : state[0]);
  }
  return outputs;
}

Cell::Sizes CellStack::sizes_of(const std::vector<std::shared_ptr<const Cell>>& cells) {
  if (cells.empty()) throw Error("CellStack: needs at least one cell");
  Sizes sizes{cells[0]->inputs(), cells[0]->inputs()};
  for (const auto& cell : cells) {
    if (cell->inputs() != sizes.outputs) {
      throw Error(fmt::format("CellStack: {} takes {} channels, but would get {}", cell->name(),
                              cell->inputs(), sizes.outputs));
    }
    sizes.outputs = cell->outputs();
    sizes.state.insert(sizes.state.end(), cell->sizes_.state.begin(), cell->sizes_.state.end());
  }
  return sizes;
}

CellStack::CellStack(std::vector<std::shared_ptr<const Cell>> cells)
    : Cell("CellStack", sizes_of(cells)), cells_(std::move(cells)) {
  for (const auto& cell : cells_) include(*cell);
}

std::vector<Tensor> CellStack::run(const Steps& steps, State& state) const {
  std::vector<Tensor> outputs;
  auto next = state.begin();
  for (const auto& cell : cells_) {
    State own(next, next + static_cast<std::ptrdiff_t>(cell->state_size()));
    outputs = cell->unroll(outputs.empty() ? steps : steps.with(outputs), own);
    next = std::move(own.begin(), own.end(), next);
  }
  return outputs;
}

}  // namespace halograph
