#pragma once

#include <halograph/nn/convolutions.hpp>
#include <halograph/nn/embeddings.hpp>
#include <halograph/nn/residual_norms.hpp>
#include <halograph/nn/temporal.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// Wu et al.'s Graph WaveNet: dilated, gated temporal convolutions, each followed by a diffusion
/// over the given graph and over a learned one between all nodes. So no node may be absent, and its
/// memory grows with the square of their number. docs/models.md has the equations. Calls are
/// collective.
class GraphWaveNet : public Module {
 public:
  struct Options {
    std::int64_t inputs = 0;
    std::int64_t outputs = 0;
    std::int64_t hidden = 32;  ///< The skip connections have 8 times as many, and the end 16 times.
    int hops = 2;
    int layers =
        4;  ///< Blocks, with the dilations 1 and 2. It reads the last 1 + 3 `layers` steps.
    std::int64_t embedding = 10;  ///< The rank of the learned graph's scores.
    double dropout = 0.3;
    std::string prefix{};  ///< Comes before the names of its parameters.
  };

  GraphWaveNet(const Placement& nodes, const Options& options);

  /// `[nodes, batch, outputs]`
  [[nodiscard]] Tensor operator()(const Steps& steps) const;

 private:
  /// What follows each temporal convolution but the last.
  struct Spatial {
    DiffusionConv given;
    Tensor learned;
    BatchNorm norm;
  };

  Options options_;
  Linear start_;
  std::vector<NodeEmbedding> ends_;  ///< Of the learned graph's edges: targets and sources.
  std::vector<GatedTemporalConv> temporal_;
  std::vector<Spatial> spatial_;
  Linear skip_;
  Linear end_;
  Linear head_;
};

}  // namespace halograph
