#pragma once

#include <halograph/kernels/ops.hpp>

#include "cuda/libraries.hpp"
#include "cuda/runtime.hpp"

namespace halograph::kernels::cuda {

/// The sparse and sampled products through cuSPARSE: the check on our kernels.
/// cuSPARSE takes one dense row a node, so strided operands are staged through a copy.
class CusparseProduct {
 public:
  explicit CusparseProduct(cudaStream_t stream);
  void multiply(const SparseProduct& op, Queue queue);
  void multiply(const SampledProduct& op, Queue queue);
  [[nodiscard]] std::size_t staging_bytes() const { return in_.total_bytes() + out_.total_bytes(); }

 private:
  Owned<cusparseHandle_t, cusparseDestroy> handle_;
  Scratch in_;
  Scratch out_;
};

}  // namespace halograph::kernels::cuda
