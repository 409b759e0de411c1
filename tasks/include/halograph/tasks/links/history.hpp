#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include <halograph/train/frames.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// A node's number is its position in `Sequence::node_ids`.
struct NodePair {
  NodeId source{};
  NodeId target{};

  auto operator<=>(const NodePair&) const = default;
};

/// Who has linked to whom, and when. It turns any pairs of nodes into frames, so that a
/// `SequenceLoader` scores them as edges, on any grid. Copies share it, and any thread may use it.
class LinkHistory {
 public:
  /// The channels of a frame's `x` and of its `edge_features`. docs/links.md lists them.
  static constexpr std::int64_t node_channels = 12;
  static constexpr std::int64_t pair_channels = 16;

  /// The links of some sources in one step, among negatives.
  struct Sample {
    std::vector<NodePair> pairs{};
    std::vector<float> labels{};  ///< 1 for a link, and 0 for a negative.
    /// The chance that each pair had of being drawn as a negative. Subtract its logarithm from a
    /// logit in the loss, and the model learns as it would from all pairs.
    std::vector<float> chances{};
  };

  /// Reads all snapshots. Throws unless the data is one series with a graph for each step.
  explicit LinkHistory(const Dataset& dataset);

  [[nodiscard]] std::int64_t steps() const;
  [[nodiscard]] std::int32_t nodes() const;
  /// The distinct pairs that have an edge in a step, ascending.
  [[nodiscard]] const std::vector<NodePair>& links(std::int64_t step) const;

  /// Takes at most `sources` of the nodes that link in `step`, each with all of its links and up to
  /// about `negatives` other targets. Those are drawn in equal parts from the source's earlier
  /// contacts, from the nodes that have been active, and from all nodes. `key` decides the draw.
  [[nodiscard]] Sample sample(std::int64_t step, int sources, int negatives,
                              std::uint64_t key) const;

  /// The `window` snapshots before `step`, and then a frame whose edges are the sample's pairs,
  /// with its labels as `y`. Those and the chances may be empty. Nothing else comes from `step` or
  /// later, and `step` may be `steps()`. The last pair channel is the logarithm of the chance.
  [[nodiscard]] std::vector<Frame> frames(std::int64_t step, int window,
                                          const Sample& sample) const;

 private:
  struct Data;
  std::shared_ptr<const Data> data_;
};

}  // namespace halograph
