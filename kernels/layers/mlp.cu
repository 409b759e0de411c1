#include "layers/dropout_mask.cuh"
#include "layers/launchers.hpp"

// A residual block of two linear layers, as one kernel each way. Both weights stay in shared memory
// while a block walks over tiles of rows, and their gradients stay in its registers. The next tile
// waits in registers too. Each of 8 warps finds 16 columns of a tile's products.
namespace halograph::kernels {
namespace cuda {
namespace {

constexpr int width = 128;  ///< Narrower layers are padded with zeros.
constexpr int stride = width + 4;
constexpr int tile_rows = layer_tile_rows;
constexpr int warps = block_threads / 32;

using Weight = std::uint32_t[width * stride];
using Tile = std::uint32_t[tile_rows * stride];

struct Shared {
  Weight weights[2];
  Tile x;
  Tile hidden;
  Tile upstream;
  Tile d_hidden;
};

struct Mlp {
  std::int64_t rows;
  int channels;
  int hidden_channels;
  const float* x;
  const float* weights[2];
  const float* biases[2];
  const float* upstream;
  float* out;  ///< y, or the gradient of x.
  float* hidden;
  DropoutMask mask;
};

/// This thread's part of a tile, on its way from device memory to shared memory.
struct Fetched {
  float4 runs[tile_rows / warps];

  __device__ __forceinline__ void read(const float* from, std::int64_t first, std::int64_t rows,
                                       int cols) {
    const int col = threadIdx.x % 32 * 4;
#pragma unroll
    for (int i = 0; i < tile_rows / warps; ++i) {
      const std::int64_t row = first + i * warps + warp_index();
      runs[i] = row < rows && col < cols ? reinterpret_cast<const float4&>(from[row * cols + col])
                                         : float4{};
    }
  }
  __device__ __forceinline__ void write(std::uint32_t* tile) const {
#pragma unroll
    for (int i = 0; i < tile_rows / warps; ++i) {
      reinterpret_cast<uint4&>(tile[(i * warps + warp_index()) * stride + threadIdx.x % 32 * 4]) = {
          rounded(runs[i].x), rounded(runs[i].y), rounded(runs[i].z), rounded(runs[i].w)};
    }
  }
};

/// This thread's part of a warp's 32 x 16 products.
struct Products {
  float at[2][2][4] = {};

  /// `right(column, step)` gives the operand for 8 columns and the step's 8 terms.
  template <class Right>
  __device__ __forceinline__ Products(const Tile& left, const Right& right) {
#pragma unroll
    for (int step = 0; step < width / 8; ++step) {
      const uint2 columns[] = {right(0, step), right(1, step)};
#pragma unroll
      for (int group = 0; group < 2; ++group) {
        const uint4 rows = left_along<stride>(left + 16 * group * stride + 8 * step);
        add_product(at[group][0], rows, columns[0]);
        add_product(at[group][1], rows, columns[1]);
      }
    }
  }

  [[nodiscard]] __device__ static int column(int run) {
    return 16 * warp_index() + 8 * run + 2 * quad_lane();
  }
  /// Calls `work(row, run, pair)`, for the pair that starts at `column(run)`.
  template <class Work>
  __device__ __forceinline__ void each_pair(const Work& work) const {
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const float(&four)[4] = at[i / 4][i % 2];
      work(8 * (i / 2) + quad(), i % 2, float2{four[i / 2 % 2 * 2], four[i / 2 % 2 * 2 + 1]});
    }
  }
};

__device__ __forceinline__ uint2& pair_at(Tile& tile, int row, int col) {
  return reinterpret_cast<uint2&>(tile[row * stride + col]);
}

__device__ __forceinline__ void put_pair(float* to, std::int64_t rows, int cols, std::int64_t row,
                                         int col, float2 pair) {
  if (row < rows && col < cols) reinterpret_cast<float2&>(to[row * cols + col]) = pair;
}

/// Going forward a warp needs only its own columns of the weights, and keeps them in registers.
struct Layer {
  uint2 weight[2][width / 8];
  float2 bias[2];

  __device__ __forceinline__ Layer(const float* weights, const float* biases, int rows, int cols) {
    const auto read = [&](const float* from, int row, int col) {
      return row < rows && col < cols ? from[row * cols + col] : 0;
    };
#pragma unroll
    for (int run = 0; run < 2; ++run) {
      const int col = 16 * warp_index() + 8 * run + quad();
#pragma unroll
      for (int step = 0; step < width / 8; ++step) {
        weight[run][step] = {rounded(read(weights, 8 * step + quad_lane(), col)),
                             rounded(read(weights, 8 * step + quad_lane() + 4, col))};
      }
      bias[run] = {read(biases, 0, Products::column(run)),
                   read(biases, 0, Products::column(run) + 1)};
    }
  }

