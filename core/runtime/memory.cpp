#include <fmt/format.h>

#include <bit>

#include <halograph/core/context.hpp>

#include "runtime/memory_pool.hpp"

namespace halograph {
namespace {

/// Sixteen sizes an octave: little waste, and batches of irregular size still find blocks.
std::size_t size_class(std::size_t bytes) {
  const std::size_t grain = std::max<std::size_t>(std::bit_floor(bytes) / 16, 256);
  return (bytes + grain - 1) / grain * grain;
}

}  // namespace

std::string format_bytes(std::size_t bytes) {
  auto value = static_cast<double>(bytes);
  for (const char* unit : {"bytes", "KiB", "MiB", "GiB"}) {
    if (value < 999.5) return fmt::format("{:.3g} {}", value, unit);
    value /= 1024;
  }
  return fmt::format("{:.1f} TiB", value);
}

MemoryPool::Block MemoryPool::take(std::size_t bytes) {
  const std::size_t size = size_class(bytes);
  Block block = take_idle(size);
  if (block.second == nullptr) block = take_new(size);
  if (block.second == nullptr) {
    // Queued work may still use the idle blocks.
    owner_->drain();
    release_idle();
    block = take_new(size);
  }
  const std::lock_guard lock(mutex_);
  if (block.second == nullptr) {
    throw Error(
        fmt::format("{} ran out of memory: it holds {} and needs {} more{}. {}", owner_->name(),
                    format_bytes(use_.live + backend_->workspace_bytes()), format_bytes(size),
                    limit_ > 0 ? ", with a limit of " + format_bytes(limit_) : "", ways_to_fit));
  }
  use_.live += block.first;
  use_.peak = std::max(use_.peak, use_.live);
  return block;
}

MemoryPool::Block MemoryPool::take_idle(std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  const auto fit = idle_.lower_bound({bytes, nullptr});
  if (fit == idle_.end() || fit->first > bytes + bytes / 4) return {};
  return idle_.extract(fit).value();
}

MemoryPool::Block MemoryPool::take_new(std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  if (limit_ > 0 && use_.reserved + backend_->workspace_bytes() + bytes > limit_) return {};
  std::byte* data = backend_->allocate(bytes);
  if (data == nullptr) return {};
  use_.reserved += bytes;
  ++use_.requests;
  return {bytes, data};
}

void MemoryPool::give_back(Block block) {
  const std::lock_guard lock(mutex_);
  use_.live -= block.first;
  idle_.insert(block);
}

void MemoryPool::end_loan(std::shared_ptr<void> loan) {
  const std::lock_guard lock(mutex_);
  ended_loans_.push_back(std::move(loan));
}

std::vector<std::shared_ptr<void>> MemoryPool::take_ended_loans() {
  const std::lock_guard lock(mutex_);
  return std::exchange(ended_loans_, {});
}

void MemoryPool::release_idle() {
  const std::lock_guard lock(mutex_);
  for (const auto& [bytes, data] : idle_) {
    backend_->release(data);
    use_.reserved -= bytes;
  }
  idle_.clear();
}

MemoryUse MemoryPool::use() const {
  const std::lock_guard lock(mutex_);
  const std::size_t workspace = backend_->workspace_bytes();
  return {use_.live + workspace, use_.peak + workspace, use_.reserved + workspace, use_.requests};
}

Buffer::Block::Block(std::shared_ptr<MemoryPool> owner, std::size_t wanted)
    : pool(std::move(owner)) {
  if (wanted > 0) std::tie(bytes, data) = pool->take(wanted);
}

Buffer::Block::~Block() {
  if (loan) {
    pool->end_loan(std::move(loan));
  } else if (bytes > 0) {
    pool->give_back({bytes, data});
  }
}

Buffer::Buffer(Context& ctx, std::byte* data, std::shared_ptr<void> loan) {
  const auto block = std::make_shared<Block>(ctx.pool_, 0);
  block->data = data;
  block->loan = std::move(loan);
  block_ = block;
}

Buffer::Buffer(Context& ctx, std::size_t bytes)
    : block_(std::make_shared<Block>(ctx.pool_, bytes)) {}

Context& Buffer::context() const {
  if (!block_) throw Error("an undefined tensor was used");
  if (block_->pool->owner() == nullptr) {
    throw Error("a tensor was used after its launch had ended: copy it out with to_vector() first");
  }
  return *block_->pool->owner();
}

}  // namespace halograph
