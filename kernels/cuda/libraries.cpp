#include "cuda/libraries.hpp"

#include <fmt/format.h>

namespace halograph::kernels::cuda {
namespace {

std::string cure() {
  return fmt::format("Install the toolkit of CUDA {}, or in Python the extra halograph[cuda]",
                     CUDART_VERSION / 1000);
}

}  // namespace

const SharedLibrary& cublas_library() {
  static const SharedLibrary library({"cuBLASLt", HALOGRAPH_CUBLAS_FILE, cure()});
  return library;
}

const SharedLibrary& cusparse_library() {
  static const SharedLibrary library({"cuSPARSE", HALOGRAPH_CUSPARSE_FILE, cure()});
  return library;
}

}  // namespace halograph::kernels::cuda