  __device__ __forceinline__ Products operator()(const Tile& tile) const {
    return {tile, [&](int run, int step) { return weight[run][step]; }};
  }
};

__global__ void __launch_bounds__(block_threads, 1)
    mlp_values_kernel(const __grid_constant__ Mlp op) {
  __shared__ __align__(16) Tile x;
  __shared__ __align__(16) Tile hidden;
  __shared__ std::uint8_t mask[tile_rows * stride];
  Fetched next;
  std::int64_t first = blockIdx.x * tile_rows;
  next.read(op.x, first, op.rows, op.channels);
  const Layer inner(op.weights[0], op.biases[0], op.channels, op.hidden_channels);
  const Layer outer(op.weights[1], op.biases[1], op.hidden_channels, op.channels);
  const bool drops = op.mask.drops();
  const float scale = op.mask.scale;
  for (; first < op.rows; first += gridDim.x * tile_rows) {
    const DropoutMask::Row keys = op.mask.row(first + threadIdx.x / 8);
    next.write(x);
    next.read(op.x, first + gridDim.x * tile_rows, op.rows, op.channels);
    if (drops) op.mask.draw(keys, op.hidden_channels, mask + threadIdx.x / 8 * stride);
    __syncthreads();
    inner(x).each_pair([&](int row, int run, float2 pair) {
      const int col = Products::column(run);
      const auto activate = [&](float value, int i) {
        return value < 0 || (drops && mask[row * stride + col + i] == 0) ? 0 : scale * value;
      };
      pair = {activate(pair.x + inner.bias[run].x, 0), activate(pair.y + inner.bias[run].y, 1)};
      pair_at(hidden, row, col) = {rounded(pair.x), rounded(pair.y)};
      if (op.hidden != nullptr)
        put_pair(op.hidden, op.rows, op.hidden_channels, first + row, col, pair);
    });
    __syncthreads();
    outer(hidden).each_pair([&](int row, int run, float2 pair) {
      const uint2 own = pair_at(x, row, Products::column(run));
      put_pair(op.out, op.rows, op.channels, first + row, Products::column(run),
               {pair.x + outer.bias[run].x + unrounded(own.x),
                pair.y + outer.bias[run].y + unrounded(own.y)});
    });
    __syncthreads();
  }
}

/// A block's share of one layer's gradients. A warp has 32 x 64 of the weight's.
struct LayerGradients {
  float weight[2][8][4] = {};
  float2 bias[2] = {};

  [[nodiscard]] __device__ static int first_row() { return 32 * (warp_index() / 2); }
  [[nodiscard]] __device__ static int first_col() { return 64 * (warp_index() % 2); }

  __device__ __forceinline__ void add_to_weight(const Tile& inputs, const Tile& upstream) {
#pragma unroll
    for (int row = 0; row < tile_rows; row += 8) {
      const std::uint32_t* corner = inputs + row * stride + first_row();
      const uint4 left[] = {left_down<stride>(corner), left_down<stride>(corner + 16)};
#pragma unroll
      for (int run = 0; run < 8; ++run) {
        const uint2 right = right_down<stride>(upstream + row * stride + first_col() + 8 * run);
        add_product(weight[0][run], left[0], right);
        add_product(weight[1][run], left[1], right);
      }
    }
  }
  __device__ __forceinline__ void add_to_bias(int run, float2 pair) {
    bias[run] = {bias[run].x + pair.x, bias[run].y + pair.y};
  }

