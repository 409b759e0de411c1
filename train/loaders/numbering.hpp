#pragma once

#include <halograph/train/sequence_loader.hpp>

namespace halograph {

[[nodiscard]] std::string name_of_frame(std::int64_t sequence, std::size_t step);

/// Where `node` is in an ascending list, or -1.
[[nodiscard]] std::int32_t place_among(std::span<const NodeId> nodes, NodeId node);

/// One numbering for the nodes of all frames of a sequence.
///
/// An id holds a number from its first frame to its last. The number then stays vacant for at least
/// one frame, in which its state is cleared, and may pass to a new id. So the count follows the
/// nodes that are under way, and not all ids.
struct Numbering {
  /// Throws unless each frame's `x` and `node_ids` fit.
  Numbering(const std::vector<FrameView>& frames, std::int64_t sequence,
            const SequenceLoader::Options& options);

  /// That of some steps alone, which are the `stretch`-th, with `held[stretch]` as 0, 1 and so on.
  [[nodiscard]] Numbering cut_to(std::size_t stretch, Range steps) const;

  /// Each row's number. It is empty where the frames have no ids, and row i is node i.
  [[nodiscard]] std::span<const NodeId> of_frame(std::size_t step) const {
    if (starts.empty()) return {};
    return std::span(numbers).subspan(starts[step], starts[step + 1] - starts[step]);
  }

  std::int32_t nodes = 0;
  std::vector<std::int64_t> starts;
  std::vector<NodeId> numbers;
  /// None, or for each frame the numbers that pass to a new id in the next.
  std::vector<std::vector<NodeId>> vacated;
  /// For each stretch of `truncate` steps, the numbers that are under way in it, ascending. None
  /// unless they are under half of all on average.
  std::vector<std::vector<NodeId>> held;

 private:
  struct Stay {
    std::int32_t first = 0;
    std::int32_t last = 0;
    NodeId node{};
  };

  Numbering() = default;
  [[nodiscard]] std::vector<Stay> find_stays(const std::vector<FrameView>& frames,
                                             std::int64_t sequence, int forget_after);
  void reuse_numbers(std::vector<Stay>& stays);
  void find_held(const std::vector<Stay>& stays, int truncate);
};

}  // namespace halograph
