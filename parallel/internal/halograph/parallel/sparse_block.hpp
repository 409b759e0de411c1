#pragma once

#include <cstdint>
#include <vector>

#include <halograph/core/op.hpp>
#include <halograph/graph/csr.hpp>
#include <halograph/parallel/device_store.hpp>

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
  /// `built` lies in the slab's host memory. Upload the slab before the matrix is used.
  SparseBlock(const Slab& slab, HostCsr built);
  /// The parts along the diagonal, copied on the device without a sort.
  [[nodiscard]] static SparseBlock join(Context& ctx, const std::vector<const SparseBlock*>& parts,
                                        const Renumbering& rows, const Renumbering& columns,
                                        bool keep_row_ids);

  [[nodiscard]] const kernels::Csr& csr() const { return csr_; }

 private:
  kernels::Csr csr_;
  std::vector<LongRow> long_rows_;  ///< As in `HostCsr`.
  Buffer memory_;
};

}  // namespace halograph
