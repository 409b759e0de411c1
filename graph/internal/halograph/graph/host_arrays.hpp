#pragma once

#include <cstddef>
#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <thread>
#include <type_traits>
#include <vector>

#include <halograph/graph/host_threads.hpp>

/// Host memory for large amounts of data. The first touch of a fresh page costs more than the
/// arithmetic that fills it, so this memory is reused or comes in bulk.
namespace halograph {

/// Maps fresh pages in one call, since a fault on each costs more than filling it. For memory that
/// is filled once, huge pages cost more in a virtual machine that hands its free memory back.
void map_pages(void* start, std::size_t bytes);

/// Of zeros. All threads map its pages.
template <class T>
[[nodiscard]] std::vector<T> large_vector(std::int64_t count) {
  std::vector<T> values;
  values.reserve(count);
  for_each_range(count, count, [&](std::int64_t first, std::int64_t last) {
    map_pages(values.data() + first, (last - first) * sizeof(T));
  });
  values.resize(count);
  return values;
}

/// Bytes that are not set. A thread keeps the last few small blocks that it frees, for reuse.
class HostBlock {
 public:
  HostBlock() = default;
  explicit HostBlock(std::size_t bytes);
  HostBlock(HostBlock&&) = default;
  HostBlock& operator=(HostBlock&&) = default;
  ~HostBlock();

  [[nodiscard]] std::byte* data() const { return memory_.data.get(); }

 private:
  struct Free {
    void operator()(std::byte* data) const { std::free(data); }
  };
  struct Memory {
    std::unique_ptr<std::byte, Free> data;
    std::size_t bytes;
  };
  static std::span<Memory> spares();

  Memory memory_{};
};

/// A temporary array whose elements are not set.
template <class T>
class HostArray : public std::span<T> {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  HostArray() = default;
  explicit HostArray(std::size_t size) : block_(size * sizeof(T)) {
    std::span<T>::operator=({reinterpret_cast<T*>(block_.data()), size});
  }

 private:
  HostBlock block_;
};

/// Cuts many arrays that end together out of a few large blocks. Any thread may use it.
class HostArena {
 public:
  /// Aligned for doubles, and not set. It keeps its whole block alive.
  [[nodiscard]] std::shared_ptr<std::byte> take(std::size_t bytes);

 private:
  struct Cursor {
    std::shared_ptr<std::byte> block;
    std::size_t size = 0;
    std::size_t used = 0;
  };

  std::mutex mutex_;
  /// Threads that shared a block would all wait for the same fresh page.
  std::map<std::thread::id, Cursor> cursors_;
};

/// From the arena if there is one, and otherwise a block of its own.
[[nodiscard]] std::shared_ptr<std::byte> take_bytes(HostArena* arena, std::size_t bytes);

}  // namespace halograph
