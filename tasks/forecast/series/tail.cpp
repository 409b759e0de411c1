#include "forecast/series/tail.hpp"

#include <algorithm>

namespace halograph {

Tail::Tail(const SeriesReader& reader, std::size_t sequence, std::vector<NodeId> nodes,
           std::int64_t count)
    : reader_(&reader),
      sequence_(sequence),
      nodes_(std::move(nodes)),
      steps_{std::max<std::int64_t>(reader.dataset().sequences[sequence].steps() - count, 0),
             reader.dataset().sequences[sequence].steps()},
      before_(reader.fresh(sequence, nodes_)),
      readings_(reader.read(sequence, nodes_, steps_)),
      settled_(nodes_.size(), steps_.begin == 0) {
  if (all_settled()) return;
  settle_where([&](std::int64_t cell) { return !(*before_.scales)[cell].own; });
  if (all_settled()) return;
  const LocalSeries series = until(steps_.end);
  settle_where([&](std::int64_t cell) {
    for (std::int64_t step = steps_.begin; step < steps_.end; ++step) {
      if (series.belief(step, cell) > Belief::believed) return true;
    }
    return false;
  });
}

LocalSeries Tail::until(std::int64_t end) const {
  const auto first_steps = [&]<class T>(const std::vector<T>& all) -> Reals {
    return std::vector<T>(all.begin(), all.begin() + (end - steps_.begin) * before_.tracks.size());
  };
  return reader_->series(sequence_, before_, {steps_.begin, end},
                         std::visit(first_steps, readings_));
}

void Tail::settle_gaps(Range steps) {
  if (all_settled()) return;
  const LocalSeries series = until(steps.end);
  settle_where([&](std::int64_t cell) {
    return std::isnan(series.latest(steps.begin, cell)) ||
           series.track(cell).silence >= steps.size();
  });
}

void Tail::settle_where(const std::function<bool(std::int64_t cell)>& unsure) {
  const Channels& channels = reader_->channels();
  std::vector<std::int64_t> rows;
  for (std::int64_t cell = 0; cell < std::ssize(before_.tracks); ++cell) {
    const std::int64_t feature = cell % channels.features;
    // Such a cell shows the same level whatever it holds.
    const bool constant = (*before_.scales)[cell].spread == 0 && feature >= channels.targets &&
                          !channels.is_known(feature);
    if (!constant && unsure(cell)) rows.push_back(cell / channels.features);
  }
  settle(rows);
}

bool Tail::settle(const std::vector<std::int64_t>& rows) {
  std::vector<std::int64_t> open;
  std::vector<NodeId> nodes;
  for (const std::int64_t row : rows) {
    if (settled_[row]) continue;
    settled_[row] = true;
    open.push_back(row);
    nodes.push_back(nodes_[row]);
  }
  if (open.empty()) return false;
  const std::int64_t features = reader_->channels().features;
  const Cells cells = reader_->cells_at(sequence_, nodes, steps_.begin);
  for (std::int64_t i = 0; i < std::ssize(open); ++i) {
    std::copy_n(cells.tracks.begin() + i * features, features,
                before_.tracks.begin() + open[i] * features);
  }
  return true;
}

void Tail::settle_all() {
  settle_where([](std::int64_t /*cell*/) { return true; });
}

}  // namespace halograph
