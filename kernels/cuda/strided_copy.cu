#include <algorithm>
#include <limits>

#include "cuda/strided_copy.hpp"
#include "cuda/threads.cuh"

// Transposes and broadcasts of reals. Their time goes into finding places, so a thread moves 16
// bytes where it can, counts in 32 bits, and has several loads under way.
namespace halograph::kernels::cuda {
namespace {

constexpr int most_axes = 4;
constexpr int each = 4;

/// In runs of a kernel's `Width`, from the last axis on.
struct Runs {
  unsigned count = 1;
  std::array<unsigned, most_axes> extents = {1, 1, 1, 1};
  std::array<unsigned, most_axes> from{};
  std::array<unsigned, most_axes> to{};
};

template <int Width>
__global__ void strided_copy_kernel(Runs runs, const Floats<Width>* in, Floats<Width>* out,
                                    bool accumulate) {
  const unsigned first = blockIdx.x * each * block_threads + threadIdx.x;
  Floats<Width> values[each];
  unsigned places[each] = {};
  await_previous_kernel();
#pragma unroll
  for (int i = 0; i < each; ++i) {
    unsigned rest = min(first + i * block_threads, runs.count - 1);
    unsigned from = 0;
#pragma unroll
    for (int axis = 0; axis < most_axes; ++axis) {
      const unsigned above = axis + 1 < most_axes ? rest / runs.extents[axis] : 0;
      from += (rest - above * runs.extents[axis]) * runs.from[axis];
      places[i] += (rest - above * runs.extents[axis]) * runs.to[axis];
      rest = above;
    }
    values[i] = in[from];
    if (accumulate) add_scaled(values[i], 1, out[places[i]]);
  }
#pragma unroll
  for (int i = 0; i < each; ++i) {
    if (first + i * block_threads < runs.count) out[places[i]] = values[i];
  }
}

template <int Width>
void launch_runs(const StridedCopy& op, Queue queue) {
  Runs runs;
  for (int axis = 0; axis < op.axes; ++axis) {
    runs.count *= runs.extents[axis] = op.extents[axis] / (axis == 0 ? Width : 1);
    runs.from[axis] = op.in.strides[axis] / (axis == 0 ? 1 : Width);
    runs.to[axis] = op.out.strides[axis] / (axis == 0 ? 1 : Width);
  }
  launch_early(strided_copy_kernel<Width>, blocks_for((runs.count + each - 1) / each),
               block_threads, 0, queue, runs, reinterpret_cast<const Floats<Width>*>(op.in.data),
               reinterpret_cast<Floats<Width>*>(op.out.data), op.accumulate);
}

}  // namespace

void launch(const StridedCopy& op, Queue queue) {
  bool fits = op.axes > 0 && op.axes <= most_axes;
  bool wide = op.extents[0] % 4 == 0;
  for (const Strided& side : {op.in, op.out}) {
    std::int64_t last = 0;
    wide = wide && side.strides[0] == 1 && reinterpret_cast<std::uintptr_t>(side.data) % 16 == 0;
    for (int axis = 0; axis < op.axes; ++axis) {
      fits = fits && op.extents[axis] > 0 && side.strides[axis] >= 0;
      wide = wide && (axis == 0 || side.strides[axis] % 4 == 0);
      last += (op.extents[axis] - 1) * side.strides[axis];
    }
    fits = fits && side.dtype == Dtype::real && last < std::numeric_limits<int>::max();
  }
  if (!fits) return launch_elements(op, queue);
  wide ? launch_runs<4>(op, queue) : launch_runs<1>(op, queue);
}

}  // namespace halograph::kernels::cuda
