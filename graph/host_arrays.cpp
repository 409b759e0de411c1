#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <new>

#include <halograph/graph/host_arrays.hpp>

namespace halograph {
namespace {

constexpr std::size_t huge_page = std::size_t{2} << 20U;
constexpr std::size_t largest_spare = 4 * huge_page;
constexpr std::size_t largest_arena_block = 16 * huge_page;

std::size_t round_up(std::size_t bytes, std::size_t unit) {
  return (bytes + unit - 1) / unit * unit;
}

std::byte* checked(void* data) {
  if (data == nullptr) throw std::bad_alloc();
  return static_cast<std::byte*>(data);
}

/// Huge pages take fewer faults to fill, and are faster to read at random places.
std::byte* in_huge_pages(std::size_t bytes) {
  std::byte* data = checked(std::aligned_alloc(huge_page, round_up(bytes, huge_page)));
  madvise(data, bytes, MADV_HUGEPAGE);
  return data;
}

std::byte* allocate(std::size_t bytes) {
  return bytes <= largest_spare ? checked(std::malloc(bytes)) : in_huge_pages(bytes);
}

std::shared_ptr<std::byte> shared(std::byte* data) {
  return {data, [](std::byte* memory) { std::free(memory); }};
}

}  // namespace

void map_pages(void* start, std::size_t bytes) {
  constexpr std::size_t page = 4096;
  if (std::align(page, 16 * page, start, bytes) != nullptr)
    madvise(start, bytes / page * page, MADV_POPULATE_WRITE);
}

std::span<HostBlock::Memory> HostBlock::spares() {
  thread_local std::array<Memory, 8> blocks{};
  return blocks;
}

HostBlock::HostBlock(std::size_t bytes) {
  if (bytes == 0) return;
  Memory* best = nullptr;
  for (Memory& spare : spares()) {
    if (spare.bytes >= bytes && (best == nullptr || spare.bytes < best->bytes)) best = &spare;
  }
  if (best != nullptr) {
    std::swap(memory_, *best);
    return;
  }
  memory_.bytes = bytes <= largest_spare ? std::bit_ceil(bytes) : bytes;
  memory_.data.reset(allocate(memory_.bytes));
}

HostBlock::~HostBlock() {
  if (!memory_.data || memory_.bytes > largest_spare) return;
  Memory& smallest = *std::ranges::min_element(spares(), {}, &Memory::bytes);
  if (smallest.bytes < memory_.bytes) std::swap(smallest, memory_);
}

std::shared_ptr<std::byte> HostArena::take(std::size_t bytes) {
  bytes = round_up(bytes, sizeof(double));
  std::unique_lock lock(mutex_);
  auto& [block, size, used] = cursors_[std::this_thread::get_id()];
  lock.unlock();
  if (!block || used + bytes > size) {
    const std::size_t wanted =
        std::max(bytes, std::clamp<std::size_t>(8 * size, 1 << 16, largest_arena_block));
    block = shared(wanted < huge_page ? checked(std::malloc(wanted)) : in_huge_pages(wanted));
    size = wanted;
    used = 0;
  }
  used += bytes;
  return {block, block.get() + used - bytes};
}

std::shared_ptr<std::byte> take_bytes(HostArena* arena, std::size_t bytes) {
  if (arena != nullptr) return arena->take(bytes);
  return shared(allocate(std::max<std::size_t>(bytes, 1)));
}

}  // namespace halograph
