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

  /// All `rows`, on every rank. Ranks that give the same row must give the same values. Collective.
  [[nodiscard]] std::vector<T> collect(Context& ctx, std::int64_t rows) const {
    const auto places = ctx.all_gather(places_);
    const auto parts = ctx.all_gather(values_);
    std::vector<T> all(rows * width_);
    for (std::size_t rank = 0; rank < parts.size(); ++rank) {
      for (std::int64_t i = 0; i < std::ssize(places[rank]); ++i)
        std::copy_n(parts[rank].begin() + i * width_, width_,
                    all.begin() + places[rank][i] * width_);
    }
    return all;
  }

 private:
  std::int64_t width_;
  std::vector<std::int64_t> places_;
  std::vector<T> values_;
};

}  // namespace halograph
