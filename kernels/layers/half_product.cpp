#include <halograph/kernels/layer_ops.hpp>

#include "cuda/blas.hpp"
#include "cuda/queued_call.hpp"

namespace halograph::kernels {

void HalfProduct::launch(const KernelCall& call) {
  const auto op = op_of<HalfProduct>(call);
  cuda::queued(call).blas.multiply_halves({op.a, op.b, {op.out}, op.transposed}, op.factors,
                                          op.factors + (op.accumulate != 0 ? 2 : 1),
                                          cuda::queued(call).queue);
}

}  // namespace halograph::kernels
