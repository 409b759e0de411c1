#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include <halograph/graph/host_arrays.hpp>
#include <halograph/graph/host_threads.hpp>
#include <halograph/kernels/view.hpp>

/// Sparse matrices in compressed rows, built on the host by counting.
namespace halograph {

/// Calls `visit(row, values...)` for each of about `items` items. `each(add)` calls
/// `add(row, values...)` for every item, and any whose row is not below `rows` is passed over.
///
/// Each thread goes through all items for those of its own rows, so threads share nothing, and a
/// row's items come in their order.
template <class Each, class Visit>
void visit_by_row(std::int64_t rows, std::int64_t items, const Each& each, const Visit& visit) {
  for_each_range(rows, items, [&](std::int64_t first, std::int64_t last) {
    const auto count = static_cast<std::uint64_t>(last - first);
    each([visit, first, count](std::int64_t row, const auto&... values) {
      if (static_cast<std::uint64_t>(row - first) < count) visit(row, values...);
    });
  });
}

/// Sets `counts` to the number of items in each row.
template <class Count, class Each>
void count_by_row(std::span<Count> counts, std::int64_t items, const Each& each) {
  std::ranges::fill(counts, 0);
  visit_by_row(std::ssize(counts), items, each,
               [counts](std::int64_t row, const auto&... /*values*/) { ++counts[row]; });
}

/// Sorts the items by row, stably, and sets the `rows + 1` offsets. `put(place, values...)` stores
/// an item.
template <class Offset, class Each, class Put>
void group_by_row(std::span<Offset> offsets, std::int64_t items, const Each& each, const Put& put) {
  const std::span<Offset> next = offsets.subspan(1);
  count_by_row(next, items, each);
  Offset start = offsets[0] = 0;
  for (Offset& count : next) start += std::exchange(count, start);
  visit_by_row(std::ssize(next), items, each, [next, put](std::int64_t row, const auto&... values) {
    put(next[row]++, values...);
  });
}

/// The memory that a matrix is built in: one block with all of its arrays.
struct CsrRoom {
  std::int64_t rows = 0;
  std::int64_t entries = 0;       ///< At most.
  std::int64_t weight_bytes = 0;  ///< 0 for a pattern alone.
  /// Leaves out rows without entries, and lists the others' ids. A product then touches only those.
  bool only_used_rows = false;

  /// A multiple of 16.
  [[nodiscard]] std::size_t bytes() const { return place(nullptr).end; }

  struct Places {
    std::int32_t* long_rows;
    std::int32_t* offsets;
    std::int32_t* row_ids;
    std::int32_t* columns;
    std::byte* weights;
    std::size_t end;
  };
  [[nodiscard]] Places place(std::byte* memory) const;
};

struct LongRow {
  std::int32_t row = 0;
  std::int32_t length = 0;
};

struct HostCsr {
  kernels::Csr csr{};  ///< It points into its room.
  /// The longest first. They are all the rows that could count as long in any matrix that joins it.
  std::vector<LongRow> long_rows{};
};

/// Rows with more entries than this get more threads.
[[nodiscard]] std::int32_t longest_short_row(std::int64_t rows, std::int64_t entries);
/// Orders `candidates` with the longest first, writes those that are long in `csr` to `list`, and
/// sets the counts of `csr`.
void list_long_rows(kernels::Csr& csr, std::vector<LongRow>& candidates, std::int32_t* list);

/// The end of `build_csr`, given the offsets of all rows.
[[nodiscard]] HostCsr finish_csr(const CsrRoom& room, const CsrRoom::Places& places,
                                 std::span<const std::int32_t> offsets);

/// `each(add)` calls `add(row, column, weight)` for every entry, where `weight()` gives a double.
/// A row's entries keep that order.
template <class Each>
[[nodiscard]] HostCsr build_csr(const CsrRoom& room, std::byte* memory, const Each& each) {
  if (room.bytes() == 0) return {};
  const CsrRoom::Places places = room.place(memory);
  const HostArray<std::int32_t> of_all_rows(room.only_used_rows ? room.rows + 1 : 0);
  const std::span<std::int32_t> offsets(room.only_used_rows ? of_all_rows.data() : places.offsets,
                                        room.rows + 1);
  group_by_row(offsets, room.entries, each,
               [places, bytes = room.weight_bytes](std::int32_t at, std::int32_t column,
                                                   const auto& weight) {
                 places.columns[at] = column;
                 if (bytes == sizeof(float)) {
                   reinterpret_cast<float*>(places.weights)[at] = static_cast<float>(weight());
                 } else if (bytes == sizeof(double)) {
                   reinterpret_cast<double*>(places.weights)[at] = weight();
                 }
               });
  return finish_csr(room, places, offsets);
}

inline constexpr auto unit_weight = [] { return 1.0; };

}  // namespace halograph
