#pragma once

#include <functional>
#include <optional>
#include <span>

#include <halograph/core/tensor.hpp>
#include <halograph/graph/host_arrays.hpp>
#include <halograph/graph/snapshot.hpp>

/// How the many small arrays of irregular batches reach the device, and which of them stay there.
namespace halograph {

/// Device memory for what a loader keeps from pass to pass. It comes in a few large blocks, and
/// lasts as long as the store. When it is full, the rest is built again for each batch: a pass goes
/// through everything once, so replacing what is kept would gain nothing.
class DeviceStore {
 public:
  explicit DeviceStore(Context& ctx);

  /// Whether one more graph may be kept. If so, it counts as kept.
  [[nodiscard]] bool admit(const Snapshot& snapshot);
  /// A loader's only graph is in every batch, so keeping it takes nothing more.
  [[nodiscard]] bool has_one_graph() const { return graphs_ == 1; }

  struct Room {
    Buffer block;
    std::byte* data = nullptr;
  };
  /// None if it is full.
  [[nodiscard]] std::optional<Room> take(std::size_t bytes);

 private:
  [[nodiscard]] bool has_room(std::size_t bytes) const;

  Context& ctx_;
  std::size_t capacity_;  ///< Of the device.
  std::vector<Buffer> blocks_;
  std::size_t reserved_ = 0;
  std::byte* next_ = nullptr;
  std::size_t left_ = 0;
  std::int64_t graphs_ = 0;
  std::int64_t tiny_graphs_ = 0;
};

/// Arrays that are written on the host, and then go to the device in one copy.
class Slab {
 public:
  /// It lies in `store` if there is one with room, and otherwise in a buffer of its own.
  Slab(Context& ctx, std::size_t bytes, DeviceStore* store = nullptr);

  [[nodiscard]] bool in_store() const { return in_store_; }
  [[nodiscard]] const Buffer& buffer() const { return room_.block; }
  [[nodiscard]] std::byte* host() const { return host_.data(); }
  /// Where something in `host()` will lie on the device. Null stays null.
  template <class T>
  [[nodiscard]] const T* on_device(const T* on_host) const {
    if (on_host == nullptr) return nullptr;
    return reinterpret_cast<const T*>(room_.data +
                                      (reinterpret_cast<const std::byte*>(on_host) - host()));
  }
  void upload() const;

 private:
  HostArray<std::byte> host_;
  DeviceStore::Room room_;
  bool in_store_ = false;
};

/// One of the arrays that `concat_pieces` joins.
struct Piece {
  std::int64_t size = 0;
  bool missing = false;  ///< It is all NaN.
  /// If it may be kept: where its address in the store is noted, which is null until it is there.
  const float** kept = nullptr;
};

struct Concatenated {
  Tensor values;  ///< Of one axis, with 0 for NaN.
  Tensor mask;    ///< If asked for: 0 for NaN, and otherwise 1.
};

/// The pieces one after another. `write(index, out)` is called, on any thread, for those that are
/// not on the device yet.
[[nodiscard]] Concatenated concat_pieces(Context& ctx, DeviceStore* store,
                                         std::span<const Piece> pieces,
                                         const std::function<void(std::int64_t, float*)>& write,
                                         bool with_mask = false);

}  // namespace halograph
