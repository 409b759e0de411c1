#pragma once

#include <mutex>
#include <unordered_map>

#include <halograph/train/job.hpp>

#include "forecast/series/waypoints.hpp"

namespace halograph {

/// Cuts the slices that windows need out of a dataset's series. They are the same wherever those
/// reside.
class Slicer {
 public:
  explicit Slicer(const SeriesReader& reader) : reader_(reader) {}

  /// Whether a sequence is so short that a slice costs about as much as all of it.
  [[nodiscard]] static bool is_short(const Sequence& sequence, WindowSize size) {
    return sequence.steps() <= 2 * (std::int64_t{size.window} + size.horizon);
  }

  /// Makes slices of these nodes cheap: it holds their series from the earliest step that is asked
  /// for, or for `Residence::file` their waypoints, unless the sequence is short.
  void keep(std::size_t sequence, std::span<const NodeId> nodes, Residence residence);
  /// Whether a slice of this sequence is only a view.
  [[nodiscard]] bool holds(std::size_t sequence) const { return held_.contains(sequence); }
  /// Of a sequence that is kept, `nodes` must be the kept ones. Any thread may call it.
  [[nodiscard]] Slice slice(std::size_t sequence, std::span<const NodeId> nodes, Range steps) const;

 private:
  struct Held {
    std::mutex mutex;
    std::shared_ptr<const LocalSeries> series;
  };

  [[nodiscard]] std::shared_ptr<const LocalSeries> read(std::size_t sequence,
                                                        std::span<const NodeId> nodes,
                                                        Range steps) const;

  const SeriesReader& reader_;
  mutable std::unordered_map<std::size_t, Held> held_;
  std::unordered_map<std::size_t, Waypoints> waypoints_;
};

}  // namespace halograph
