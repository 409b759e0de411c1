#pragma once

#include <cstdint>

#include "fused/instructions.cuh"

/// Neighbouring elements in memory, as floats or as the `std::uint16_t` of bfloat16, and in
/// registers.
namespace halograph::kernels::cuda {

template <int Words>
struct alignas(Words < 4 ? 4 * Words : 16) Packed {
  std::uint32_t word[Words];
};

/// `Count` neighbouring elements as they lie in memory.
template <class Stored, int Count>
struct Run : Packed<Count * sizeof(Stored) / 4> {
  static_assert(Count * sizeof(Stored) >= 4);

  __device__ float operator[](int i) const {
    if constexpr (sizeof(Stored) == 4) {
      return __uint_as_float(this->word[i]);
    } else {
      return __uint_as_float(i % 2 == 0 ? this->word[i / 2] << 16U
                                        : this->word[i / 2] & 0xffff0000U);
    }
  }
  __device__ static Run of(const float* values) {
    Run run;
#pragma unroll
    for (int i = 0; i < Count * sizeof(Stored) / 4; ++i) {
      run.word[i] = sizeof(Stored) == 4 ? __float_as_uint(values[i])
                                        : round_to_bf16(values[2 * i], values[2 * i + 1]);
    }
    return run;
  }
};

/// A thread's channels of one row, with elementwise arithmetic.
template <int Count>
struct Channels {
  float at[Count];

  Channels() = default;
  __device__ explicit Channels(float value) {
#pragma unroll
    for (float& element : at) element = value;
  }
  template <class Function>
  __device__ Channels map(const Channels& other, const Function& function) const {
    Channels result;
#pragma unroll
    for (int i = 0; i < Count; ++i) result.at[i] = function(at[i], other.at[i]);
    return result;
  }
  __device__ Channels operator+(const Channels& b) const {
    return map(b, [](float x, float y) { return x + y; });
  }
  __device__ Channels operator-(const Channels& b) const {
    return map(b, [](float x, float y) { return x - y; });
  }
  __device__ Channels operator*(const Channels& b) const {
    return map(b, [](float x, float y) { return x * y; });
  }
};

template <int Count>
__device__ Channels<Count> logistic_of(const Channels<Count>& x) {
  return x.map(x, [](float value, float) { return fast_logistic(value); });
}

template <int Count, class Stored>
__device__ Channels<Count> load_run(const Stored* first) {
  const Run<Stored, Count> run = *reinterpret_cast<const Run<Stored, Count>*>(first);
  Channels<Count> values;
#pragma unroll
  for (int i = 0; i < Count; ++i) values.at[i] = run[i];
  return values;
}

template <int Count, class Stored>
__device__ void store_run(Stored* first, const float* values) {
  *reinterpret_cast<Run<Stored, Count>*>(first) = Run<Stored, Count>::of(values);
}

}  // namespace halograph::kernels::cuda
