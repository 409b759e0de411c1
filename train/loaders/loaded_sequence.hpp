#pragma once

#include <halograph/train/unions.hpp>

#include "loaders/numbering.hpp"

namespace halograph {

/// A sequence's frames after they have been checked, numbered and sorted. It refers to none of the
/// user's memory, and holds the features and targets of this rank's shard alone.
class LoadedSequence {
 public:
  /// What all sequences of a loader share.
  struct Loader {
    Context& ctx;
    SequenceLoader::Options options;
    /// Both are null unless the sequences are kept.
    std::shared_ptr<DeviceStore> store{};
    std::unique_ptr<HostArena> arena{};
  };

  /// The listed sequences of `source`, made on all host threads. If they are to be kept it is
  /// collective, and otherwise any thread may call it.
  [[nodiscard]] static std::vector<std::shared_ptr<const LoadedSequence>> load(
      const Loader& loader, const SequenceSource& source, std::span<const std::int32_t> indices);

  struct Draft;
  LoadedSequence(const Loader& loader, Draft& draft);

  [[nodiscard]] const PlacedGraphs& graphs() const { return graphs_; }
  [[nodiscard]] std::int32_t steps() const { return static_cast<std::int32_t>(steps_.size()); }

  // A step's inputs and targets, with this rank's rows in their order on the device.

  [[nodiscard]] Piece inputs(std::int32_t step) const;
  [[nodiscard]] Piece targets(std::int32_t step) const;
  void write_inputs(std::int32_t step, float* out) const;
  void write_targets(std::int32_t step, float* out) const;

  /// How many rows of targets a step has: in the user's frame, and on this rank.
  [[nodiscard]] std::int64_t given_targets(std::int32_t step) const;
  [[nodiscard]] std::int64_t own_targets(std::int32_t step) const {
    return steps_[step].own_targets;
  }
  /// Calls `visit(the user's row, this rank's row)` for each of those that has both.
  void each_target(std::int32_t step,
                   const std::function<void(std::int64_t, std::int64_t)>& visit) const;

 private:
  struct Step {
    std::int32_t rows = 0;  ///< In the user's frame.
    std::int32_t own_targets = 0;
    /// This rank's rows, in the order in which `each_node` and `each_target` visit them.
    const float* x = nullptr;
    const float* y = nullptr;  ///< Null if the frame has none.
    mutable const float* x_on_device = nullptr;
    mutable const float* y_on_device = nullptr;
  };

  template <class Visit>
  void each_node(std::int32_t step, const Visit& visit) const;
  template <class Visit>
  void each_target_row(std::int32_t step, const Visit& visit) const;
  void copy_arrays(const std::vector<FrameView>& frames, HostArena* arena);

  std::int64_t inputs_;
  std::int64_t outputs_;
  TargetsOf targets_;
  int shard_;
  PlacedGraphs graphs_;
  Numbering numbering_;
  std::vector<Step> steps_;
  std::shared_ptr<std::byte> arrays_;
};

}  // namespace halograph
