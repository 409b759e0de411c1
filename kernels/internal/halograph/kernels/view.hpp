#pragma once

#include <cstddef>
#include <cstdint>

namespace halograph::kernels {

/// A row-major matrix in one device's memory, of reals unless an op says otherwise.
/// It owns nothing.
/// Features `[nodes, batch, channels]` are `nodes * batch` rows of `channels` columns.
struct View {
  std::byte* data = nullptr;
  std::int64_t rows = 0;
  std::int64_t cols = 0;
  std::int64_t stride = 0;  ///< Elements from one row to the next; 0 repeats a row.
  std::int64_t element_bytes = 0;

  [[nodiscard]] constexpr std::int64_t size() const { return rows * cols; }
  [[nodiscard]] constexpr bool contiguous() const { return stride == cols || rows <= 1; }

  template <class T>
  [[nodiscard]] constexpr T* row(std::int64_t index) const {
    return static_cast<T*>(static_cast<void*>(data)) + index * stride;
  }
  [[nodiscard]] constexpr View columns(std::int64_t first, std::int64_t count) const {
    return {rows == 0 ? data : data + first * element_bytes, rows, count, stride, element_bytes};
  }
  [[nodiscard]] constexpr View some_rows(std::int64_t first, std::int64_t count) const {
    return {data + first * stride * element_bytes, count, cols, stride, element_bytes};
  }
  [[nodiscard]] constexpr bool is_bf16() const { return element_bytes == 2; }
  /// The same contiguous elements as one row.
  [[nodiscard]] constexpr View flat() const { return {data, 1, size(), size(), element_bytes}; }
  /// This one row, `count` times over.
  [[nodiscard]] constexpr View repeated(std::int64_t count) const {
    return {data, count, cols, 0, element_bytes};
  }

  bool operator==(const View&) const = default;
};

/// Where a result goes. A destination without data is skipped.
struct Destination {
  View view;
  bool accumulate = false;  ///< Add to what is there.

  [[nodiscard]] constexpr Destination flat() const { return {view.flat(), accumulate}; }

  bool operator==(const Destination&) const = default;
};

/// Compressed sparse rows in device memory.
struct Csr {
  std::int32_t rows = 0;
  std::int32_t entries = 0;
  const std::int32_t* offsets = nullptr;
  const std::int32_t* columns = nullptr;
  const std::byte* weights = nullptr;
  const std::int32_t* row_ids = nullptr;  ///< If set, row r stands for node `row_ids[r]`.
  /// Optional: all rows with more than `longest_short` entries, which get more threads.
  const std::int32_t* long_rows = nullptr;
  std::int32_t long_count = 0;
  std::int32_t longest_count = 0;  ///< The first few of them, which get more still.
  std::int32_t longest_short = 0;

  bool operator==(const Csr&) const = default;
};

}  // namespace halograph::kernels
