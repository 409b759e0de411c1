#include "cuda/staging.hpp"

#include <bit>
#include <cstring>

namespace halograph::kernels::cuda {

bool Staging::try_upload(std::byte* to, std::span<const std::byte> from, cudaStream_t stream) {
  constexpr std::size_t smallest_page = std::size_t{2} << 20U;
  constexpr std::size_t largest_page = std::size_t{16} << 20U;
  if (from.size() > largest_page) return false;

  if (pages_[current_].used + from.size() > pages_[current_].size) {
    const std::size_t next = (current_ + 1) % pages_.size();
    Page& page = pages_[next];
    if (!page.copied) page.copied = make_event();
    const cudaError_t status = cudaEventQuery(page.copied.get());
    if (status == cudaErrorNotReady) return false;
    check(status, "running queued work");
    if (page.size < from.size()) {
      const std::size_t size = std::max(smallest_page, std::bit_ceil(from.size()));
      void* memory = nullptr;
      check(cudaMallocHost(&memory, size), "pinning host memory");
      // Freeing pinned memory waits for the whole device, so an outgrown page stays.
      outgrown_.push_back(std::move(page.memory));
      page.memory.reset(memory);
      page.size = size;
    }
    page.used = 0;
    current_ = next;
  }

  Page& page = pages_[current_];
  std::byte* slot = static_cast<std::byte*>(page.memory.get()) + page.used;
  // One thread copies at a fraction of the speed of the bus.
  constexpr std::size_t run = std::size_t{1} << 16U;
#pragma omp parallel for if (from.size() >= 8 * run)
  for (std::size_t first = 0; first < from.size(); first += run)
    std::memcpy(slot + first, from.data() + first, std::min(run, from.size() - first));
  page.used += (from.size() + 255) / 256 * 256;
  check(cudaMemcpyAsync(to, slot, from.size(), cudaMemcpyHostToDevice, stream), "uploading");
  check(cudaEventRecord(page.copied.get(), stream), "uploading");
  return true;
}

}  // namespace halograph::kernels::cuda
