#include "cpu/arithmetic.hpp"
#include "forecast/elements.hpp"

namespace halograph::kernels {
namespace {

template <class Op>
void compute_on_cpu(const KernelCall& given) {
  constexpr std::int64_t grain = 2048;
  const auto call = op_of<ForecastCall<Op>>(given);
  const auto op = std::bit_cast<Op>(call.op);
  cpu::in_parallel(
      call.threads, element_count(op), grain, [&](std::int64_t first, std::int64_t last) {
        for (std::int64_t i = first; i < last; ++i)
          call.doubles != 0 ? compute_element<double>(op, i) : compute_element<float>(op, i);
      });
}

}  // namespace

#ifndef HALOGRAPH_LAUNCHES_FORECASTS
template <class Op>
void ForecastCall<Op>::launch(const KernelCall& /*call*/) {
  throw Error("this build has no CUDA");
}
#endif

template <class Op>
UserKernel as_kernel(const Op& op, bool doubles, int threads) {
  ForecastCall<Op> call{.doubles = doubles ? 1 : 0, .threads = threads};
  std::ranges::copy(std::as_bytes(std::span(&op, 1)), call.op.begin());
  UserKernel made = as_kernel(call);
  made.kernel.cpu = compute_on_cpu<Op>;
  return made;
}

template UserKernel as_kernel(const RuleForecasts&, bool, int);
template UserKernel as_kernel(const Analogues&, bool, int);
template UserKernel as_kernel(const InDataUnits&, bool, int);
template UserKernel as_kernel(const SumErrors&, bool, int);

}  // namespace halograph::kernels
