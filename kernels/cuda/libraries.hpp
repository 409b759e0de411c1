#pragma once

#include <cublasLt.h>
#include <cusparse.h>

#include <halograph/kernels/shared_library.hpp>

/// The functions that we call in CUDA's shared libraries. Its runtime is linked statically.
namespace halograph::kernels::cuda {

const SharedLibrary& cublas_library();
const SharedLibrary& cusparse_library();

HALOGRAPH_LOAD(cublas_library, cublasLtCreate);
HALOGRAPH_LOAD(cublas_library, cublasLtDestroy);
HALOGRAPH_LOAD(cublas_library, cublasLtGetStatusString);
HALOGRAPH_LOAD(cublas_library, cublasLtGetVersion);
HALOGRAPH_LOAD(cublas_library, cublasLtMatmul);
HALOGRAPH_LOAD(cublas_library, cublasLtMatmulAlgoGetHeuristic);
HALOGRAPH_LOAD(cublas_library, cublasLtMatmulDescCreate);
HALOGRAPH_LOAD(cublas_library, cublasLtMatmulDescDestroy);
HALOGRAPH_LOAD(cublas_library, cublasLtMatmulDescSetAttribute);
HALOGRAPH_LOAD(cublas_library, cublasLtMatmulPreferenceCreate);
HALOGRAPH_LOAD(cublas_library, cublasLtMatmulPreferenceDestroy);
HALOGRAPH_LOAD(cublas_library, cublasLtMatmulPreferenceSetAttribute);
HALOGRAPH_LOAD(cublas_library, cublasLtMatrixLayoutCreate);
HALOGRAPH_LOAD(cublas_library, cublasLtMatrixLayoutDestroy);
HALOGRAPH_LOAD(cublas_library, cublasLtMatrixLayoutSetAttribute);

HALOGRAPH_LOAD(cusparse_library, cusparseCreate);
HALOGRAPH_LOAD(cusparse_library, cusparseCreateConstCsr);
HALOGRAPH_LOAD(cusparse_library, cusparseCreateCsr);
HALOGRAPH_LOAD(cusparse_library, cusparseCreateDnMat);
HALOGRAPH_LOAD(cusparse_library, cusparseDestroy);
HALOGRAPH_LOAD(cusparse_library, cusparseDestroyDnMat);
HALOGRAPH_LOAD(cusparse_library, cusparseDestroySpMat);
HALOGRAPH_LOAD(cusparse_library, cusparseGetErrorString);
HALOGRAPH_LOAD(cusparse_library, cusparseSDDMM);
HALOGRAPH_LOAD(cusparse_library, cusparseSDDMM_bufferSize);
HALOGRAPH_LOAD(cusparse_library, cusparseSetStream);
HALOGRAPH_LOAD(cusparse_library, cusparseSpMM);
HALOGRAPH_LOAD(cusparse_library, cusparseSpMM_bufferSize);

}  // namespace halograph::kernels::cuda
