#pragma once

#include <halograph/nn/convolutions.hpp>
#include <halograph/nn/norms.hpp>
#include <halograph/nn/temporal.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// Yu, Yin and Zhu's STGCN: blocks of a Chebyshev convolution between two gated temporal ones. It
/// learns nothing about single nodes, and runs on any graphs. docs/models.md has the equations.
/// Calls are collective over the shards of a replica.
class Stgcn : public Module {
 public:
  struct Options {
    std::int64_t inputs = 0;
    std::int64_t outputs = 0;
    int window = 12;
    std::int64_t hidden = 64;  ///< Of the temporal convolutions. Those on the graph have a quarter.
    int hops = 2;
    int layers = 2;        ///< Blocks, each of which takes four steps off the window.
    std::string prefix{};  ///< Comes before the names of its parameters.
  };

  Stgcn(Context& ctx, const Options& options);

  /// `[nodes, batch, outputs]`
  [[nodiscard]] Tensor operator()(const Steps& steps) const;

 private:
  struct Block {
    GatedTemporalConv before;
    ChebConv spatial;
    GatedTemporalConv after;
    LayerNorm norm;
  };

  Options options_;
  std::vector<Block> blocks_;
  GatedTemporalConv last_;
  Linear head_;
};

}  // namespace halograph
