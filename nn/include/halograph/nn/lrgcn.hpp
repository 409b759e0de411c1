#pragma once

#include <halograph/nn/cell.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// Li et al.'s LRGCN: `lstm_step` on R(x) + R(h) + b, where each gate has for each of x and h its
/// own
///
///     R(x) = x root + sum over types r of mean_r(x) (sum over k of mix[r, k] bases[k])
///
/// and mean_r is the mean over a node's incoming edges of type r. It ignores the edges' weights.
/// The state is {h, c}.
class Lrgcn : public Cell {
 public:
  struct Options {
    std::int64_t inputs = 0;
    std::int64_t hidden = 64;
    int types = 1;
    int bases = 1;
    std::string name{};
  };

  Lrgcn(Context& ctx, const Options& options);

 private:
  /// `[channels, hidden]`, `[types, bases]` and `[bases, channels * hidden]`.
  struct Relational {
    Tensor root;
    Tensor mix;
    Tensor bases;
  };

  [[nodiscard]] std::vector<Tensor> run(const Steps& steps, State& state) const override;
  [[nodiscard]] Tensor weight() const;

  int types_;
  std::vector<Relational> parts_;  ///< For each gate: x's, then h's.
  Tensor bias_;
};

}  // namespace halograph
