#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "layout.hpp"

// Which axes of a new shape hold a split axis of the old one. A rank sees only its own extents, so
// where those leave a doubt, all axes that could are marked.
namespace halograph {
namespace {

/// The product of the extents before each axis, and of all.
Shape boundaries_of(const Shape& shape) {
  Shape products = {1};
  for (const std::int64_t extent : shape)
    products.push_back(products.back() * std::max<std::int64_t>(extent, 1));
  return products;
}

class Reshaping {
 public:
  Reshaping(const Shape& from, const Shape& to)
      : from_(from), to_(to), old_(boundaries_of(from)), new_(boundaries_of(to)) {
    // An empty axis counts as 1, so one that it was merged into takes what is left over.
    const auto empty = std::find(to.rbegin(), to.rend(), 0);
    const std::int64_t left =
        empty == to.rend() ? 1 : std::max<std::int64_t>(old_.back() / new_.back(), 1);
    for (auto product = new_.end() - (empty - to.rbegin()) - 1; product != new_.end(); ++product)
      *product *= left;
  }

  /// `merged` axes hold both nodes and samples. `doubtful` ones are longer on some other grid, and
  /// really split on this one.
  [[nodiscard]] std::uint32_t places_of(int axis, bool merged, bool doubtful) const {
    const std::int64_t begin = old_[axis];
    const std::int64_t end = old_[axis + 1];
    const auto unit_at = [&](std::int64_t at) {
      return axes_where([&](int j) { return new_[j] == at && new_[j + 1] == at; });
    };
    const auto touching = axes_where([&](int j) { return new_[j] <= end && new_[j + 1] >= begin; });
    if (from_[axis] == 0) {
      const std::uint32_t empty = axes_where([&](int j) { return to_[j] == 0; });
      if (merged || std::popcount(empty) == 1 || unit_at(begin) == 0)
        return empty | (merged ? unit_at(begin) : 0);
    }
    if (end > begin) {
      const auto nests = [&](std::int64_t at) {
        return (at % begin == 0 || begin % at == 0) && (at % end == 0 || end % at == 0);
      };
      if (!std::ranges::all_of(new_, nests)) return axes_where([](int /*j*/) { return true; });
      const auto inside = axes_where([&](int j) { return new_[j] < end && new_[j + 1] > begin; });
      // A rank with one node or sample could not tell such a merge from an axis of extent 1 beside
      // it.
      const bool grew = std::ranges::count(new_, begin) == 0 || std::ranges::count(new_, end) == 0;
      const auto beside = [&](std::int64_t at) {
        const bool added = std::ranges::count(new_, at) > std::ranges::count(old_, at);
        return merged || (grew && added) ? unit_at(at) : 0;
      };
      return inside | beside(begin) | beside(end);
    }
    const std::uint32_t units = unit_at(begin);
    if (units == 0) return doubtful ? touching : std::bit_floor(touching);
    // The old axes of extent 1 at this place, in order.
    const auto first = std::ranges::find(old_, begin) - old_.begin();
    const auto count = std::ranges::count(old_, begin) - 1;
    if (std::popcount(units) < count && doubtful) return touching;
    if (std::popcount(units) != count && (merged || doubtful)) return units;
    const std::uint32_t own = std::bit_floor(units) >> (axis - first);
    return (own & units) != 0 ? own : units;
  }

 private:
  template <class Test>
  [[nodiscard]] std::uint32_t axes_where(const Test& test) const {
    std::uint32_t bits = 0;
    for (int j = 0; j < std::ssize(to_); ++j) bits = bits << 1U | (test(j) ? 1 : 0);
    return bits;
  }

  const Shape& from_;
  const Shape& to_;
  Shape old_;
  Shape new_;
};

}  // namespace

Shape with_extent_inferred(const Tensor& x, Shape shape) {
  const auto open = std::ranges::find(shape, -1);
  if (open != shape.end()) {
    *open = 1;
    *open = x.size() / std::max<std::int64_t>(element_count(shape), 1);
  }
  if (element_count(shape) == x.size()) return shape;
  if (open != shape.end()) *open = -1;
  throw Error(fmt::format("reshape: {} and {} hold different numbers of elements",
                          to_string(x.shape()), to_string(shape)));
}

Sharding after_reshape(const Tensor& x, const Shape& shape) {
  if (!x.is_split() || shape == x.shape()) return x.sharding();
  const Sharding before = x.sharding();
  const Grid grid = x.context().grid();
  const Reshaping reshaping(x.shape(), shape);
  Sharding after{.guessed = before.guessed};
  for (const auto& [group, members] : {std::pair(&Sharding::shard_axes, grid.shards),
                                       std::pair(&Sharding::replica_axes, grid.replicas)}) {
    for (int axis = 0; axis < x.ndim(); ++axis) {
      const std::uint32_t bit = bit_of(axis, x.ndim());
      if ((before.*group & bit) != 0)
        after.*group |= reshaping.places_of(
            axis, (before.shard_axes & before.replica_axes & bit) != 0, members > 1);
    }
    // A single number has no axis left, but still differs between ranks.
    if (before.*group != 0 && after.*group == 0)
      after.*group = (1U << std::max<std::size_t>(shape.size(), 1)) - 1;
  }
  return after;
}

}  // namespace halograph
