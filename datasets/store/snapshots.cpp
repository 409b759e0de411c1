#include <fmt/format.h>

#include <algorithm>
#include <mutex>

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
          .types = snapshot.types()};
}

struct Snapshots::Unread {
  std::shared_ptr<const Source> source;
  std::size_t count = 0;
  std::mutex mutex;
  std::vector<Snapshot> kept;  ///< None, or all once they have been used as a vector.
};

Snapshots::Snapshots(std::shared_ptr<const Source> source, std::size_t count)
    : unread_(std::make_shared<Unread>()) {
  unread_->source = std::move(source);
  unread_->count = count;
}

std::size_t Snapshots::size() const { return in_memory() ? held_.size() : unread_->count; }

bool Snapshots::fixed() const { return size() == 1 && size_of(0).present == size_of(0).nodes; }

SnapshotSize Snapshots::size_of(std::size_t index) const {
  require_index(index, size());
  return in_memory() ? SnapshotSize::of(held_[index]) : unread_->source->size_of(index);
}

Snapshot Snapshots::read(std::size_t index) const {
  require_index(index, size());
  return in_memory() ? held_[index] : unread_->source->read(index);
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
  const std::lock_guard lock(unread_->mutex);
  std::vector<Snapshot>& kept = unread_->kept;
  while (kept.size() < size()) kept.push_back(read(kept.size()));
  return kept;
}

std::vector<Snapshot>& Snapshots::all() {
  if (in_memory()) return held_;
  std::ignore = std::as_const(*this).all();
  // Moving keeps the references that the `const` members have given out valid.
  held_ = unread_.use_count() == 1 ? std::move(unread_->kept) : std::vector(unread_->kept);
  unread_.reset();
  return held_;
}

bool Snapshots::operator==(const Snapshots& other) const {
  if (size() != other.size()) return false;
  if (!in_memory() && unread_ == other.unread_) return true;
  for (std::size_t index = 0; index < size(); ++index) {
    if (read(index) != other.read(index)) return false;
  }
  return true;
}

}  // namespace halograph
