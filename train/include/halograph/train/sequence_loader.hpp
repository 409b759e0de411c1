#pragma once

#include <memory>
#include <vector>

#include <halograph/train/batch.hpp>
#include <halograph/train/frames.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// What a frame's `y` has a row for. A batch's targets have the rows of node features, of edge
/// features, or of pooled features.
enum class TargetsOf {
  nodes,
  edges,      ///< In the order of `edge_index`. Repeated edges stay apart.
  graphs,     ///< One row for the frame.
  sequences,  ///< One row, in the last frame. It is scored at that frame's step.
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
    std::int64_t edge_inputs = 0;  ///< The channels of `edge_features`.
    TargetsOf targets = TargetsOf::nodes;
    /// Whether the row of an id that never comes back may pass to a new one, with its state
    /// cleared. Turn it off if your model links steps other than through a cell's state.
    bool reuse_rows = true;
    /// If positive, an id that has been absent for this many frames comes back as a new node.
    int forget_after = 0;
  };

  /// `[sequence][step]`, each with the rows of that frame's `y`, in their order. With targets of
  /// sequences there is one step.
  using Outputs = std::vector<std::vector<std::vector<float>>>;

  /// Keeps a compact copy of the sequences. Collective. Throws, naming the sequence and the
  /// snapshot, for a frame whose arrays do not fit.
  SequenceLoader(Context& ctx, const std::vector<std::vector<Frame>>& sequences,
                 const Options& options);
  /// Asks `source` for each batch's sequences as it goes, and holds those of two batches at most.
  /// A frame that does not fit throws when its batch is reached. Collective.
  SequenceLoader(Context& ctx, SequenceSource source, const Options& options);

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

  std::shared_ptr<Data> data_;
  std::int64_t epoch_ = 0;
};

}  // namespace halograph
