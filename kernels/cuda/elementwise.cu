#include "cuda/launchers.hpp"
#include "cuda/threads.cuh"
#include "formulas.hpp"

namespace halograph::kernels::cuda {
namespace {

struct FloatMath {
  using Scalar = float;
  using Value = float;

  HALOGRAPH_ANYWHERE static float splat(float x) { return x; }
  HALOGRAPH_ANYWHERE static float exp(float x) { return expf(x); }
  HALOGRAPH_ANYWHERE static float log(float x) { return logf(x); }
  HALOGRAPH_ANYWHERE static float log1p(float x) { return log1pf(x); }
  HALOGRAPH_ANYWHERE static float sqrt(float x) { return sqrtf(x); }
  HALOGRAPH_ANYWHERE static float tanh(float x) { return tanhf(x); }
  HALOGRAPH_ANYWHERE static float abs(float x) { return fabsf(x); }
  HALOGRAPH_ANYWHERE static float sin(float x) { return sinf(x); }
  HALOGRAPH_ANYWHERE static float cos(float x) { return cosf(x); }
  HALOGRAPH_ANYWHERE static float erf(float x) { return erff(x); }
  HALOGRAPH_ANYWHERE static float pow(float x, float y) { return powf(x, y); }
  HALOGRAPH_ANYWHERE static bool isnan(float x) { return ::isnan(x); }
  HALOGRAPH_ANYWHERE static float select(bool flag, float x, float y) { return flag ? x : y; }
  HALOGRAPH_ANYWHERE static float if_positive(float x, float y) { return x <= 0 ? 0 : y; }
};

/// Reads the operands as `x[element][operand]`, the order that formulas take them in.
template <class F, int Width>
__device__ void load(const std::array<View, max_operands>& in, std::int64_t row, std::int64_t col,
                     float (&x)[Width][max_operands]) {
#pragma unroll
  for (int operand = 0; operand < F::operands; ++operand) {
    const View& view = in[operand];
    if (view.data == nullptr) continue;
    const Floats<Width> values = floats<Width>(view, row, view.cols == 1 ? 0 : col);
#pragma unroll
    for (int i = 0; i < Width; ++i) x[i][operand] = values.at[i];
  }
}

/// A thread takes `Width` neighbouring elements of one row.
template <class F, int Width>
__global__ void map_kernel(const __grid_constant__ Map op) {
  await_previous_kernel();
  const auto [row, run] = split(thread_index(), op.out.view.cols / Width);
  if (row >= op.out.view.rows) return;
  float x[Width][max_operands] = {};
  load<F>(op.in, row, run * Width, x);
  Floats<Width> y;
#pragma unroll
  for (int i = 0; i < Width; ++i) y.at[i] = F::value(x[i], op.a, op.b);
  store(op.out, row, run * Width, y);
}

template <class F, int Width>
__global__ void map_gradient_kernel(const __grid_constant__ MapGradient op) {
  await_previous_kernel();
  const auto [row, run] = split(thread_index(), op.upstream.cols / Width);
  if (row >= op.upstream.rows) return;
  float x[Width][max_operands] = {};
  load<F>(op.in, row, run * Width, x);
  const Floats<Width> upstream = floats<Width>(op.upstream, row, run * Width);
  float d[Width][max_operands];
#pragma unroll
  for (int i = 0; i < Width; ++i) F::gradient(x[i], upstream.at[i], op.a, op.b, d[i]);
#pragma unroll
  for (int operand = 0; operand < F::operands; ++operand) {
    Floats<Width> gradient;
#pragma unroll
    for (int i = 0; i < Width; ++i) gradient.at[i] = d[i][operand];
    store(op.out[operand], row, run * Width, gradient);
  }
}

}  // namespace

void launch(const Map& op, Queue queue) {
  const std::int64_t size = op.out.view.size();
  if (size == 0) return;
  Formulas<FloatMath>::select(op.formula, [&](auto formula) {
    using F = decltype(formula);
    if (fit_float4({op.in[0], op.in[1], op.in[2], op.out.view})) {
      launch_early(map_kernel<F, 4>, blocks_for(size / 4), block_threads, 0, queue, op);
    } else {
      launch_early(map_kernel<F, 1>, blocks_for(size), block_threads, 0, queue, op);
    }
  });
}

void launch(const MapGradient& op, Queue queue) {
  const std::int64_t size = op.upstream.size();
  if (size == 0) return;
  Formulas<FloatMath>::select(op.formula, [&](auto formula) {
    using F = decltype(formula);
    if (fit_float4({op.in[0], op.in[1], op.in[2], op.upstream, op.out[0].view, op.out[1].view,
                    op.out[2].view})) {
      launch_early(map_gradient_kernel<F, 4>, blocks_for(size / 4), block_threads, 0, queue, op);
    } else {
      launch_early(map_gradient_kernel<F, 1>, blocks_for(size), block_threads, 0, queue, op);
    }
  });
}

}  // namespace halograph::kernels::cuda
