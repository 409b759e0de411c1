#include <cstring>

#include "cuda/threads.cuh"
#include "forecast/elements.hpp"

namespace halograph::kernels {
namespace {

template <class Op>
__global__ void forecast_kernel(const __grid_constant__ Op op) {
  const std::int64_t i = cuda::thread_index();
  if (i < element_count(op)) compute_element<float>(op, i);
}

}  // namespace

template <class Op>
void ForecastCall<Op>::launch(const KernelCall& call) {
  Op op;
  std::memcpy(static_cast<void*>(&op), op_of<ForecastCall>(call).op.data(), sizeof op);
  if (element_count(op) == 0) return;
  forecast_kernel<<<cuda::blocks_for(element_count(op)), cuda::block_threads, 0,
                    static_cast<cudaStream_t>(call.stream)>>>(op);
}

template struct ForecastCall<RuleForecasts>;
template struct ForecastCall<Analogues>;
template struct ForecastCall<InDataUnits>;
template struct ForecastCall<SumErrors>;

}  // namespace halograph::kernels
