#include <halograph/graph/csr.hpp>

namespace halograph {
namespace {

constexpr std::int32_t always_short = 32;

}  // namespace

CsrRoom::Places CsrRoom::place(std::byte* memory) const {
  const std::int64_t listed = only_used_rows ? std::min(rows, entries) : rows;
  std::size_t used = 0;
  const auto take = [&](std::int64_t bytes) -> std::byte* {
    if (listed == 0 || bytes == 0) return nullptr;
    const std::size_t start = std::exchange(used, used + (bytes + 15) / 16 * 16);
    return memory == nullptr ? nullptr : memory + start;
  };
  const auto numbers = [&](std::int64_t count) {
    return reinterpret_cast<std::int32_t*>(take(count * sizeof(std::int32_t)));
  };
  return {numbers(std::min(listed, entries / (always_short + 1))),
          numbers(listed + 1),
          numbers(only_used_rows ? listed : 0),
          numbers(entries),
          take(entries * weight_bytes),
          used};
}

std::int32_t longest_short_row(std::int64_t rows, std::int64_t entries) {
  return static_cast<std::int32_t>(std::clamp<std::int64_t>(
      3 * (entries / std::max<std::int64_t>(rows, 1)), always_short, INT32_MAX));
}

void list_long_rows(kernels::Csr& csr, std::vector<LongRow>& candidates, std::int32_t* list) {
  // The longest first, since they take longest.
  std::ranges::stable_sort(candidates, std::greater(), &LongRow::length);
  csr.longest_short = longest_short_row(csr.rows, csr.entries);
  for (const auto& [row, length] : candidates) {
    if (length <= csr.longest_short) break;
    list[csr.long_count++] = row;
    if (length > std::int64_t{6} * csr.longest_short) ++csr.longest_count;
  }
}

HostCsr finish_csr(const CsrRoom& room, const CsrRoom::Places& places,
                   std::span<const std::int32_t> offsets) {
  auto rows = static_cast<std::int32_t>(room.only_used_rows ? 0 : room.rows);
  for (std::int32_t row = 0; room.only_used_rows && row < room.rows; ++row) {
    if (offsets[row] == offsets[row + 1]) continue;
    places.row_ids[rows] = row;
    places.offsets[rows++] = offsets[row];
  }
  places.offsets[rows] = offsets.back();
  HostCsr built{{.rows = rows,
                 .entries = offsets.back(),
                 .offsets = places.offsets,
                 .columns = places.columns,
                 .weights = places.weights,
                 .row_ids = places.row_ids,
                 .long_rows = places.long_rows}};
  for (std::int32_t row = 0; row < rows; ++row) {
    const std::int32_t length = places.offsets[row + 1] - places.offsets[row];
    if (length > always_short) built.long_rows.push_back({row, length});
  }
  list_long_rows(built.csr, built.long_rows, places.long_rows);
  return built;
}

}  // namespace halograph
