#pragma once

#include <string>

namespace halograph::kernels {

/// Such as "13.1.0", or empty in a CPU-only build. Throws if cuBLASLt cannot be loaded.
[[nodiscard]] std::string cublas_version();

}  // namespace halograph::kernels
