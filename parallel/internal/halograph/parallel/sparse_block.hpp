#pragma once

#include <cstdint>
#include <vector>

#include <halograph/core/op.hpp>
#include <halograph/core/tensor.hpp>
#include <halograph/graph/shard_matrix.hpp>

namespace halograph {

/// How one axis of a joined matrix comes from its parts': part i's ids are shifted by `shifts[i]`,
/// then looked up in `map` if there is one.
struct Renumbering {
  std::vector<std::int32_t> shifts;
  Buffer map{};
};

/// A sparse matrix on the device, in compressed rows.
class SparseBlock {
 public:
  SparseBlock() = default;
  /// A product with it writes all `rows` rows.
  [[nodiscard]] static SparseBlock with_all_rows(Context& ctx, Coordinates entries,
                                                 std::int64_t rows);
  /// A product with it touches only the rows that have entries.
  [[nodiscard]] static SparseBlock with_used_rows(Context& ctx, Coordinates entries);
  /// The parts along the diagonal, copied on the device without a sort.
  [[nodiscard]] static SparseBlock join(Context& ctx, const std::vector<const SparseBlock*>& parts,
                                        const Renumbering& rows, const Renumbering& columns,
                                        bool keep_row_ids);

  [[nodiscard]] kernels::Csr csr() const;

 private:
  std::int32_t rows_ = 0;
  std::int32_t entries_ = 0;
  Buffer offsets_;
  Buffer columns_;
  Tensor weights_;
  Buffer row_ids_;
  Buffer long_rows_;
  std::int32_t long_count_ = 0;
  std::int32_t longest_count_ = 0;
  std::int32_t longest_short_ = 0;
};

}  // namespace halograph
