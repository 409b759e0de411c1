#pragma once

#include <memory>
#include <string>
#include <vector>

#include <halograph/train/batch.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// One snapshot, from your own arrays.
struct Frame {
  std::vector<float> x;                    ///< `[nodes, inputs]`
  std::vector<std::int64_t> edge_index{};  ///< `[2, edges]`: sources, then targets, as rows of `x`.
  std::vector<float> edge_weight{};        ///< None means all 1.
  std::vector<float> y{};                  ///< `[nodes, outputs]`. NaN, or none, is not scored.
  /// Which node each row is, so that state follows it. None means that row i is node i.
  std::vector<std::string> node_ids{};
};

/// Batches sequences whose lengths, nodes and edges all may differ. Every rank passes the same
/// sequences, and keeps the features of its own shard. A batch has a target at every step.
class SequenceLoader {
 public:
  struct Options {
    std::int64_t inputs = 0;
    std::int64_t outputs = 0;
    int batch_size = 32;  ///< Sequences in a global batch.
    /// If positive, sequences are cut into consecutive batches of this many steps. Carry the state
    /// into each batch that `continues()`.
    int truncate = 0;
    PartitionBy by = PartitionBy::nodes;
  };

  /// `[sequence][step]`, each `[nodes, channels]` in the order of that frame's rows.
  using Outputs = std::vector<std::vector<std::vector<float>>>;

  /// Collective. Throws, naming the sequence and the snapshot, for a frame whose arrays do not fit.
  SequenceLoader(Context& ctx, const std::vector<std::vector<Frame>>& sequences,
                 const Options& options);

  [[nodiscard]] Batches in_order() const;
  /// In the order that the seed gives this epoch.
  [[nodiscard]] Batches shuffled(std::int64_t epoch) const;
  /// The same for epoch 0, then for epoch 1 at the next call, and so on.
  [[nodiscard]] Batches shuffled() { return shuffled(epoch_++); }

  /// Runs `model` over `in_order()`, and returns its output for every step on every rank.
  /// Collective.
  [[nodiscard]] Outputs predict(const Predictor& model) const;

 private:
  struct Data;
  [[nodiscard]] Batches batches(const std::vector<Window>& windows) const;

  std::shared_ptr<Data> data_;
  std::int64_t epoch_ = 0;
};

}  // namespace halograph
