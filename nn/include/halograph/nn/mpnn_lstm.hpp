#pragma once

#include <halograph/nn/convolutions.hpp>
#include <halograph/nn/graph_lstm.hpp>
#include <halograph/nn/norms.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// Panagopoulos et al.'s MPNN-LSTM. With G(x) = dropout(BatchNorm(relu(GcnConv(x)))), one LSTM
/// reads [G1(x), G2(G1(x))] and a second reads the first. The output is [h1, h2, x], and the state
/// {h1, c1, h2, c2}. In a training pass its calls are collective over all ranks.
class MpnnLstm : public Cell {
 public:
  struct Options {
    std::int64_t inputs = 0;
    std::int64_t hidden = 64;
    double dropout = 0.5;
    std::string name{};
    Normalisation normalisation = Normalisation::gcn;
  };

  MpnnLstm(Context& ctx, const Options& options);

  [[nodiscard]] Normalisation normalisation() const { return normalisation_; }

 private:
  [[nodiscard]] std::vector<Tensor> run(const Steps& steps, State& state) const override;

  double dropout_;
  Normalisation normalisation_;
  std::vector<std::pair<GcnConv, BatchNorm>> hops_;
  GcLstm lower_;
  GcLstm upper_;
};

}  // namespace halograph
