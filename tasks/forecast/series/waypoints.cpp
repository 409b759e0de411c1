#include "forecast/series/waypoints.hpp"

#include <algorithm>
#include <mutex>
#include <numeric>

#include <halograph/graph/host_threads.hpp>

namespace halograph {

Waypoints::Waypoints(const SeriesReader& reader, std::size_t sequence,
                     std::span<const NodeId> nodes)
    : fresh_(reader.fresh(sequence, nodes)), starts_(fresh_.tracks.size() + 1) {
  const Dataset& dataset = reader.dataset();
  // Independent sequences share the buffer.
  const std::size_t most = reader.options().buffer_bytes / sizeof(Note) / dataset.sequences.size();
  while (!find_notes(reader, sequence, nodes, most)) block_ *= 2;
  std::ranges::sort(notes_, {}, [](const Note& note) { return std::pair(note.cell, note.step); });
  for (const Note& note : notes_) ++starts_[note.cell + 1];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
}

bool Waypoints::find_notes(const SeriesReader& reader, std::size_t sequence,
                           std::span<const NodeId> nodes, std::size_t most) {
  const Channels& channels = reader.channels();
  const std::int64_t cells = std::ssize(fresh_.tracks);
  std::vector<Track> real = fresh_.tracks;
  std::vector<Track> noted = real;
  std::vector<Track> before = real;   // The real ones at the start of the block.
  std::vector<Track> guessed = real;  // The noted ones, run through the block so far.
  std::mutex mutex;
  notes_.clear();
  const auto follow = [&](std::int64_t cell, Range steps, const auto& values) {
    const std::int64_t feature = cell % channels.features;
    for (std::int64_t step = steps.begin; step < steps.end; ++step) {
      for (Track* track : {&real[cell], &guessed[cell]}) {
        track->take(values[(step - steps.begin) * cells + cell], fresh_.plausible[feature],
                    channels.is_known(feature));
      }
      if ((step + 1) % block_ != 0) continue;
      if (!guessed[cell].judges_like(real[cell])) {
        noted[cell] = before[cell];
        const std::lock_guard lock(mutex);
        if (notes_.size() <= most) notes_.push_back({cell, step + 1 - block_, noted[cell]});
      }
      before[cell] = real[cell];
      guessed[cell] = noted[cell];
    }
  };
  const std::int64_t end = reader.dataset().sequences[sequence].steps() / block_ * block_;
  const std::int64_t at_once = reader.steps_at_once(std::ssize(nodes));
  for (std::int64_t first = 0; first < end && notes_.size() <= most; first += at_once) {
    const Range steps{first, std::min(first + at_once, end)};
    const Reals readings = reader.read(sequence, nodes, steps);
    for_each_range(cells, cells * steps.size(), [&](std::int64_t from, std::int64_t until) {
      for (std::int64_t cell = from; cell < until; ++cell)
        std::visit([&](const auto& values) { follow(cell, steps, values); }, readings);
    });
  }
  return notes_.size() <= most;
}

std::int64_t Waypoints::start_for(std::int64_t step) const {
  return std::max<std::int64_t>(step / block_ - 1, 0) * block_;
}

Cells Waypoints::at(std::int64_t start) const {
  Cells cells = fresh_;
  for (std::size_t cell = 0; cell < cells.tracks.size(); ++cell) {
    if (starts_[cell] == starts_[cell + 1]) continue;
    const auto first = notes_.begin() + starts_[cell];
    const auto after =
        std::ranges::upper_bound(first, notes_.begin() + starts_[cell + 1], start, {}, &Note::step);
    if (after != first) cells.tracks[cell] = std::prev(after)->track;
  }
  return cells;
}

}  // namespace halograph
