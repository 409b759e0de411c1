#pragma once

#include <halograph/kernels/ops.hpp>

#include "cuda/runs.cuh"
#include "cuda/threads.cuh"

/// A thread's share of any node in a sparse product: `Count` runs of `Width` elements, a set of
/// lanes apart, within one stretch of the node's row.
namespace halograph::kernels::cuda {

template <int Width, int Count>
struct Runs {
  Floats<Width> run[Count];

  __device__ void add(float factor, const Runs& other) {
#pragma unroll
    for (int i = 0; i < Count; ++i) add_scaled(run[i], factor, other.run[i]);
  }
};

/// Reads one view, with the offsets worked out once.
template <int Width, int Count, class Stored = float>
struct RunReader {
  const Stored* first;
  int offsets[Count];
  unsigned node_bytes;

  __device__ Runs<Width, Count> operator()(unsigned node) const {
    const auto* row = reinterpret_cast<const Stored*>(reinterpret_cast<const char*>(first) +
                                                      std::uint64_t{node} * node_bytes);
    Runs<Width, Count> values;
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      const Channels<Width> run = load_run<Width>(row + (i == 0 ? 0 : offsets[i]));
#pragma unroll
      for (int k = 0; k < Width; ++k) values.run[i].at[k] = run.at[k];
    }
    return values;
  }
};

/// For any strides and any number of lanes.
template <int Width, int Count, class Stored = float>
class Share {
 public:
  using Values = Runs<Width, Count>;
  static constexpr int run_width = Width;
  static constexpr int elements = Width * Count;
  static constexpr unsigned fixed_lanes = 0;

  __device__ Share(const SparseProduct& op, unsigned stretch, unsigned lane, unsigned lanes)
      : first_(Width * (stretch * Count * lanes + lane)),
        step_(Width * lanes),
        batch_(op.batch),
        cols_(op.out.view.cols) {}

  __device__ bool has(int i) const { return first_ + i * step_ < batch_ * cols_; }

  /// A run past the end reads the first one again.
  __device__ RunReader<Width, Count, Stored> reader(const View& view) const {
    RunReader<Width, Count, Stored> read{
        view.row<Stored>(0) + offset(view, 0),
        {},
        static_cast<unsigned>(batch_ * view.stride * sizeof(Stored))};
#pragma unroll
    for (int i = 1; i < Count; ++i)
      read.offsets[i] = has(i) ? offset(view, i) - offset(view, 0) : 0;
    return read;
  }

  __device__ void write(const View& view, std::int64_t node, const Values& values) const {
    Stored* row = view.row<Stored>(node * batch_);
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      if (has(i)) store_run<Width>(row + offset(view, i), values.run[i].at);
    }
  }

 private:
  __device__ int offset(const View& view, int i) const {
    const unsigned element = first_ + i * step_;
    return batch_ == 1 ? element
                       : element + element / cols_ * static_cast<unsigned>(view.stride - cols_);
  }

  unsigned first_;
  unsigned step_;
  unsigned batch_;
  unsigned cols_;
};

/// For a warp on contiguous rows that reach into the last run of a stretch. Offsets are constants,
/// since the last stretch moves back to end with the row, and writes only its own part.
template <int Width, int Count>
class WideShare {
 public:
  using Values = Runs<Width, Count>;
  static constexpr int run_width = Width;
  static constexpr int elements = Width * Count;
  static constexpr unsigned fixed_lanes = 32;
  static constexpr int step = fixed_lanes * Width;

  static bool serves(std::int64_t cols) { return cols > (Count - 1) * step; }

  __device__ WideShare(const SparseProduct& op, unsigned stretch, unsigned lane, unsigned)
      : cols_(op.out.view.cols),
        start_(stretch * Count * step),
        first_(min(start_, max(cols_ - Count * step, 0)) + Width * lane) {}

  __device__ static bool has(int) { return true; }

  __device__ RunReader<Width, Count> reader(const View& view) const {
    RunReader<Width, Count> read{
        view.row<float>(0) + first_, {}, static_cast<unsigned>(cols_ * sizeof(float))};
#pragma unroll
    for (int i = 1; i < Count; ++i)
      read.offsets[i] = i < Count - 1 || first_ + i * step < cols_ ? i * step : 0;
    return read;
  }

  __device__ void write(const View& view, std::int64_t node, const Values& values) const {
    float* row = view.row<float>(0) + node * cols_ + first_;
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      if (first_ + i * step >= start_ && (i < Count - 1 || first_ + i * step < cols_))
        *reinterpret_cast<Floats<Width>*>(row + i * step) = values.run[i];
    }
  }

 private:
  int cols_;
  int start_;
  int first_;
};

}  // namespace halograph::kernels::cuda
