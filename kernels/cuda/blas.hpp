#pragma once

#include <array>
#include <map>

#include <halograph/kernels/backend.hpp>

#include "cuda/libraries.hpp"
#include "cuda/runtime.hpp"

namespace halograph::kernels::cuda {

/// Dense products, on the device that is current when it is made and called. All but the small go
/// through cuBLASLt. The algorithm comes from the shapes, never from a timing, so that runs repeat
/// bit for bit.
class Blas {
 public:
  static constexpr std::size_t workspace_bytes = std::size_t{32} << 20U;

  explicit Blas(Precision precision);
  void multiply(const ManyGemms& many, Queue queue);
  void multiply(const GemmList& list, Queue queue);
  /// out = alpha a b + beta out, where a and b are IEEE halves and both factors are on the device.
  void multiply_halves(const Gemm& op, const float* alpha, const float* beta, Queue queue);

 private:
  using Layout = Owned<cublasLtMatrixLayout_t, cublasLtMatrixLayoutDestroy>;
  struct Plan {
    Owned<cublasLtMatmulDesc_t, cublasLtMatmulDescDestroy> product;
    Layout a;
    Layout b;
    Layout out;
    cublasLtMatmulAlgo_t algorithm;
  };

  static Layout layout_of(const View& view, std::int32_t count, std::int64_t apart, bool halves);
  [[nodiscard]] Plan make_plan(const ManyGemms& many, bool halves) const;
  void run_plan(const ManyGemms& many, bool halves, const float* alpha, const float* beta,
                Queue queue);
  /// Only a single product may have a bias.
  void call_library(const ManyGemms& many, Queue queue);

  Owned<cublasLtHandle_t, cublasLtDestroy> handle_;
  cublasComputeType_t compute_;
  std::map<std::array<std::int64_t, 19>, Plan> plans_;
};

}  // namespace halograph::kernels::cuda
