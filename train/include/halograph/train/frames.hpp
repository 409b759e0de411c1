#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <halograph/datasets/dataset.hpp>

/// What a `SequenceLoader` reads.
namespace HALOGRAPH_PUBLIC halograph {

/// One snapshot, from your own arrays.
struct Frame {
  std::vector<float> x;                    ///< `[nodes, inputs]`
  std::vector<std::int64_t> edge_index{};  ///< `[2, edges]`: sources, then targets, as rows of `x`.
  std::vector<float> edge_weight{};        ///< None means all 1.
  /// `[nodes, outputs]`, unless the loader has other `targets`. NaN, or none, is not scored.
  std::vector<float> y{};
  /// Which node each row is, so that state follows it. None means that row i is node i.
  std::vector<std::string> node_ids{};
  std::vector<float> edge_features{};  ///< `[edges, edge_inputs]`
};

/// The same, in memory that stays yours.
struct FrameView {
  std::span<const float> x;
  std::span<const std::int64_t> edge_index{};
  std::span<const float> edge_weight{};
  std::span<const float> y{};
  std::span<const std::string> node_ids{};
  std::span<const float> edge_features{};
};

/// Sequences that a function makes or reads when they are needed.
struct SequenceSource {
  /// One sequence: frames that are handed over, or views of arrays that outlive the loader.
  class Frames {
   public:
    Frames() = default;
    Frames(std::vector<Frame> frames);
    Frames(std::vector<FrameView> views) : views_(std::move(views)) {}
    /// Views of `frames`.
    [[nodiscard]] static Frames lent(const std::vector<Frame>& frames);

    [[nodiscard]] const std::vector<FrameView>& views() const { return views_; }

   private:
    std::shared_ptr<const std::vector<Frame>> owned_;
    std::vector<FrameView> views_;
  };

  std::int64_t count = 0;
  /// How many frames a sequence has. All ranks plan their batches from this, so it must be cheap.
  /// It is not needed with `keep`.
  std::function<std::int64_t(std::int64_t sequence)> steps{};
  /// Each rank calls it for the sequences of its own replica, on another thread and a batch ahead.
  /// The shards of a replica must get the same frames.
  std::function<Frames(std::int64_t sequence)> frames{};
  /// A sequence's work in any unit, by which a batch is shared among the replicas. By default it
  /// is the steps, or with `keep` the nodes and edges.
  std::function<std::int64_t(std::int64_t sequence)> cost{};
  /// Whether one rank may call `frames` from several threads at once.
  bool concurrent = false;
  /// Whether to read all sequences once, at the start, and keep them.
  bool keep = false;
};

/// A stretch of a dataset's sequence, read from its file if it has one. A frame has the nodes that
/// are present. `x` is their readings, with 0 for a missing one, and then for each feature a flag
/// that is 1 if it was read. `y` is the readings of the next step. Edges lose their types.
[[nodiscard]] std::vector<Frame> frames_of(const Sequence& sequence, Range steps);

/// The `frames_of` each of a dataset's sequences. If `most_steps` is positive, longer sequences are
/// cut into consecutive ones of that many steps.
[[nodiscard]] SequenceSource sequences_of(Dataset dataset, std::int64_t most_steps = 0);

}  // namespace halograph
