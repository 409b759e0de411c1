#pragma once

#include <halograph/nn/calendar_embedding.hpp>
#include <halograph/nn/embeddings.hpp>
#include <halograph/nn/residual_norms.hpp>
#include <halograph/nn/self_attention.hpp>
#include <halograph/nn/temporal.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// Liu et al.'s STAEformer: transformer layers over time and then over the nodes, on a learned
/// embedding of each step and node. It ignores the edges. docs/models.md has the equations. Calls
/// are collective over the shards of a replica.
class Staeformer : public Module {
 public:
  struct Options {
    std::int64_t inputs = 0;
    std::int64_t outputs = 0;
    std::int64_t calendar = 0;  ///< The first of the four inputs that hold `Cadence::calendar`.
    int window = 12;
    int day_slots = 288;
    std::int64_t hidden = 24;    ///< Of the embeddings of the inputs, the time and the weekday.
    std::int64_t adaptive = 80;  ///< Of that of each step and node.
    std::int64_t heads = 4;
    std::int64_t feed_forward = 256;
    int layers = 3;  ///< Of each kind.
    double dropout = 0.1;
    std::string prefix{};  ///< Comes before the names of its parameters.

    [[nodiscard]] std::int64_t width() const { return 3 * hidden + adaptive; }
  };

  Staeformer(const Placement& nodes, const Options& options);

  /// `[nodes, batch, outputs]`
  [[nodiscard]] Tensor operator()(const Steps& steps) const;

 private:
  struct Layer {
    SelfAttention attention;
    LayerNorm first_norm;
    Linear inner;
    Linear outer;
    LayerNorm second_norm;
  };

  Options options_;
  Linear inputs_;
  CalendarEmbedding calendar_;
  NodeEmbedding adaptive_;
  std::vector<Layer> layers_;
  TemporalConv head_;
};

}  // namespace halograph
