#include <cstring>
#include <new>

#include "backends.hpp"
#include "cpu/arithmetic.hpp"
#include "elements.hpp"
#include "fused/cpu_tiles.hpp"

namespace halograph::kernels {
namespace {

constexpr std::align_val_t cache_line{64};

class FinishedEvent final : public Event {
 public:
  void record(Stream) override {}
};

/// Does each op at once, so its streams are always idle.
template <class T>
class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(const BackendOptions& options)
      : fuses_(options.kernels == Kernels::fused && std::is_same_v<T, float>),
        arithmetic_{options.cpu_threads},
        bf16_(fuses_ && options.precision == Precision::bf16) {}

  Device device() const override { return {}; }
  Precision precision() const override {
    if (bf16_) return Precision::bf16;
    return std::is_same_v<T, double> ? Precision::fp64 : Precision::fp32;
  }

  bool uses_tiles() const override { return fuses_; }
  int fused_parts(const GateShape& shape) const override {
    return fuses_ && shape.is_narrow() ? 1 : 0;
  }
  int resident_nodes() const override { return 0; }
  int threads() const override { return arithmetic_.threads; }

  std::byte* allocate(std::size_t bytes) override {
    return static_cast<std::byte*>(::operator new(bytes, cache_line, std::nothrow));
  }
  void release(std::byte* data) noexcept override { ::operator delete(data, cache_line); }
  std::size_t workspace_bytes() const override { return 0; }

  void copy(std::byte* to, const std::byte* from, std::size_t bytes, Stream) override {
    if (bytes > 0) std::memcpy(to, from, bytes);
  }
  bool try_upload(std::byte* to, std::span<const std::byte> from) override {
    copy(to, from.data(), from.size(), Stream::compute);
    return true;
  }
  void run(const Op& op) override {
    reporting_lack_of_memory(
        [&] { std::visit([this](const auto& chosen) { this->compute(chosen); }, op); });
  }

  void copy_rows(std::span<const RowCopy> copies, Stream) override {
    for (const RowCopy& each : copies) {
      const auto bytes = static_cast<std::int64_t>(each.bytes);
      const std::int64_t run = each.nodes == nullptr ? bytes : each.row_bytes;
      if (bytes == 0) continue;
      cpu::in_parallel(arithmetic_.threads, bytes / run, cpu::grain_for(run / sizeof(T)),
                       [&](std::int64_t first, std::int64_t last) {
                         for (std::int64_t i = first; i < last; ++i)
                           std::memcpy(each.to + i * run, each.source_of(i * run), run);
                       });
    }
  }
  void sum_in_place(std::span<std::byte* const> operands, std::int64_t count) override {
    cpu::in_parallel(arithmetic_.threads, count, cpu::grain_for(std::ssize(operands)),
                     [&](std::int64_t first, std::int64_t last) {
                       for (std::int64_t i = first; i < last; ++i) {
                         T sum = 0;
                         for (std::byte* each : operands) sum += reinterpret_cast<T*>(each)[i];
                         for (std::byte* each : operands) reinterpret_cast<T*>(each)[i] = sum;
                       }
                     });
  }

  std::unique_ptr<Event> make_event() override { return std::make_unique<FinishedEvent>(); }
  void wait(Stream, const Event&) override {}
  bool idle() override { return true; }
  void synchronize() override {}
  void* native(Stream) override { return nullptr; }
  std::function<void()> capture(std::function<void()> queue_work) override { return queue_work; }

 private:
  template <class Chosen>
  void compute(const Chosen& op) const {
    if constexpr (PerElement<Chosen> && !std::is_invocable_v<cpu::Arithmetic<T>, Chosen>) {
      cpu::in_parallel(arithmetic_.threads, element_count(op), cpu::grain_for(1),
                       [&](std::int64_t first, std::int64_t last) {
                         for (std::int64_t i = first; i < last; ++i) compute_element<T>(op, i);
                       });
    } else if constexpr (std::is_same_v<Chosen, ResidentProduct> ||
                         std::is_same_v<Chosen, SumPieces>) {
      throw Error(std::string(op.name) + " runs on GPUs alone");
    } else if constexpr (std::is_invocable_v<cpu::Tiles, Chosen>) {
      cpu::Tiles()(op);
    } else {
      arithmetic_(op);
    }
  }

  bool fuses_;
  cpu::Arithmetic<T> arithmetic_;
  bool bf16_;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(const BackendOptions& options) {
  if (options.precision == Precision::fp64) {
    return std::make_unique<CpuBackend<double>>(options);
  }
  return std::make_unique<CpuBackend<float>>(options);
}

}  // namespace halograph::kernels
