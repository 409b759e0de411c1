#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

#include <halograph/kernels/error.hpp>
#include <halograph/kernels/ops.hpp>

namespace halograph::kernels::cpu {

/// The ops on elements of type T. Results do not depend on the number of threads.
template <class T>
struct Arithmetic {
  int threads = 1;

  void operator()(const Map& op) const;
  void operator()(const MapGradient& op) const;
  void operator()(const MapProgram& op) const;
  void operator()(const NormaliseRows& op) const;
  void operator()(const NormaliseRowsGradient& op) const;
  void operator()(const Copies& op) const;
  void operator()(const CellMap& op) const;
  void operator()(const Attend& op) const;
  void operator()(const AttendGradient& op) const;
  void operator()(const SortKeys& op) const;
  void operator()(const UserKernel& op) const;
  void operator()(const Gemm& op) const;
  void operator()(const ManyGemms& op) const;
  void operator()(const GemmList& op) const;
  void operator()(const ColumnSum& op) const;
  void operator()(const SampledProduct& op) const;
  void operator()(const SparseProduct& op) const;
  void operator()(const PackHalo& op) const;
  void operator()(const UnpackHalo& op) const;
  void operator()(const Dropout& op) const;
  void operator()(const MaskedLoss& op) const;
  void operator()(const Update& op) const;
};

#define HALOGRAPH_INSTANTIATE(Op)                               \
  template void Arithmetic<float>::operator()(const Op&) const; \
  template void Arithmetic<double>::operator()(const Op&) const

/// Calls `work(first, last)` on consecutive ranges of `grain` items, on at most `asked` threads.
void spread(int asked, std::int64_t count, std::int64_t grain,
            const std::function<void(std::int64_t, std::int64_t)>& work);

/// The same, at no cost for a single range.
template <class Work>
void in_parallel(int threads, std::int64_t count, std::int64_t grain, const Work& work) {
  if (count > grain) return spread(threads, count, grain, std::cref(work));
  if (count > 0) work(std::int64_t{0}, count);
}

/// How many items of this many elements are worth handing to a thread.
inline std::int64_t grain_for(std::int64_t elements) {
  return 1 + 16384 / std::max<std::int64_t>(elements, 1);
}

}  // namespace halograph::kernels::cpu
