#pragma once

#include <cstdint>
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <halograph/core/grid.hpp>
#include <halograph/core/memory.hpp>
#include <halograph/kernels/device.hpp>
#include <halograph/kernels/precision.hpp>

namespace HALOGRAPH_PUBLIC halograph {

using Bytes = std::vector<std::byte>;

/// Whether GRUs and LSTMs on graph filters find their gates again in the backward pass,
/// instead of keeping them. That takes about a third longer and far less memory, and gives the same
/// bits.
enum class Recompute { if_needed, never, always };

struct StepCounts {
  std::int64_t eager = 0;
  std::int64_t replayed = 0;
  std::int64_t captured = 0;  ///< How many of the replayed ones had to be captured first.
};

/// One rank: its device, memory, tape and link to the others. `launch` makes one for each rank,
/// and only that rank's thread may use it.
class Context {
 public:
  struct Settings {
    int rank = 0;
    Grid grid;
    std::uint64_t seed = 0;
    bool capture = true;
    std::size_t memory_limit = 0;
    Recompute recompute = Recompute::never;
    std::size_t memory_budget = 0;  ///< What `if_needed` goes by. The same on every rank.
    /// Its back end only counts memory and computes nothing, so initial values need not be made.
    bool sizes_only = false;
  };

  Context(std::shared_ptr<kernels::Backend> backend, std::unique_ptr<Communicator> communicator,
          const Settings& settings);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  [[nodiscard]] int rank() const { return settings_.rank; }
  [[nodiscard]] Grid grid() const { return settings_.grid; }
  [[nodiscard]] int shard() const { return rank() % grid().shards; }
  [[nodiscard]] int replica() const { return rank() / grid().shards; }
  /// True on the one rank that should print and write files.
  [[nodiscard]] bool is_main() const { return rank() == 0; }
  [[nodiscard]] Device device() const;
  [[nodiscard]] Precision precision() const;
  /// Host threads that its arithmetic uses.
  [[nodiscard]] int threads() const;
  [[nodiscard]] std::int64_t element_bytes() const { return element_bytes_; }
  [[nodiscard]] std::uint64_t seed() const { return settings_.seed; }
  /// Such as "rank 1 (cuda:1)".
  [[nodiscard]] std::string name() const;
  [[nodiscard]] MemoryUse memory() const;

  /// Runs `body` as one step. Collective. `body` itself runs at every call; when it queues exactly
  /// the work of an earlier step, that work is replayed as one CUDA graph. Reading a tensor inside
  /// a step throws. Copying host data inside it is allowed, but such a step is not replayed.
  void step(const std::function<void()>& body);
  [[nodiscard]] StepCounts step_counts() const;

  /// Waits for all queued work.
  void synchronize();

  /// Every rank's values, in rank order. Collective.
  template <class T>
  [[nodiscard]] std::vector<std::vector<T>> all_gather(const std::vector<T>& mine) {
    static_assert(std::is_trivially_copyable_v<T>);
    std::vector<std::vector<T>> all;
    for (const Bytes& bytes : all_gather_bytes(std::as_bytes(std::span(mine)))) {
      std::vector<T>& values = all.emplace_back(bytes.size() / sizeof(T));
      if (!bytes.empty()) std::memcpy(values.data(), bytes.data(), bytes.size());
    }
    return all;
  }

  // The rest is for the library's own ops.

  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] bool uses_tiles() const;
  [[nodiscard]] int fused_parts(const kernels::GateShape& shape) const;
  [[nodiscard]] int resident_nodes() const;

  /// Makes the next step throw unless every rank has given this value. Ranks that replay steps
  /// compare it in the meeting that they hold anyway. `name` is a literal. Collective.
  void require_same_at_next_step(const char* name, double value);

  void run(Command command);
  void upload(std::byte* to, std::span<const std::byte> from);
  void download(std::span<std::byte> to, const std::byte* from);
  template <class T>
  [[nodiscard]] Buffer upload(const std::vector<T>& values) {
    Buffer buffer(*this, values.size() * sizeof(T));
    upload(buffer.data(), std::as_bytes(std::span(values)));
    return buffer;
  }

  [[nodiscard]] Tape& tape() { return *tape_; }
  /// `stem`, then `stem_2` and so on: the same on every rank.
  [[nodiscard]] std::string unique_name(const std::string& stem);

 private:
  friend class Buffer;
  friend class MemoryPool;

  /// Waits for all queued work, also inside a step.
  void drain();
  std::vector<Bytes> all_gather_bytes(std::span<const std::byte> mine);

  Settings settings_;
  std::shared_ptr<kernels::Backend> backend_;
  std::int64_t element_bytes_;
  std::shared_ptr<MemoryPool> pool_;
  std::unique_ptr<Tape> tape_;
  // Members end in reverse: captured steps before the communicator, and that before the memory.
  std::unique_ptr<Communicator> communicator_;
  std::unique_ptr<StepRecorder> recorder_;
  std::map<std::string, int> names_;
};

}  // namespace halograph