  __device__ __forceinline__ void write(float* to_weight, float* to_bias, int rows, int cols) {
#pragma unroll
    for (int i = 0; i < 32; ++i) {
      const float(&four)[4] = weight[i / 16][i % 8];
      put_pair(to_weight, rows, cols, first_row() + 8 * (i / 8) + quad(),
               first_col() + 8 * (i % 8) + 2 * quad_lane(),
               {four[i / 8 % 2 * 2], four[i / 8 % 2 * 2 + 1]});
    }
#pragma unroll
    for (int run = 0; run < 2; ++run) {
      for (int apart = 4; apart < 32; apart *= 2) {
        add_to_bias(run, {__shfl_xor_sync(~0U, bias[run].x, apart),
                          __shfl_xor_sync(~0U, bias[run].y, apart)});
      }
      put_pair(to_bias, 1, cols, quad(), Products::column(run), bias[run]);
    }
  }
};

__global__ void __launch_bounds__(block_threads, 1)
    mlp_gradient_kernel(const __grid_constant__ Mlp op) {
  Shared& shared = *reinterpret_cast<Shared*>(shared_memory());
  const int sizes[] = {op.channels, op.hidden_channels};
  Fetched x, hidden, upstream;
  const auto fetch = [&](std::int64_t first) {
    upstream.read(op.upstream, first, op.rows, op.channels);
    hidden.read(op.hidden, first, op.rows, op.hidden_channels);
    x.read(op.x, first, op.rows, op.channels);
  };
  fetch(blockIdx.x * tile_rows);
  {
    constexpr int each = width / tile_rows;
    Fetched parts[2 * each];
#pragma unroll
    for (int i = 0; i < 2 * each; ++i)
      parts[i].read(op.weights[i / each], i % each * tile_rows, sizes[i / each],
                    sizes[1 - i / each]);
#pragma unroll
    for (int i = 0; i < 2 * each; ++i)
      parts[i].write(shared.weights[i / each] + i % each * tile_rows * stride);
  }
  const auto back_through = [&](int layer, const Tile& gradient) {
    const std::uint32_t* own = shared.weights[layer] + 16 * warp_index() * stride;
    return Products(gradient, [&](int run, int step) {
      return right_along<stride>(own + 8 * run * stride + 8 * step);
    });
  };
  const float scale = op.mask.scale;
  LayerGradients inner, outer;
  for (std::int64_t first = blockIdx.x * tile_rows; first < op.rows;
       first += gridDim.x * tile_rows) {
    upstream.write(shared.upstream);
    hidden.write(shared.hidden);
    x.write(shared.x);
    fetch(first + gridDim.x * tile_rows);
    __syncthreads();
    back_through(1, shared.upstream).each_pair([&](int row, int run, float2 pair) {
      const uint2 kept = pair_at(shared.hidden, row, Products::column(run));
      pair = {unrounded(kept.x) > 0 ? scale * pair.x : 0,
              unrounded(kept.y) > 0 ? scale * pair.y : 0};
      pair_at(shared.d_hidden, row, Products::column(run)) = {rounded(pair.x), rounded(pair.y)};
      inner.add_to_bias(run, pair);
    });
    outer.add_to_weight(shared.hidden, shared.upstream);
    __syncthreads();
    back_through(0, shared.d_hidden).each_pair([&](int row, int run, float2 pair) {
      const uint2 words = pair_at(shared.upstream, row, Products::column(run));
      const float2 own = {unrounded(words.x), unrounded(words.y)};
      put_pair(op.out, op.rows, op.channels, first + row, Products::column(run),
               {pair.x + own.x, pair.y + own.y});
      outer.add_to_bias(run, own);
    });
    inner.add_to_weight(shared.x, shared.d_hidden);
    __syncthreads();
  }
  const int count = sizes[0] * sizes[1];
  float* part = op.out + op.rows * op.channels + blockIdx.x * (2 * count + sizes[0] + sizes[1]);
  inner.write(part, part + 2 * count, sizes[0], sizes[1]);
  outer.write(part + count, part + 2 * count + sizes[1], sizes[1], sizes[0]);
}

Mlp mlp_of(const KernelCall& call, const KernelArray& forward_output) {
  const std::span x = call.inputs[0].as<const float>();
  const auto channels = static_cast<int>(call.inputs[1].shape[0]);
  return {.rows = std::ssize(x) / channels,
          .channels = channels,
          .hidden_channels = static_cast<int>(call.inputs[1].shape[1]),
          .x = x.data(),
          .weights = {call.inputs[1].as<float>().data(), call.inputs[2].as<float>().data()},
          .out = call.output.as<float>().data(),
          .hidden = call.numbers[0] != 0 ? forward_output.as<float>().data() + x.size() : nullptr,
          .mask = DropoutMask(call)};
}

}  // namespace

void launch_mlp(const KernelCall& call) {
  Mlp op = mlp_of(call, call.output);
  op.biases[0] = call.inputs[3].as<float>().data();
  op.biases[1] = call.inputs[4].as<float>().data();
  launch_on(call, mlp_values_kernel, mlp_parts(op.rows), block_threads, 0, op);
}

void launch_mlp_gradient(const KernelCall& call) {
  Mlp op = mlp_of(call, call.inputs[3]);
  op.upstream = call.inputs[4].as<float>().data();
  launch_on(call, mlp_gradient_kernel, mlp_parts(op.rows), block_threads, sizeof(Shared), op);
}

}  // namespace cuda

bool mlp_fits(int gpu, std::int64_t channels, std::int64_t hidden) {
  return channels % 4 == 0 && hidden % 4 == 0 && std::max(channels, hidden) <= cuda::width &&
         cuda::KernelLimits(gpu, false).shared_bytes() >= sizeof(cuda::Shared);
}

}  // namespace halograph::kernels
