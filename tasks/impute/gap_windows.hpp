#pragma once

#include "forecast/windows/window_graphs.hpp"
#include "impute/tracks.hpp"

namespace halograph {

/// Batches of windows for an imputer. For each feature a step's inputs are:
///
///     whether it was read; the reading, or else the interpolated value; how far the nearest
///     readings before and after lie from that; how many steps away they are; and by how much a
///     reading differs from the line between those two.
///
/// Two channels of the calendar follow. A model predicts the correction to the interpolated value,
/// in units that grow with the gap. Targets, weights and predictions are stacked over the steps if
/// the inputs are, and otherwise there is one for each step.
class GapWindows {
 public:
  /// The value for one gap, in the units of `Tracks`.
  struct Filled {
    std::int64_t sequence = 0;
    std::int64_t cell = 0;  ///< In `Tracks::values`.
    float value = 0;
    float line = 0;  ///< What interpolation gives.
  };

  /// It keeps references to the model and the dataset. Collective.
  GapWindows(Context& ctx, const Imputer& model, const Dataset& dataset, int batch_size,
             std::optional<PartitionBy> by);

  [[nodiscard]] static std::int64_t inputs(std::int64_t features) { return 7 * features + 2; }
  [[nodiscard]] const Placement& placement() { return graphs_.placement(0); }
  [[nodiscard]] std::int64_t own_nodes() const { return graphs_.own_nodes(); }

  /// Each window of a part that holds a reading, in order. It depends on no rank.
  [[nodiscard]] static std::vector<Window> windows_of(const Dataset& dataset,
                                                      const std::vector<Tracks>& tracks, Part part,
                                                      int steps);

  /// At most `most` batches of those windows, with readings hidden as `draw` decides. Nothing
  /// outside the part is read. The hidden readings are the targets, already multiplied by
  /// `Batch::weights`, which is also their mask.
  [[nodiscard]] Batches with_hidden(const std::vector<Tracks>& tracks,
                                    const std::vector<Window>& windows, Part part,
                                    std::uint64_t draw, std::int64_t most) const;

  /// Gives `take` the values for the gaps in each sequence's `steps`, a batch at a time and the
  /// same on every rank. Each gap is filled by a window that has it near its middle. Collective.
  void fill(const std::vector<Tracks>& tracks, const std::vector<Range>& steps,
            const Predictor& predict, const std::function<void(const Filled&)>& take) const;

 private:
  struct Staged;
  class Hider;
  using HiderOf = std::function<Hider(const Window&, std::int64_t position)>;

  [[nodiscard]] Staged stage(const std::vector<Tracks>& tracks, const BatchPlan& plan,
                             const HiderOf& hider_of) const;
  void stage_track(const Tracks& tracks, const Window& window, const Hider& hider,
                   std::int64_t track, std::int64_t row, Staged& staged) const;
  [[nodiscard]] Batch finish(const Staged& staged) const;

  Context& ctx_;
  const Imputer& model_;
  const Dataset& dataset_;
  std::int64_t features_;
  int batch_size_;
  std::vector<double> typical_;  ///< For each feature.
  WindowGraphs graphs_;
};

}  // namespace halograph
