#include <algorithm>

#include "cpu/arithmetic.hpp"
#include "layers/attention.hpp"
#include "layers/calendar.hpp"
#include "layers/launchers.hpp"

namespace halograph::kernels {
namespace {

/// Calls `work` with a number of the type that the call's reals have. An empty output has no
/// such type, and needs no work.
template <class Work>
void with_reals(const KernelCall& call, const Work& work) {
  std::size_t count = 1;
  for (const std::int64_t extent : call.output.shape) count *= extent;
  if (count == 0) return;
  call.output.bytes == count * sizeof(float) ? work(0.0F) : work(0.0);
}

template <AttentionPass... Passes>
void attend(const KernelCall& call) {
  with_reals(call, [&]<class T>(T) {
    const SoftmaxAttention<T> op(call, sizeof...(Passes) > 1);
    for (const AttentionPass pass : {Passes...}) {
      cpu::in_parallel(static_cast<int>(call.numbers[3]), op.lanes() * op.own(pass),
                       cpu::grain_for(op.others * op.depth),
                       [&](std::int64_t first, std::int64_t last) {
                         for (std::int64_t i = first; i < last; ++i) attention_row(op, pass, i);
                       });
    }
  });
}

void look_up(const KernelCall& call) {
  with_reals(call, [&]<class T>(T) {
    const CalendarLookup<T> op(call);
    for (std::int64_t i = 0; i < op.count; ++i) op.out[i] = op.value(i);
  });
}

void add_to_tables(const KernelCall& call) {
  with_reals(call, [&]<class T>(T) {
    const CalendarGradient<T> op(call);
    std::ranges::fill(call.output.as<T>(), 0);
    for (std::int64_t pair = 0; pair < op.pairs; ++pair) {
      add_multiple<T>(op.tables + op.row_of(pair) * op.channels, 1,
                      op.upstream + pair * op.channels, op.channels);
    }
  });
}

}  // namespace

Kernel attention_kernel(bool gradient) {
  using enum AttentionPass;
  if (!gradient) return {"attention", attend<values>, cuda::launch_attention};
  return {"attention gradient", attend<query_gradients, key_gradients>,
          cuda::launch_attention_gradient};
}

Kernel calendar_kernel(bool gradient) {
  if (!gradient) return {"calendar", look_up, cuda::launch_calendar};
  return {"calendar gradient", add_to_tables, cuda::launch_calendar_gradient};
}

}  // namespace halograph::kernels
