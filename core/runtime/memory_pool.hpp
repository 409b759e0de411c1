#pragma once

#include <memory>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include <halograph/core/memory.hpp>
#include <halograph/core/op.hpp>
#include <halograph/kernels/backend.hpp>

namespace halograph {

/// Keeps freed blocks for reuse. Among idle blocks that fit, it always picks the smallest and then
/// the lowest, so a step that repeats gets the addresses it had before.
class MemoryPool {
 public:
  using Block = std::pair<std::size_t, std::byte*>;

  /// A `limit` of 0 means none.
  MemoryPool(Context& owner, std::shared_ptr<kernels::Backend> backend, std::size_t limit)
      : owner_(&owner), backend_(std::move(backend)), limit_(limit) {}
  MemoryPool(const MemoryPool&) = delete;
  MemoryPool& operator=(const MemoryPool&) = delete;
  ~MemoryPool() { release_idle(); }

  [[nodiscard]] Block take(std::size_t bytes);
  /// Any thread may call this: a tensor can end on another rank's.
  void give_back(Block block);
  [[nodiscard]] MemoryUse use() const;

  /// Keeps borrowed memory that no buffer refers to, since queued work still may.
  void end_loan(std::shared_ptr<void> loan);
  [[nodiscard]] std::vector<std::shared_ptr<void>> take_ended_loans();

  /// Null once the context has ended.
  [[nodiscard]] Context* owner() const { return owner_; }
  void disown() { owner_ = nullptr; }

 private:
  Block take_idle(std::size_t bytes);
  Block take_new(std::size_t bytes);
  void release_idle();

  Context* owner_;
  std::shared_ptr<kernels::Backend> backend_;
  std::size_t limit_;
  mutable std::mutex mutex_;
  std::set<Block> idle_;
  std::vector<std::shared_ptr<void>> ended_loans_;
  MemoryUse use_;
};

}  // namespace halograph
