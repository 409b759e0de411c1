#pragma once

#include <halograph/datasets/own_graphs.hpp>

#include "store/stored_graphs.hpp"

namespace halograph {

/// One snapshot of a file. It is read when all of it is first needed, and then kept for all copies.
class FixedGraph : public Snapshots::Source {
 public:
  FixedGraph(std::shared_ptr<const GraphReader> reader, std::size_t index);

  /// Null unless the snapshots come from one.
  [[nodiscard]] static const FixedGraph* of(const Snapshots& graphs) {
    return dynamic_cast<const FixedGraph*>(graphs.source());
  }
  /// Whether a sequence's only snapshot is worth leaving in this file.
  [[nodiscard]] static bool suits(const Hdf5File& file, const SnapshotSize& size);

  [[nodiscard]] SnapshotSize size_of(std::size_t /*index*/) const override {
    return reader_->size_of(index_);
  }
  [[nodiscard]] Snapshot read(std::size_t /*index*/) const override;
  void copy_to(GraphWriter& writer) const { writer.add(*reader_, index_); }

 private:
  struct Kept;

  std::shared_ptr<const GraphReader> reader_;
  std::size_t index_;
  std::shared_ptr<Kept> kept_;
};

}  // namespace halograph
