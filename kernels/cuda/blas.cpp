#include "cuda/blas.hpp"

#include <algorithm>
#include <bit>

#include "cuda/launchers.hpp"

// cuBLASLt is column-major, and sees each row-major view transposed: out' = b' a'.
namespace halograph::kernels::cuda {
namespace {

constexpr std::size_t most_plans = 4096;
/// A launch has no more blocks along its third axis.
constexpr std::int64_t most_together = 65535;

void check_blas(cublasStatus_t status, const char* doing) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw Error(std::string("cuBLASLt failed while ") + doing + ": " +
              cublasLtGetStatusString(status) +
              (status == CUBLAS_STATUS_ALLOC_FAILED ? std::string(". ") + ways_to_fit : ""));
}

/// The largest power of two, up to 256, that divides the address of every row.
std::uint32_t alignment(const View& view, std::int64_t apart = 0) {
  const std::uint64_t bits = reinterpret_cast<std::uintptr_t>(view.data) |
                             ((view.stride | apart) * view.element_bytes) | 256U;
  return 1U << std::countr_zero(bits);
}

void set_bias(cublasLtMatmulDesc_t product, const View& bias) {
  check_blas(cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &bias.data,
                                            sizeof bias.data),
             "describing a product");
}

}  // namespace

Blas::Blas(Precision precision)
    : compute_(precision == Precision::fp32 ? CUBLAS_COMPUTE_32F : CUBLAS_COMPUTE_32F_FAST_TF32) {
  cublasLtHandle_t handle = nullptr;
  check_blas(cublasLtCreate(&handle), "starting");
  handle_.reset(handle);
}

Blas::Layout Blas::layout_of(const View& view, std::int32_t count, std::int64_t apart,
                             bool halves) {
  cublasLtMatrixLayout_t layout = nullptr;
  const cudaDataType narrow = halves ? CUDA_R_16F : CUDA_R_16BF;
  check_blas(cublasLtMatrixLayoutCreate(&layout, view.is_bf16() ? narrow : CUDA_R_32F, view.cols,
                                        view.rows, view.stride),
             "describing a matrix");
  Layout owner(layout);
  check_blas(cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &count,
                                              sizeof count),
             "describing a matrix");
  check_blas(cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                                              &apart, sizeof apart),
             "describing a matrix");
  return owner;
}

Blas::Plan Blas::make_plan(const ManyGemms& many, bool halves) const {
  const Gemm& op = many.first;
  const auto count = static_cast<std::int32_t>(many.count);
  const auto [a_apart, b_apart, out_apart] = many.apart;
  Plan plan{.a = layout_of(op.a, count, a_apart, halves),
            .b = layout_of(op.b, count, b_apart, halves),
            .out = layout_of(op.out.view, count, out_apart, halves)};
  cublasLtMatmulDesc_t product = nullptr;
  check_blas(cublasLtMatmulDescCreate(&product, op.a.is_bf16() ? CUBLAS_COMPUTE_32F : compute_,
                                      CUDA_R_32F),
             "describing a product");
  plan.product.reset(product);
  if (halves) {
    const cublasLtPointerMode_t mode = CUBLASLT_POINTER_MODE_DEVICE;
    check_blas(cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_POINTER_MODE, &mode,
                                              sizeof mode),
               "describing a product");
  }
  if (op.transposed != Transposed::neither) {
    const cublasOperation_t transpose = CUBLAS_OP_T;
    const auto operand =
        op.transposed == Transposed::a ? CUBLASLT_MATMUL_DESC_TRANSB : CUBLASLT_MATMUL_DESC_TRANSA;
    check_blas(cublasLtMatmulDescSetAttribute(product, operand, &transpose, sizeof transpose),
               "describing a product");
  }

  if (op.bias.data != nullptr) {
    const cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_BIAS;
    check_blas(cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue,
                                              sizeof epilogue),
               "describing a product");
    set_bias(product, op.bias);
  }

  cublasLtMatmulPreference_t limits = nullptr;
  check_blas(cublasLtMatmulPreferenceCreate(&limits), "planning a product");
  const Owned<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceDestroy> owner(limits);
  const auto limit = [&](cublasLtMatmulPreferenceAttributes_t name, auto value) {
    check_blas(cublasLtMatmulPreferenceSetAttribute(limits, name, &value, sizeof value),
               "planning a product");
  };
  limit(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace_bytes);
  limit(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment(op.b, b_apart));
  limit(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment(op.a, a_apart));
  limit(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment(op.out.view, out_apart));
  limit(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment(op.out.view, out_apart));

  cublasLtMatmulHeuristicResult_t best{};
  int found = 0;
  check_blas(
      cublasLtMatmulAlgoGetHeuristic(handle_.get(), product, plan.b.get(), plan.a.get(),
                                     plan.out.get(), plan.out.get(), limits, 1, &best, &found),
      "planning a product");
  if (found == 0) check_blas(CUBLAS_STATUS_NOT_SUPPORTED, "planning a product");
  plan.algorithm = best.algo;
  return plan;
}

