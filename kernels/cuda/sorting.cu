#include <thrust/execution_policy.h>
#include <thrust/sort.h>

#include "cuda/launchers.hpp"

namespace halograph::kernels::cuda {
namespace {

/// Gives a sort its one block of working memory.
struct FromScratch {
  using value_type = char;
  Scratch& scratch;

  char* allocate(std::size_t bytes) { return reinterpret_cast<char*>(scratch.at_least(bytes)); }
  static void deallocate(char* /*data*/, std::size_t /*bytes*/) {}
};

}  // namespace

/// It allocates nothing and does not wait, so it can be captured.
void launch(const SortKeys& op, Queue queue) try {
  FromScratch room{queue.scratch};
  thrust::sort(thrust::cuda::par_nosync(room).on(queue.stream), op.keys, op.keys + op.count);
} catch (const thrust::system_error& failure) {
  throw Error(std::string("CUDA failed while sorting: ") + failure.what());
}

}  // namespace halograph::kernels::cuda
