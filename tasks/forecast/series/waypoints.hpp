#pragma once

#include <deque>

#include "forecast/series/series_reader.hpp"

namespace halograph {

/// Gives some nodes' tracks at any step of a series that stays in its file, from a short read.
///
/// The steps are cut into blocks. A track mostly shows nothing that one block of readings would not
/// show again. So a cell's track is noted at the start of a block only if running its last noted
/// one through that block would end elsewhere: after a long gap, a fault or a new record. Blocks
/// are as short as lets these notes fit in the reader's buffer.
class Waypoints {
 public:
  Waypoints(const SeriesReader& reader, std::size_t sequence, std::span<const NodeId> nodes);

  /// The step to read from, so that the tracks are right from `step` on.
  [[nodiscard]] std::int64_t start_for(std::int64_t step) const;
  /// The tracks to start there with. They do not know the gaps before it.
  [[nodiscard]] Cells at(std::int64_t start) const;

 private:
  struct Note {
    std::int64_t cell = 0;
    std::int64_t step = 0;
    Track track;
  };

  /// False if there would be more than `most` notes.
  [[nodiscard]] bool find_notes(const SeriesReader& reader, std::size_t sequence,
                                std::span<const NodeId> nodes, std::size_t most);

  Cells fresh_;
  std::int64_t block_ = 4;
  std::deque<Note> notes_;            ///< By cell, and then by step.
  std::vector<std::int64_t> starts_;  ///< Of each cell's notes.
};

}  // namespace halograph
