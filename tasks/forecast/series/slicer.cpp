#include "forecast/series/slicer.hpp"

namespace halograph {

void Slicer::keep(std::size_t sequence, std::span<const NodeId> nodes, Residence residence) {
  const Sequence& own = reader_.dataset().sequences[sequence];
  if (residence != Residence::file) {
    held_.try_emplace(sequence);
  } else if (!is_short(own, reader_.options().size)) {
    waypoints_.try_emplace(sequence, reader_, sequence, nodes);
  }
}

Slice Slicer::slice(std::size_t sequence, std::span<const NodeId> nodes, Range steps) const {
  const auto found = held_.find(sequence);
  if (found == held_.end()) return {read(sequence, nodes, steps), steps};
  auto& [mutex, series] = found->second;
  const std::lock_guard lock(mutex);
  if (!series || steps.begin < series->first_step()) {
    // A second request for earlier steps is unlikely to be the last.
    const std::int64_t first = series ? 0 : steps.begin;
    series = read(sequence, nodes, {first, reader_.dataset().sequences[sequence].steps()});
  }
  return {series, steps};
}

std::shared_ptr<const LocalSeries> Slicer::read(std::size_t sequence, std::span<const NodeId> nodes,
                                                Range steps) const {
  Range read{steps.begin, std::min(steps.end, reader_.dataset().sequences[sequence].steps())};
  Cells cells;
  if (const auto found = waypoints_.find(sequence); found != waypoints_.end()) {
    // A short way there is read together with the slice.
    const std::int64_t start = found->second.start_for(steps.begin);
    cells = found->second.at(start);
    read.begin = std::max(start, steps.begin - steps.size());
    reader_.advance(sequence, nodes, {start, read.begin}, cells);
  } else {
    if (steps.begin <= steps.size()) read.begin = 0;
    cells = reader_.cells_at(sequence, nodes, read.begin);
  }
  return std::make_shared<const LocalSeries>(
      reader_.series(sequence, std::move(cells), read, reader_.read(sequence, nodes, read)));
}

}  // namespace halograph
