#pragma once

#include <unordered_map>

#include <halograph/train/job.hpp>

#include "forecast/series/waypoints.hpp"

namespace halograph {

/// Cuts the slices that windows need out of a dataset's series. They are the same wherever those
/// reside.
class Slicer {
 public:
  /// No slice will begin before `first_step`.
  Slicer(const SeriesReader& reader, std::int64_t first_step)
      : reader_(reader), first_step_(first_step) {}

  [[nodiscard]] std::int64_t first_step() const { return first_step_; }

  /// Whether a sequence is so short that a slice costs about as much as all of it.
  [[nodiscard]] static bool is_short(const Sequence& sequence, WindowSize size) {
    return sequence.steps() <= 2 * (std::int64_t{size.window} + size.horizon);
  }

  /// Makes slices of these nodes cheap: it holds their whole series, or for `Residence::file` their
  /// waypoints, unless the sequence is short.
  void keep(std::size_t sequence, std::span<const NodeId> nodes, Residence residence);
  /// Whether a slice of this sequence is only a view.
  [[nodiscard]] bool holds(std::size_t sequence) const { return held_.contains(sequence); }
  /// Of a sequence that is kept, `nodes` must be the kept ones. Any thread may call it.
  [[nodiscard]] Slice slice(std::size_t sequence, std::span<const NodeId> nodes, Range steps) const;

 private:
  const SeriesReader& reader_;
  std::int64_t first_step_;
  std::unordered_map<std::size_t, std::shared_ptr<const LocalSeries>> held_;
  std::unordered_map<std::size_t, Waypoints> waypoints_;
};

}  // namespace halograph
