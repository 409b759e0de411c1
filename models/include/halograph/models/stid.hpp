#pragma once

#include <halograph/nn/calendar_embedding.hpp>
#include <halograph/nn/embeddings.hpp>
#include <halograph/nn/residual_mlp.hpp>
#include <halograph/nn/temporal.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// Shao et al.'s STID: an MLP on each node's window, its identity and the time. It ignores the
/// edges. docs/models.md has the equations.
class Stid : public Module {
 public:
  struct Options {
    std::int64_t inputs = 0;
    std::int64_t outputs = 0;
    std::int64_t calendar = 0;  ///< The first of the four inputs that hold `Cadence::calendar`.
    int window = 12;
    int day_slots = 288;
    std::int64_t hidden = 32;  ///< Of each of its four embeddings.
    int layers = 3;
    double dropout = 0.15;
    std::string prefix{};  ///< Comes before the names of its parameters.
  };

  Stid(const Placement& nodes, const Options& options);

  /// `[nodes, batch, outputs]`
  [[nodiscard]] Tensor operator()(const Steps& steps) const;

 private:
  Options options_;
  TemporalConv series_;
  NodeEmbedding nodes_;
  CalendarEmbedding calendar_;
  std::vector<ResidualMlp> layers_;
  Linear head_;
};

}  // namespace halograph
