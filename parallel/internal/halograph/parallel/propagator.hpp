#pragma once

#include <memory>

#include <halograph/core/op.hpp>
#include <halograph/graph/shard_matrix.hpp>
#include <halograph/parallel/row_index.hpp>
#include <halograph/parallel/sparse_block.hpp>

namespace halograph {

/// A halo plan on the device.
struct DeviceHalo {
  DeviceHalo(Context& ctx, const HaloPlan& plan, std::int64_t owned);

  std::shared_ptr<const Routes> routes;
  bool used;
  RowIndex shared;
  Renumbering slots;  ///< Of a joined graph: where its parts' halo rows lie.

  [[nodiscard]] std::int64_t halo_rows() const { return routes->receive.back(); }
};

/// The two halos of a product.
struct Halos {
  DeviceHalo gathered;  ///< Its rows are fetched before the product.
  DeviceHalo returned;  ///< Its partial sums go to their owners.

  [[nodiscard]] bool used() const { return gathered.used || returned.used; }
  [[nodiscard]] std::int64_t received() const {
    return gathered.halo_rows() + returned.shared.size();
  }
};

/// A `ShardMatrix` on the device.
using ShardBlocks = std::vector<SparseBlock>;

/// out = alpha A in + beta addend, on this rank's rows. The operands may be strided.
struct Product {
  std::int64_t batch = 1;
  kernels::View in;
  kernels::Destination out;
  double alpha = 1;
  kernels::View addend;
  double beta = 0;
};

/// One rank's part of a normalised graph matrix or of its transpose, for writers of fused ops.
///
/// A product takes one round. Rows that peers' edges read are packed, and partial sums for peers'
/// nodes are computed; both travel while the edges within the shard are multiplied; then what
/// arrived is added. The transpose is the same with the two halo plans swapped.
class Propagator {
 public:
  /// The disjoint union of the parts. `rows` places their owned rows, and the slots their halos.
  Propagator(Context& ctx, const std::vector<const ShardBlocks*>& parts, const Renumbering& rows,
             const Halos& halos);

  /// Collective over the shards of a replica.
  void multiply(const Product& product) const;

 private:
  Context& ctx_;
  Halos halos_;
  SparseBlock local_;
  SparseBlock incoming_;
  SparseBlock outgoing_;
};

}  // namespace halograph
