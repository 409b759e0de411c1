#pragma once

#include <halograph/train/unions.hpp>

#include "loaders/numbering.hpp"

namespace halograph {

/// A sequence's frames after they have been checked, numbered and sorted. It refers to none of the
/// user's memory, and holds the features and targets of this rank's shard alone.
///
/// One that is `uneven` keeps its frames whole instead. Each batch then takes a `stretch` of it,
/// which answers for those steps with rows of its own.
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
  [[nodiscard]] std::int32_t steps() const { return length_; }

  /// Whether most of its rows would be vacant in a truncated batch.
  [[nodiscard]] bool uneven() const { return !numbering_.held.empty(); }
  /// Adds to each shard's count the rows of the batch that starts at `offset`, without spare ones.
  void count_rows(std::int32_t offset, int truncate, std::vector<std::int64_t>& rows) const;
  /// Of an uneven one: the batch that starts at `offset`. Nodes stay on their shards, and each
  /// shard in `spare` gets one more row, which no node has. Any thread may call it.
  [[nodiscard]] std::shared_ptr<const LoadedSequence> stretch(const Loader& loader,
                                                              std::int32_t offset,
                                                              std::span<const int> spare) const;
  /// For each of this rank's rows, its row in `before`, or -1. That is the stretch before this one,
  /// or the same whole sequence.
  [[nodiscard]] std::vector<std::int32_t> rows_in(const LoadedSequence& before) const;

  // A step's inputs and targets, with this rank's rows in their order on the device.

  [[nodiscard]] Piece inputs(std::int32_t step) const;
  [[nodiscard]] Piece targets(std::int32_t step) const;
  void write_inputs(std::int32_t step, float* out) const;
  void write_targets(std::int32_t step, float* out) const;

  /// How many rows of targets a step has: in the user's frame, and on this rank.
  [[nodiscard]] std::int64_t given_targets(std::int32_t step) const;
  [[nodiscard]] std::int64_t own_targets(std::int32_t step) const { return at(step).own_targets; }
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

  [[nodiscard]] const Step& at(std::int32_t step) const { return steps_[step - first_]; }
  template <class Visit>
  void each_node(std::int32_t step, const Visit& visit) const;
  template <class Visit>
  void each_target_row(std::int32_t step, const Visit& visit) const;
  void copy_arrays(const std::vector<FrameView>& frames, HostArena* arena);

  std::int64_t inputs_;
  std::int64_t outputs_;
  TargetsOf targets_;
  int shard_;
  bool kept_;  ///< Whether its arrays may stay on the device.
  std::int32_t first_;
  std::int32_t length_;
  std::vector<NodeId> held_;  ///< Of a stretch: its nodes' numbers in the whole sequence.
  PlacedGraphs graphs_;
  Numbering numbering_;
  std::vector<Step> steps_;
  std::shared_ptr<std::byte> arrays_;
  std::vector<Frame> frames_;  ///< Of an uneven one, without their ids.
};

}  // namespace halograph
