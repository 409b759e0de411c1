#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include <halograph/core/internals.hpp>
#include <halograph/kernels/public.hpp>

namespace HALOGRAPH_PUBLIC halograph {

class Context;

struct MemoryUse {
  std::size_t live = 0;       ///< In buffers and workspaces now.
  std::size_t peak = 0;       ///< The most that `live` has been.
  std::size_t reserved = 0;   ///< Taken from the device, idle blocks included.
  std::int64_t requests = 0;  ///< How often the device was asked for more.
};

/// Such as "1.5 GiB".
[[nodiscard]] std::string format_bytes(std::size_t bytes);

/// A shared block of one rank's device memory. The last copy hands it back to the pool, which may
/// reuse it at once for work that is queued later on the compute stream.
class Buffer {
 public:
  Buffer() = default;
  Buffer(Context& ctx, std::size_t bytes);
  /// Memory that is someone else's. `loan` is kept until no queued work can use that any more.
  Buffer(Context& ctx, std::byte* data, std::shared_ptr<void> loan);

  [[nodiscard]] bool defined() const { return block_ != nullptr; }
  /// Null if the buffer is undefined or has no bytes.
  [[nodiscard]] std::byte* data() const { return block_ ? block_->data : nullptr; }
  template <class T>
  [[nodiscard]] T* as() const {
    return reinterpret_cast<T*>(data());
  }
  /// Throws if the launch that made the buffer has ended.
  [[nodiscard]] Context& context() const;

 private:
  struct Block {
    Block(std::shared_ptr<MemoryPool> owner, std::size_t wanted);
    Block(const Block&) = delete;
    Block& operator=(const Block&) = delete;
    ~Block();

    std::shared_ptr<MemoryPool> pool;
    std::byte* data = nullptr;
    std::size_t bytes = 0;
    std::shared_ptr<void> loan;
  };

  std::shared_ptr<const Block> block_;
};

}  // namespace halograph
