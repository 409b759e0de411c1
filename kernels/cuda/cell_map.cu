#include "cell_arithmetic.hpp"
#include "cuda/launchers.hpp"
#include "cuda/runs.cuh"
#include "cuda/threads.cuh"

// A thread takes a few channels of one row. The warps of a block take the same channels of
// `rows_together` rows, so that they can sum over those.
namespace halograph::kernels::cuda {
namespace {

constexpr int together = CellMap::rows_together;

/// The `At` of cell_arithmetic.hpp.
template <class Stored, int Width>
struct Piece {
  using Value = Channels<Width>;
  std::int64_t row;
  int channel;
  int hidden;
  std::int64_t batch;
  bool inside;         ///< Otherwise it stands for the last row, and stores nothing.
  std::int64_t group;  ///< Of rows that are summed together, or -1 past the last.
  std::int64_t first = row * hidden + channel;

  __device__ static Value logistic(const Value& x) { return logistic_of(x); }
  __device__ static Value tanh(const Value& x) {
    return x.map(x, [](float value, float) { return tanhf(value); });
  }
  __device__ bool present(const Real* flags) const {
    return flags == nullptr ||
           reinterpret_cast<const float*>(flags)[split(row, batch).quotient] != 0;
  }
  __device__ Piece in_rows(std::int64_t stride, int column) const {
    Piece other = *this;
    other.first = row * stride + column + channel;
    return other;
  }
  __device__ Piece in_gate(std::int32_t stride) const { return in_rows(stride, 0); }

  __device__ Value load(const Real* array) const {
    return load_run<Width>(reinterpret_cast<const float*>(array) + first);
  }
  __device__ Value load(const std::byte* array) const {
    return load_run<Width>(reinterpret_cast<const Stored*>(array) + first);
  }
  __device__ void store(Real* array, const Value& value) const {
    if (inside) store_run<Width>(reinterpret_cast<float*>(array) + first, value.at);
  }
  __device__ void store(std::byte* array, const Value& value) const {
    if (inside) store_run<Width>(reinterpret_cast<Stored*>(array) + first, value.at);
  }

  /// The whole block calls it. Warp i adds up value i.
  __device__ void add_over_rows(Real* sums, const std::array<Value, 3>& values) const {
    __shared__ Value all[3][together][32];
#pragma unroll
    for (int i = 0; i < 3; ++i) all[i][threadIdx.y][threadIdx.x] = inside ? values[i] : Value(0);
    __syncthreads();
    if (threadIdx.y >= 3 || group < 0) return;
    float* own = reinterpret_cast<float*>(sums) + (group * 3 + threadIdx.y) * hidden + channel;
    Value sum(0);
    for (int i = 0; i < together; ++i) sum = sum + all[threadIdx.y][i][threadIdx.x];
    // This thread alone adds there, and need not wait for the old value.
    for (int i = 0; i < Width; ++i) atomicAdd(own + i, sum.at[i]);
  }
};

template <class Stored, int Width, Stage Kind>
__global__ void cell_map_kernel(const __grid_constant__ CellMap op) {
  const auto [group, piece] = split(std::int64_t{blockIdx.x} * 32 + threadIdx.x, op.hidden / Width);
  const std::int64_t row = group * together + threadIdx.y;
  const bool inside = row < op.rows();
  await_previous_kernel();
  if (!inside && Kind != Stage::lstm_back) return;
  apply_stage<Kind>(op, Piece<Stored, Width>{inside ? row : op.rows() - 1,
                                             static_cast<int>(piece * Width), op.hidden, op.batch,
                                             inside, group * together < op.rows() ? group : -1});
}

bool has_runs_of_four(const CellMap& op) {
  const CellArrays& a = op.arrays;
  const MemoryArrays& m = a.memory;
  // The other arrays have blocks of memory to themselves.
  std::uintptr_t bits = sizeof(float) * (op.hidden | op.products.stride);
  for (const void* array : std::initializer_list<const void*>{
           a.before, a.stored_before, a.d_after, a.d_before, m.before, m.d_after, m.d_before,
           m.peepholes, op.products.data})
    bits |= reinterpret_cast<std::uintptr_t>(array);
  return bits % 16 == 0;
}

template <class Stored, int Width>
void launch_pieces(const CellMap& op, Queue queue) {
  const std::int64_t pieces = (op.rows() + together - 1) / together * (op.hidden / Width);
  select_stage(op.stage, [&](auto kind) {
    launch_early(cell_map_kernel<Stored, Width, decltype(kind)::value>,
                 static_cast<unsigned>((pieces + 31) / 32), dim3(32, together), 0, queue, op);
  });
}

}  // namespace

void launch(const CellMap& op, Queue queue) {
  if (op.rows() == 0) return;
  if (op.bf16) return launch_pieces<std::uint16_t, 8>(op, queue);
  has_runs_of_four(op) ? launch_pieces<float, 4>(op, queue) : launch_pieces<float, 1>(op, queue);
}

}  // namespace halograph::kernels::cuda
