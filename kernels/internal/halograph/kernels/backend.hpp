#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>

#include <halograph/kernels/device.hpp>
#include <halograph/kernels/ops.hpp>

namespace halograph::kernels {

class DriverCalls;

/// Ops run on the compute stream. Halo traffic runs beside them on the transfer stream.
enum class Stream { compute, transfer };

/// A point in a stream that any back end of the same kind can wait for.
class Event {
 public:
  virtual ~Event() = default;
  /// Moves the event to the end of the work queued so far on a stream of its own back end.
  virtual void record(Stream stream) = 0;
};

/// Writes `bytes` contiguous bytes. Without `nodes` they are those at `from`. Otherwise they are
/// the rows of the nodes that it lists, each of which has `batch` rows at `from`.
struct RowCopy {
  const std::byte* from = nullptr;
  std::byte* to = nullptr;
  std::size_t bytes = 0;
  const std::int32_t* nodes = nullptr;
  std::int64_t batch = 1;
  std::int64_t row_bytes = 0;
  std::int64_t stride_bytes = 0;

  /// Where the byte for `to + offset` lies.
  [[nodiscard]] constexpr const std::byte* source_of(std::int64_t offset) const {
    if (nodes == nullptr) return from + offset;
    const std::int64_t row = offset / row_bytes;
    return from + (nodes[row / batch] * batch + row % batch) * stride_bytes + offset % row_bytes;
  }
};

/// One rank's device and streams. Calls queue work and may return before it is done.
/// One thread uses it at a time. Making, using and ending it leave that thread's current CUDA
/// device as it is.
class Backend {
 public:
  virtual ~Backend() = default;

  [[nodiscard]] virtual Device device() const = 0;
  [[nodiscard]] virtual Precision precision() const = 0;
  [[nodiscard]] virtual int threads() const { return 1; }

  /// Whether it runs the tile ops.
  [[nodiscard]] virtual bool uses_tiles() const = 0;
  /// The most parts that a GateBackward splits a gradient into, or 0 if it cannot take the shape.
  [[nodiscard]] virtual int fused_parts(const GateShape& shape) const = 0;
  /// The most nodes that a ResidentProduct can take.
  [[nodiscard]] virtual int resident_nodes() const = 0;

  /// Returns null when memory has run out.
  [[nodiscard]] virtual std::byte* allocate(std::size_t bytes) = 0;
  virtual void release(std::byte* data) noexcept = 0;
  /// Device memory that the back end holds for itself.
  [[nodiscard]] virtual std::size_t workspace_bytes() const = 0;

  /// Copies between the host and this device.
  virtual void copy(std::byte* to, const std::byte* from, std::size_t bytes, Stream stream) = 0;
  /// Queues a copy of host memory that may change once this returns. Declines rather than waits.
  [[nodiscard]] virtual bool try_upload(std::byte* to, std::span<const std::byte> from) = 0;
  virtual void run(const Op& op) = 0;

  // These two may write to the memory of any rank of this process that the device can reach.

  virtual void copy_rows(std::span<const RowCopy> copies, Stream stream) = 0;
  /// Replaces the `count` reals of each operand by their sum, which is taken in the order given.
  virtual void sum_in_place(std::span<std::byte* const> operands, std::int64_t count) = 0;

  [[nodiscard]] virtual std::unique_ptr<Event> make_event() = 0;
  virtual void wait(Stream stream, const Event& event) = 0;
  /// Whether the compute stream has drained.
  [[nodiscard]] virtual bool idle() = 0;
  virtual void synchronize() = 0;
  /// The `cudaStream_t`, for libraries that queue work themselves.
  [[nodiscard]] virtual void* native(Stream stream) = 0;

  /// Returns a function that does the work that `queue_work` queues. Nothing runs yet. On a GPU
  /// that takes in the work of other back ends, from when they wait for an event of this one, as
  /// long as this one waits for them in the end.
  [[nodiscard]] virtual std::function<void()> capture(std::function<void()> queue_work) = 0;
};

struct BackendOptions {
  Device device;
  Precision precision = Precision::automatic;
  Kernels kernels = Kernels::automatic;
  int cpu_threads = 1;
  /// Makes the GPU the calling thread's current device for good: for a rank's own thread, on which
  /// NCCL and the user's kernels run.
  bool binds_thread = false;
  /// Other ranks run on this GPU too. Kernels that would fill it then take half, so that two run
  /// side by side. Smaller shares would leave it idle: CUDA does not run all of a graph's branches
  /// at once.
  bool shares_gpu = false;
  /// Where a GPU's back end shows its calls, if another thread is to watch them.
  std::shared_ptr<DriverCalls> calls{};
};

[[nodiscard]] std::unique_ptr<Backend> make_backend(const BackendOptions& options);

}  // namespace halograph::kernels
