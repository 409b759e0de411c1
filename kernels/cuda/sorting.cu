#include <thrust/binary_search.h>
#include <thrust/execution_policy.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/zip_iterator.h>
#include <thrust/sort.h>

#include <cub/device/device_radix_sort.cuh>

#include "cuda/launchers.hpp"

namespace halograph::kernels::cuda {

/// Unlike Thrust's sorts this allocates nothing and does not wait, so it can be captured.
void launch(const SortKeys& op, Queue queue) {
  if (op.count == 0) return;
  std::size_t bytes = 0;
  const auto sort = [&](void* room) {
    check(cub::DeviceRadixSort::SortKeys(room, bytes, op.in, op.out, op.count, 0, 64, queue.stream),
          "sorting");
  };
  sort(nullptr);
  sort(queue.scratch.at_least(bytes));
}

void launch(const BuildCsr& op, Queue queue) try {
  const auto policy = thrust::cuda::par.on(queue.stream);
  std::int32_t* const end = op.row_of + op.entries;
  auto* weights = reinterpret_cast<float*>(op.weights);
  thrust::stable_sort_by_key(policy, op.row_of, end,
                             thrust::make_zip_iterator(op.columns, weights));
  const thrust::counting_iterator<std::int32_t> rows(0);
  thrust::lower_bound(policy, op.row_of, end, rows, rows + op.rows + 1, op.offsets);
} catch (const std::bad_alloc&) {
  cudaGetLastError();
  check(cudaErrorMemoryAllocation, "sorting a graph's edges");
} catch (const std::exception& failure) {
  throw Error(std::string("CUDA failed while sorting a graph's edges: ") + failure.what());
}

}  // namespace halograph::kernels::cuda
