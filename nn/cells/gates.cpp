#include <halograph/core/op.hpp>
#include <halograph/nn/activations.hpp>
#include <halograph/nn/gates.hpp>

namespace halograph {

using kernels::Formula;

Tensor gru_step(const Tensor& x, const Tensor& h, const Transform& gates,
                const Transform& candidate) {
  const std::int64_t hidden = h.dim(-1);
  const Tensor both = gates(concat_channels({x, h}));
  const Tensor reset =
      elementwise("gru_step", Formula::gated, {slice_channels(both, hidden, hidden), h});
  return elementwise("gru_step", Formula::gru_blend,
                     {slice_channels(both, 0, hidden), candidate(concat_channels({x, reset})), h});
}

State lstm_step(const Tensor& products, const Tensor& c, const Tensor& peepholes) {
  const std::int64_t hidden = c.dim(-1);
  const auto product = [&](int gate) { return slice_channels(products, gate * hidden, hidden); };
  const auto gated = [&](int gate, int peephole, const Tensor& seen, const Tensor& value) {
    Tensor total = product(gate);
    if (peepholes.defined()) total = total + select(peepholes, peephole) * seen;
    return elementwise("lstm_step", Formula::gated, {total, value});
  };
  namespace lstm = kernels::lstm;
  const Tensor kept = gated(lstm::forget, 1, c, c);
  const Tensor memory = kept + gated(lstm::input, 0, c, tanh(product(lstm::candidate)));
  return {gated(lstm::output, 2, memory, tanh(memory)), memory};
}

}  // namespace halograph
