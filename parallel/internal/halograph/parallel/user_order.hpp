#pragma once

#include <algorithm>

#include <halograph/core/context.hpp>

namespace halograph {

/// Collects rows of `width` values from all ranks, and puts them in the user's order.
template <class T>
class RowCollector {
 public:
  explicit RowCollector(std::int64_t width) : width_(width) {}

  /// `values` are this rank's rows, and `places` says where each belongs among all rows.
  RowCollector(std::int64_t width, std::vector<std::int64_t> places, std::vector<T> values)
      : width_(width), places_(std::move(places)), values_(std::move(values)) {}

  void add(std::int64_t place, const T* row) {
    places_.push_back(place);
    values_.insert(values_.end(), row, row + width_);
  }

  /// All `rows`. A rank that wants none asks for 0. Ranks that give the same row must give the same
  /// values. Collective.
  [[nodiscard]] std::vector<T> collect(Context& ctx, std::int64_t rows) const {
    std::vector<T> all(rows * width_);
    each(ctx, [&](std::int64_t place, const T* row) {
      if (rows > 0) std::copy_n(row, width_, all.begin() + place * width_);
    });
    return all;
  }

  /// Calls `visit(place, row)` for the rows of all ranks, and holds only a block of them. It
  /// matches another rank's `collect`. Collective.
  void each(Context& ctx, const auto& visit) const {
    const std::int64_t row_bytes = width_ * sizeof(T) + sizeof(std::int64_t);
    const std::int64_t block = 1 + (std::int64_t{4} << 20) / ctx.grid().ranks() / row_bytes;
    for (std::int64_t first = 0, most = block; most == block; first += block) {
      const auto some = [&]<class Value>(const std::vector<Value>& of, std::int64_t width) {
        const auto at = [&](std::int64_t row) {
          return of.begin() + std::min(row, std::ssize(places_)) * width;
        };
        return ctx.all_gather(std::vector<Value>(at(first), at(first + block)));
      };
      const auto places = some(places_, 1);
      const auto parts = some(values_, width_);
      most = 0;
      for (std::size_t rank = 0; rank < parts.size(); ++rank) {
        most = std::max(most, std::ssize(places[rank]));
        for (std::int64_t i = 0; i < std::ssize(places[rank]); ++i)
          visit(places[rank][i], parts[rank].data() + i * width_);
      }
    }
  }

 private:
  std::int64_t width_;
  std::vector<std::int64_t> places_;
  std::vector<T> values_;
};

}  // namespace halograph
