#include "cpu/arithmetic.hpp"
#include "forecast/elements.hpp"

namespace halograph::kernels {
namespace {

template <class Op>
void compute_on_cpu(const KernelCall& given) {
  constexpr std::int64_t grain = 2048;
  const auto call = ForecastCall<Op>::in(given);
  cpu::in_parallel(
      call.threads, element_count(call.op), grain, [&](std::int64_t first, std::int64_t last) {
        for (std::int64_t i = first; i < last; ++i)
          call.doubles ? compute_element<double>(call.op, i) : compute_element<float>(call.op, i);
      });
}

}  // namespace

template <class Op>
UserKernel as_user_kernel(const Op& op, bool doubles, int threads) {
  const ForecastCall<Op> call{op, doubles, threads};
  UserKernel made{{Op::name, compute_on_cpu<Op>},
                  {.numbers = std::vector<double>(sizeof call / sizeof(double))}};
#ifdef HALOGRAPH_LAUNCHES_FORECASTS
  made.kernel.cuda = cuda::launch_forecast<Op>;
#endif
  static_assert(sizeof call % sizeof(double) == 0);
  std::memcpy(made.call.numbers.data(), &call, sizeof call);
  return made;
}

template UserKernel as_user_kernel(const RuleForecasts&, bool, int);
template UserKernel as_user_kernel(const InDataUnits&, bool, int);
template UserKernel as_user_kernel(const SumErrors&, bool, int);

}  // namespace halograph::kernels
