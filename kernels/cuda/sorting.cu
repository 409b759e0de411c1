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

}  // namespace halograph::kernels::cuda
