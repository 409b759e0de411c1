#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <tuple>

#include <halograph/datasets/snapshots.hpp>
#include <halograph/kernels/error.hpp>

namespace halograph {
namespace {

void require_index(std::size_t index, std::size_t count) {
  if (index >= count) throw Error(fmt::format("there is no snapshot {} among {}", index, count));
}

}  // namespace

SnapshotSize SnapshotSize::of(const Snapshot& snapshot) {
  return {.nodes = snapshot.nodes(),
          .present = snapshot.present_count(),
          .edges = static_cast<std::int32_t>(snapshot.edges().size()),
          .types = snapshot.types(),
          .edge_channels = snapshot.edge_channels()};
}

Snapshots::Snapshots(const Snapshots& other)
    : source_(other.source_), count_(other.count_), in_memory_(other.in_memory()) {
  if (in_memory()) held_ = other.held_;
}

Snapshots& Snapshots::operator=(Snapshots&& other) noexcept {
  held_ = std::exchange(other.held_, {});
  source_ = std::exchange(other.source_, {});
  count_ = other.count_;
  in_memory_ = other.in_memory_.exchange(true);
  return *this;
}

bool Snapshots::fixed() const { return size() == 1 && size_of(0).present == size_of(0).nodes; }

SnapshotSize Snapshots::size_of(std::size_t index) const {
  require_index(index, size());
  return in_memory() ? SnapshotSize::of(held_[index]) : source_->size_of(index);
}

Snapshot Snapshots::read(std::size_t index) const {
  require_index(index, size());
  return in_memory() ? held_[index] : source_->read(index);
}

void Snapshots::each(const std::function<void(const Snapshot&)>& visit) const {
  for (std::size_t index = 0; index < size(); ++index) visit(read(index));
}

std::vector<Snapshot> Snapshots::sample() const {
  constexpr std::size_t most_edges = 1U << 22U;
  constexpr std::size_t fewest_snapshots = 4;
  constexpr std::size_t empty_snapshot = 16;  // It takes as much memory as that many edges.
  std::size_t edges = 1;
  for (std::size_t index = 0; index < size(); ++index) {
    const SnapshotSize one = size_of(index);
    edges += empty_snapshot + one.edges + (one.present < one.nodes ? one.present : 0);
  }
  const std::size_t count =
      std::min(size(), std::max(size() * most_edges / edges, fewest_snapshots));
  std::vector<Snapshot> some;
  some.reserve(count);
  for (std::size_t i = 0; i < count; ++i) some.push_back(read(i * size() / count));
  return some;
}

const std::vector<Snapshot>& Snapshots::all() const {
  if (in_memory()) return held_;
  static std::recursive_mutex reading;
  const std::lock_guard lock(reading);
  if (in_memory()) return held_;
  held_.reserve(count_);
  while (held_.size() < count_) held_.push_back(source_->read(held_.size()));
  in_memory_ = true;
  return held_;
}

std::vector<Snapshot>& Snapshots::all() {
  std::ignore = std::as_const(*this).all();
  return held_;
}

bool Snapshots::operator==(const Snapshots& other) const {
  if (size() != other.size()) return false;
  if (!in_memory() && !other.in_memory() && source_ == other.source_) return true;
  for (std::size_t index = 0; index < size(); ++index) {
    if (read(index) != other.read(index)) return false;
  }
  return true;
}

}  // namespace halograph
