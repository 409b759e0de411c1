#include <halograph/nn/activations.hpp>
#include <halograph/nn/gates.hpp>
#include <halograph/nn/tgcn.hpp>

namespace halograph {

Tgcn::Tgcn(Context& ctx, const Options& options)
    : Cell(name_or(ctx, options.name, "tgcn"), {options.inputs, options.hidden, {options.hidden}}),
      gates_(ctx, {inputs() + outputs(), 2 * outputs(), name() + ".gates"}),
      candidate_(ctx, {inputs() + outputs(), outputs(), name() + ".candidate"}) {
  include(gates_);
  include(candidate_);
}

std::vector<Tensor> Tgcn::run(const Steps& steps, State& state) const {
  return each_step(steps, state, [&](const DeviceGraph& graph, const Tensor& x, State& now) {
    now[0] = gru_step(
        x, now[0], [&](const Tensor& both) { return gates_(graph, both); },
        [&](const Tensor& both) { return candidate_(graph, both); });
    return Tensor();
  });
}

A3Tgcn::A3Tgcn(Context& ctx, const Tgcn::Options& options)
    : Cell(name_or(ctx, options.name, "a3tgcn"),
           {options.inputs, options.hidden, {options.hidden, options.hidden, 1}}),
      cell_(ctx, {inputs(), outputs(), name()}),
      attention_(ctx, outputs(), outputs(), name() + ".attention") {
  include(cell_);
  include(attention_);
  score_ = add_parameter(ctx, name() + ".score", {outputs(), 1}, glorot(outputs(), 1));
}

std::vector<Tensor> A3Tgcn::run(const Steps& steps, State& state) const {
  return each_step(steps, state, [&](const DeviceGraph& graph, const Tensor& x, State& now) {
    State inner = {now[0]};
    const Tensor h = cell_.step(graph, x, inner);
    const Tensor weight = exp(matmul(tanh(attention_(h)), score_));
    const Tensor total = now[2] + weight;
    now = {h, now[1] + weight / total * (h - now[1]), total};
    return now[1];
  });
}

}  // namespace halograph
