#include "store/fixed_graph.hpp"

#include <mutex>

#include "store/own_graphs.hpp"

namespace halograph {

struct FixedGraph::Kept {
  std::mutex mutex;
  std::optional<Snapshot> snapshot;
};

FixedGraph::FixedGraph(std::shared_ptr<const GraphReader> reader, std::size_t index)
    : reader_(std::move(reader)), index_(index), kept_(std::make_shared<Kept>()) {}

bool FixedGraph::suits(const Hdf5File& file, const SnapshotSize& size) {
  constexpr std::int32_t many_edges = 1 << 20;
  return size.present == size.nodes && (size.edges >= many_edges || has_own_graphs(file));
}

Snapshot FixedGraph::read(std::size_t /*index*/) const {
  const std::lock_guard lock(kept_->mutex);
  std::optional<Snapshot>& snapshot = kept_->snapshot;
  return snapshot ? *snapshot : snapshot.emplace(reader_->read(index_));
}

bool stays_in_file(const Snapshots& graphs) { return FixedGraph::of(graphs) != nullptr; }

}  // namespace halograph
