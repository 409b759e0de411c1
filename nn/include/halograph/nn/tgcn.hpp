#pragma once

#include <halograph/nn/cell.hpp>
#include <halograph/nn/convolutions.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// Zhao et al.'s T-GCN: `gru_step`, with a `GcnConv` for the gates and one for the candidate.
class Tgcn : public Cell {
 public:
  struct Options {
    std::int64_t inputs = 0;
    std::int64_t hidden = 64;
    std::string name{};
  };

  Tgcn(Context& ctx, const Options& options);

 private:
  [[nodiscard]] std::vector<Tensor> run(const Steps& steps, State& state) const override;

  GcnConv gates_;
  GcnConv candidate_;
};

/// Bai et al.'s A3T-GCN: a `Tgcn` whose output is the mean of its states so far, each weighted by
/// exp(tanh(h W + b) v). The state is {h, that mean, the sum of the weights}.
class A3Tgcn : public Cell {
 public:
  A3Tgcn(Context& ctx, const Tgcn::Options& options);

 private:
  [[nodiscard]] std::vector<Tensor> run(const Steps& steps, State& state) const override;

  Tgcn cell_;
  Linear attention_;
  Tensor score_;
};

}  // namespace halograph
