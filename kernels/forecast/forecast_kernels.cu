#include "cuda/threads.cuh"
#include "forecast/elements.hpp"

namespace halograph::kernels::cuda {
namespace {

template <class Op>
__global__ void forecast_kernel(const __grid_constant__ Op op) {
  if (thread_index() < element_count(op)) compute_element<float>(op, thread_index());
}

}  // namespace

template <class Op>
void launch_forecast(const KernelCall& call) {
  const Op op = ForecastCall<Op>::in(call).op;
  if (element_count(op) == 0) return;
  forecast_kernel<<<blocks_for(element_count(op)), block_threads, 0,
                    static_cast<cudaStream_t>(call.stream)>>>(op);
}

template void launch_forecast<RuleForecasts>(const KernelCall&);
template void launch_forecast<InDataUnits>(const KernelCall&);
template void launch_forecast<SumErrors>(const KernelCall&);

}  // namespace halograph::kernels::cuda