void Blas::multiply(const GemmList& list, Queue queue) {
  if (compute_ != CUBLAS_COMPUTE_32F && are_small(list.products, queue))
    return launch_small(list.products, list.column_sums, queue);
  list.each_op([&]<class Op>(const Op& op) {
    if constexpr (std::is_same_v<Op, ColumnSum>) {
      launch(op, queue);
    } else if constexpr (std::is_same_v<Op, Gemm>) {
      multiply({op, 1}, queue);
    } else {
      multiply(op, queue);
    }
  });
}

void Blas::multiply(const ManyGemms& many, Queue queue) {
  if (compute_ != CUBLAS_COMPUTE_32F && are_small({&many, 1}, queue))
    return launch_small({&many, 1}, {}, queue);
  // The library's tiles would be nearly empty for a batch of thin products.
  const Gemm& op = many.first;
  const bool thin = std::min({op.a.rows, op.a.cols, op.b.rows, op.b.cols}) < 8;
  if (many.count > 1 && (thin || op.bias.data != nullptr)) return launch(many, queue);
  call_library(many, queue);
}

void Blas::call_library(const ManyGemms& many, Queue queue) {
  const Gemm& op = many.first;
  const View& out = op.out.view;
  if (out.size() == 0 || many.count == 0) return;
  if (many.count > most_together) {
    for (std::int64_t done = 0; done < many.count; done += most_together)
      call_library({many.at(done), std::min(most_together, many.count - done), many.apart}, queue);
    return;
  }
  // The library's own addition reads the bias in whole vectors.
  if (op.bias.data != nullptr && (op.a.size() == 0 || alignment(op.bias.repeated(1)) < 16)) {
    launch(copy(op.bias.repeated(out.rows), op.out), queue);
    return call_library({{op.a, op.b, {out, true}, op.transposed}, 1}, queue);
  }
  if (op.a.size() == 0) {
    if (!op.out.accumulate) launch(fill(out, 0), queue);
    return;
  }
  const float alpha = 1;
  const float beta = op.out.accumulate ? 1 : 0;
  run_plan(many, false, &alpha, &beta, queue);
}

void Blas::multiply_halves(const Gemm& op, const float* alpha, const float* beta, Queue queue) {
  run_plan({op, 1}, true, alpha, beta, queue);
}

void Blas::run_plan(const ManyGemms& many, bool halves, const float* alpha, const float* beta,
                    Queue queue) {
  const Gemm& op = many.first;
  const View& out = op.out.view;
  const decltype(plans_)::key_type key = {
      op.a.rows,          op.a.cols,         op.a.stride,    op.b.rows,
      op.b.cols,          op.b.stride,       out.stride,     static_cast<int>(op.transposed),
      alignment(op.a),    alignment(op.b),   alignment(out), op.bias.size(),
      op.a.element_bytes, out.element_bytes, many.count,     many.apart[0],
      many.apart[1],      many.apart[2],     halves ? 1 : 0};
  auto known = plans_.find(key);
  if (known == plans_.end()) {
    if (plans_.size() == most_plans) plans_.clear();
    known = plans_.emplace(key, make_plan(many, halves)).first;
  }
  const Plan& plan = known->second;
  if (op.bias.data != nullptr) set_bias(plan.product.get(), op.bias);
  check_blas(cublasLtMatmul(handle_.get(), plan.product.get(), alpha, op.b.data, plan.b.get(),
                            op.a.data, plan.a.get(), beta, out.data, plan.out.get(), out.data,
                            plan.out.get(), &plan.algorithm,
                            queue.scratch.at_least(workspace_bytes), workspace_bytes, queue.stream),
             "multiplying matrices");
}

}  // namespace halograph::kernels::cuda
