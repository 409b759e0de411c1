#pragma once

#include <halograph/train/sequence_loader.hpp>

namespace halograph {

[[nodiscard]] std::string name_of_frame(std::int64_t sequence, std::size_t step);

/// One numbering for the nodes of all frames of a sequence.
///
/// An id holds a number from its first frame to its last. The number then stays vacant for at least
/// one frame, in which its state is cleared, and may pass to a new id. So the count follows the
/// nodes that are under way, and not all ids.
struct Numbering {
  /// Throws unless each frame's `x` and `node_ids` fit.
  Numbering(const std::vector<FrameView>& frames, std::int64_t sequence,
            const SequenceLoader::Options& options);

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

 private:
  [[nodiscard]] std::vector<std::int32_t> find_stays(const std::vector<FrameView>& frames,
                                                     std::int64_t sequence, int forget_after);
  void reuse_numbers(const std::vector<std::int32_t>& last_steps);
};

}  // namespace halograph
