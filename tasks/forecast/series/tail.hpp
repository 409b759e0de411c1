#pragma once

#include "forecast/series/series_reader.hpp"

namespace halograph {

/// The end of a series, for a forecast that reads no more of the past than can change it.
///
/// A track that starts from the training part's range judges a reading at least as harshly as one
/// that has seen the whole past. So where it believes the last readings, the past can only matter
/// to how long a gap may be, and to the bounds. A node is *settled* once its whole past is read.
class Tail {
 public:
  /// Reads the last `count` steps of some nodes, and settles those that it cannot judge without.
  Tail(const SeriesReader& reader, std::size_t sequence, std::vector<NodeId> nodes,
       std::int64_t count);

  [[nodiscard]] const std::vector<NodeId>& nodes() const { return nodes_; }
  /// The series up to a step, which has not seen that one.
  [[nodiscard]] LocalSeries until(std::int64_t end) const;

  /// Settles the nodes whose readings in `steps` may rest on older ones.
  void settle_gaps(Range steps);
  /// Returns whether any of these rows was not yet settled.
  bool settle(const std::vector<std::int64_t>& rows);
  void settle_all();

 private:
  [[nodiscard]] bool all_settled() const {
    return std::find(settled_.begin(), settled_.end(), false) == settled_.end();
  }
  /// Settles the nodes with a cell that a model reads and for which `unsure(cell)` holds.
  void settle_where(const std::function<bool(std::int64_t cell)>& unsure);

  const SeriesReader* reader_;
  std::size_t sequence_;
  std::vector<NodeId> nodes_;
  Range steps_;
  Cells before_;
  Reals readings_;
  std::vector<bool> settled_;
};

}  // namespace halograph
