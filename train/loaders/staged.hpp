#pragma once

#include "loaders/loaded_sequence.hpp"

namespace halograph {

using LoadedSequences = std::vector<std::shared_ptr<const LoadedSequence>>;

/// This replica's part of a batch, on the host.
struct Staged {
  /// `sources` has each sample's sequence. `before` is the batch that this one continues, if that
  /// is at hand.
  [[nodiscard]] static Staged of(const LoadedSequence::Loader& loader, const BatchPlan& plan,
                                 const std::vector<Batch::Sample>& samples,
                                 const LoadedSequences& sources, const Staged* before);

  UnionLayout layout;
  LoadedSequences sources;
  LoadedSequences sequences;  ///< The same, or for those that are uneven this batch's stretch.
  /// If nodes have other rows than in the batch before: those, as in `DeviceGraph::continuing`.
  std::optional<std::vector<LocalId>> carried{};
  std::int32_t rows_before = 0;

  /// Calls `visit(sample, its own step)` for those that are under way in a step of the batch.
  template <class Visit>
  void each_at(std::int64_t step, const Visit& visit) const {
    for (std::size_t i = 0; i < sequences.size(); ++i) {
      const BatchPlan& plan = layout.plan;
      const std::int32_t at = plan.step_of(plan.windows[layout.samples[i].position], step);
      if (at >= 0) visit(i, at);
    }
  }
};

}  // namespace halograph
