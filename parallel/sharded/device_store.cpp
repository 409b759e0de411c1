#include <algorithm>
#include <limits>

#include <halograph/core/op.hpp>
#include <halograph/graph/host_threads.hpp>
#include <halograph/parallel/device_store.hpp>

namespace halograph {
namespace {

constexpr std::size_t alignment = 256;
constexpr std::size_t largest_block = std::size_t{128} << 20U;
/// A slab of a few times this goes up in runs, which need little pinned memory, and of which one
/// travels while the next is copied there.
constexpr std::size_t upload_run = std::size_t{2} << 20U;

/// Keeping a graph takes more host memory than a tiny one has edges, so only so many are kept.
constexpr std::int64_t tiny_graph = 512;
constexpr std::int64_t most_tiny_graphs = 1 << 15;
/// A shorter array is copied in about the time that it takes to point to it.
constexpr std::int64_t shortest_kept_piece = 256;

std::size_t capacity_of(const Context::Settings& settings) {
  std::size_t capacity = std::numeric_limits<std::size_t>::max();
  for (const std::size_t limit : {settings.memory_limit, settings.memory_budget}) {
    if (limit > 0) capacity = std::min(capacity, limit);
  }
  return capacity;
}

}  // namespace

DeviceStore::DeviceStore(Context& ctx) : ctx_(ctx), capacity_(capacity_of(ctx.settings())) {}

/// The peak includes the steps so far, and whatever other loaders keep.
bool DeviceStore::has_room(std::size_t bytes) const {
  return reserved_ + bytes <= capacity_ / 4 && ctx_.memory().peak + bytes <= capacity_ / 3 * 2;
}

bool DeviceStore::admit(const Snapshot& snapshot) {
  const bool tiny = snapshot.nodes() + std::ssize(snapshot.edges()) < tiny_graph;
  if (graphs_ > 0 && (!has_room(capacity_ / 32) || (tiny && tiny_graphs_ == most_tiny_graphs)))
    return false;
  ++graphs_;
  tiny_graphs_ += tiny ? 1 : 0;
  return true;
}

std::optional<DeviceStore::Room> DeviceStore::take(std::size_t bytes) {
  bytes = (bytes + alignment - 1) / alignment * alignment;
  if (blocks_.empty() || bytes > left_) {
    const std::size_t size =
        std::max(bytes, std::min({2 * reserved_, largest_block, capacity_ / 32}));
    if (!has_room(size)) return std::nullopt;
    next_ = blocks_.emplace_back(ctx_, size).data();
    left_ = size;
    reserved_ += size;
  }
  left_ -= bytes;
  return Room{blocks_.back(), std::exchange(next_, next_ + bytes)};
}

Slab::Slab(Context& ctx, std::size_t bytes, DeviceStore* store) : host_(bytes) {
  if (const auto kept = store != nullptr ? store->take(bytes) : std::nullopt) {
    room_ = *kept;
    in_store_ = true;
    return;
  }
  room_.block = Buffer(ctx, bytes);
  room_.data = room_.block.data();
}

void Slab::upload() const {
  Context& ctx = room_.block.context();
  const std::size_t run = host_.size() > 8 * upload_run ? host_.size() : upload_run;
  for (std::size_t first = 0; first < host_.size(); first += run)
    ctx.upload(room_.data + first, host_.subspan(first, std::min(run, host_.size() - first)));
}

Concatenated concat_pieces(Context& ctx, DeviceStore* store, std::span<const Piece> pieces,
                           const std::function<void(std::int64_t, float*)>& write, bool with_mask) {
  // Those that are to be kept go in one slab. The others go in a second, after the table.
  struct Group {
    std::vector<std::pair<std::int64_t, std::int64_t>>
        places;  ///< Of a piece: its index, its start.
    std::int64_t size = 0;
  };
  Group to_keep;
  Group passing;
  std::vector<kernels::FloatSegment> segments(pieces.size());
  std::int64_t total = 0;
  for (std::int64_t index = 0; index < std::ssize(pieces); ++index) {
    const Piece& piece = pieces[index];
    segments[index] = {piece.kept != nullptr ? *piece.kept : nullptr, total};
    total += piece.size;
    if (piece.missing || piece.size == 0 || segments[index].values != nullptr) continue;
    const bool keeps =
        store != nullptr && piece.kept != nullptr && piece.size >= shortest_kept_piece;
    Group& group = keeps ? to_keep : passing;
    group.places.emplace_back(index, std::exchange(group.size, group.size + piece.size));
  }
  const auto room = [&] { return Tensor::empty(ctx, {total}, Sharding::whole()); };
  Concatenated joined{room(), with_mask ? room() : Tensor()};
  if (total == 0) return joined;

  const auto fill = [&](const Group& group, const Slab& slab, std::size_t offset) {
    auto* const values = reinterpret_cast<float*>(slab.host() + offset);
    for_each_task(std::ssize(group.places), group.size, [&](std::int64_t i) {
      const auto [index, start] = group.places[i];
      write(index, values + start);
      segments[index].values = slab.on_device(values + start);
    });
  };
  const Slab kept(ctx, to_keep.size * sizeof(float), to_keep.size > 0 ? store : nullptr);
  fill(to_keep, kept, 0);
  kept.upload();
  for (const auto& [index, start] : to_keep.places) {
    if (kept.in_store()) *pieces[index].kept = segments[index].values;
  }
  const std::size_t table_bytes = segments.size() * sizeof(kernels::FloatSegment);
  const Slab rest(ctx, table_bytes + passing.size * sizeof(float));
  fill(passing, rest, table_bytes);
  auto* const table = reinterpret_cast<kernels::FloatSegment*>(rest.host());
  std::ranges::copy(segments, table);
  rest.upload();
  ctx.run(kernels::ConcatFloats{rest.on_device(table), std::ssize(segments), joined.values.view(),
                                joined.mask.view()});
  return joined;
}

}  // namespace halograph
