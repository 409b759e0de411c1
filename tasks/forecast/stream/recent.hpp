#pragma once

#include <deque>

#include <halograph/datasets/dataset.hpp>
#include <halograph/datasets/timetable.hpp>
#include <halograph/models/channels.hpp>

#include "forecast/series/scaling.hpp"

namespace halograph {

/// The last steps of a stream, on the host and in the user's order of nodes.
struct Recent {
  Channels channels;
  Cells before;             ///< What the steps before the kept ones have shown.
  std::int64_t start = 0;   ///< The time of the stream's first step.
  std::int64_t pushed = 0;  ///< Its steps in all.
  std::deque<std::vector<double>> readings{};
  std::deque<Snapshot> graphs{};
  Timetable timetable{};

  [[nodiscard]] std::int64_t kept() const { return std::ssize(readings); }
  /// Whether any node has ever had a reading of a target.
  [[nodiscard]] bool has_reading() const;
  void add(const Cadence& cadence, std::vector<double> values, Snapshot graph);
  void drop_oldest();

  void write(Hdf5File& file) const;
  /// `fresh` is a stream of the same model and nodes, before its first step.
  [[nodiscard]] static Recent read(const Hdf5File& file, Recent fresh);
};

}  // namespace halograph
