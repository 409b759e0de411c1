#pragma once

#include "cells/fused_cell.hpp"

namespace halograph {

// The steps of a sequence on the tile ops. Each takes a step's inputs and the state before, which
// is undefined for zeros, and returns the state after.

/// `plain_gru_step` is its twin.
class FusedGru {
 public:
  [[nodiscard]] Tensor step(const FusedStep::Inputs& inputs, const Tensor& state,
                            std::int64_t hidden);

 private:
  class Step;

  Tensor latest_;
  std::shared_ptr<Step> latest_step_;
};

/// `lstm_step` is its twin. A state is `[2, nodes, batch, hidden]`: h, then c.
class FusedLstm {
 public:
  /// `rows` is the most nodes times samples that a step has. The peepholes are optional.
  FusedLstm(const Tensor& peepholes, std::int64_t rows);

  [[nodiscard]] Tensor step(const FusedStep::Inputs& inputs, const Tensor& state,
                            std::int64_t hidden);

 private:
  struct Peepholes;
  class Step;

  std::shared_ptr<Peepholes> peepholes_;
  Tensor latest_;
  std::shared_ptr<Step> latest_step_;
};

}  // namespace halograph
