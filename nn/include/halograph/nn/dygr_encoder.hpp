#pragma once

#include <halograph/nn/graph_lstm.hpp>
#include <halograph/nn/linear.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// Taheri et al.'s DyGrEncoder: gated message passing on each step's inputs, and then an LSTM.
/// z starts as x, with zeros added if it has under `hidden` channels, and each round k does
///
///     m         = propagate(z M[k])
///     [r, u, n] = m Wm + bm,  [r', u', n'] = z Wz + bz
///     z         = sigmoid(u + u') z + (1 - sigmoid(u + u')) tanh(n + sigmoid(r + r') n')
///
/// The state is {h, c}.
class DyGrEncoder : public Cell {
 public:
  struct Options {
    std::int64_t inputs = 0;
    std::int64_t hidden = 64;
    int hops = 2;  ///< The rounds.
    Normalisation messages = Normalisation::mean_in;
    std::string name{};
  };

  DyGrEncoder(Context& ctx, const Options& options);

  [[nodiscard]] Normalisation messages() const { return messages_; }

 private:
  [[nodiscard]] std::vector<Tensor> run(const Steps& steps, State& state) const override;
  [[nodiscard]] Tensor weight_of(std::int64_t round) const;

  Normalisation messages_;
  std::int64_t width_;
  Linear from_messages_;
  Linear from_nodes_;
  GcLstm lstm_;
  Tensor rounds_;  ///< Each round's M, one under another.
};

}  // namespace halograph
