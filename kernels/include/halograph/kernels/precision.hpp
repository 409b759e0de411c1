#pragma once

#include <halograph/kernels/public.hpp>

namespace HALOGRAPH_PUBLIC halograph {

enum class Precision {
  automatic,  ///< tf32 on a GPU, fp32 on the CPU.
  fp64,       ///< CPU only: for checking gradients.
  fp32,
  tf32,  ///< fp32 storage, with tensor-core dense products. The CPU computes it as fp32.
  bf16,  ///< As tf32, but GRUs and LSTMs on filters keep gates and hops in bfloat16, with fp32
         ///< sums.
};

/// All compute the same. The choice is there for checks and comparisons.
enum class Kernels {
  automatic,  ///< Fused cells on a GPU, where precision and shapes allow.
  plain,      ///< No fused cells.
  cusparse,   ///< No fused cells, and cuSPARSE for sparse products.
  fused,      ///< Fused cells on the CPU too, where they are slow, and no resident ones.
};

/// The type of a tensor's elements.
enum class Dtype {
  real,  ///< float, or double under `Precision::fp64`.
  bf16,
  int64,
  flag,  ///< One byte, 0 or 1.
};

}  // namespace halograph
