#include "cuda/cusparse_product.hpp"

#include "cuda/launchers.hpp"

namespace halograph::kernels::cuda {
namespace {

void check_sparse(cusparseStatus_t status, const char* doing) {
  if (status == CUSPARSE_STATUS_SUCCESS) return;
  throw Error(std::string("cuSPARSE failed while ") + doing + ": " +
              cusparseGetErrorString(status));
}

View staged(Scratch& scratch, std::int64_t rows, std::int64_t cols) {
  return {scratch.at_least(rows * cols * sizeof(float)), rows, cols, cols, sizeof(float)};
}

auto dense(const View& view, std::int64_t batch) {
  const std::int64_t width = batch * view.cols;
  cusparseDnMatDescr_t matrix = nullptr;
  check_sparse(cusparseCreateDnMat(&matrix, view.rows / batch, width, width, view.data, CUDA_R_32F,
                                   CUSPARSE_ORDER_ROW),
               "describing features");
  return Owned<cusparseDnMatDescr_t, cusparseDestroyDnMat>(matrix);
}

auto sparse(const Csr& csr, std::int64_t columns) {
  cusparseConstSpMatDescr_t matrix = nullptr;
  check_sparse(cusparseCreateConstCsr(&matrix, csr.rows, columns, csr.entries, csr.offsets,
                                      csr.columns, csr.weights, CUSPARSE_INDEX_32I,
                                      CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F),
               "describing a graph");
  return Owned<cusparseConstSpMatDescr_t, cusparseDestroySpMat>(matrix);
}

}  // namespace

CusparseProduct::CusparseProduct(cudaStream_t stream) {
  cusparseHandle_t handle = nullptr;
  check_sparse(cusparseCreate(&handle), "starting");
  handle_.reset(handle);
  check_sparse(cusparseSetStream(handle, stream), "starting");
}

void CusparseProduct::multiply(const SparseProduct& op, Queue queue) {
  if (op.matrix.entries == 0 || op.in.size() == 0) return launch(op, queue);

  View in = op.in;
  if (!in.contiguous()) {
    in = staged(in_, in.rows, in.cols);
    launch(copy(op.in, {in}), queue);
  }
  const bool direct =
      op.out.view.contiguous() && op.matrix.row_ids == nullptr && op.addend.data == nullptr;
  const View out = direct ? op.out.view : staged(out_, op.matrix.rows * op.batch, in.cols);
  const float alpha = direct ? static_cast<float>(op.alpha) : 1;
  const float beta = direct && op.out.accumulate ? 1 : 0;

  const auto a = sparse(op.matrix, in.rows / op.batch);
  const auto b = dense(in, op.batch);
  const auto c = dense(out, op.batch);
  constexpr cusparseOperation_t plain = CUSPARSE_OPERATION_NON_TRANSPOSE;
  constexpr cusparseSpMMAlg_t algorithm = CUSPARSE_SPMM_CSR_ALG3;
  std::size_t bytes = 0;
  check_sparse(cusparseSpMM_bufferSize(handle_.get(), plain, plain, &alpha, a.get(), b.get(), &beta,
                                       c.get(), CUDA_R_32F, algorithm, &bytes),
               "planning a product");
  check_sparse(cusparseSpMM(handle_.get(), plain, plain, &alpha, a.get(), b.get(), &beta, c.get(),
                            CUDA_R_32F, algorithm, queue.scratch.at_least(bytes)),
               "multiplying");
  if (direct) return;
  SparseProduct rest = op;
  rest.in = out;
  finish_product(rest, queue);
}

void CusparseProduct::multiply(const SampledProduct& op, Queue queue) {
  const Csr& csr = op.pattern;
  if (csr.entries == 0 || op.left.size() == 0) return launch(op, queue);
  cusparseSpMatDescr_t out = nullptr;
  check_sparse(
      cusparseCreateCsr(&out, csr.rows, op.right.rows / op.batch, csr.entries,
                        const_cast<std::int32_t*>(csr.offsets),
                        const_cast<std::int32_t*>(csr.columns), op.out.data, CUSPARSE_INDEX_32I,
                        CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F),
      "describing a graph");
  const Owned<cusparseSpMatDescr_t, cusparseDestroySpMat> owner(out);
  const auto left = dense(op.left, op.batch);
  const auto right = dense(op.right, op.batch);
  const auto call = [&](const auto& function, auto* last) {
    const float one = 1;
    const float zero = 0;
    check_sparse(function(handle_.get(), CUSPARSE_OPERATION_NON_TRANSPOSE,
                          CUSPARSE_OPERATION_TRANSPOSE, &one, left.get(), right.get(), &zero, out,
                          CUDA_R_32F, CUSPARSE_SDDMM_ALG_DEFAULT, last),
                 "taking a sampled product");
  };
  launch(fill(op.out, 0), queue);
  std::size_t bytes = 0;
  call(cusparseSDDMM_bufferSize, &bytes);
  call(cusparseSDDMM, queue.scratch.at_least(bytes));
}

}  // namespace halograph::kernels::cuda
