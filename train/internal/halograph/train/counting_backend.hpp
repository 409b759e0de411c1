#pragma once

#include <cstdint>
#include <memory>

#include <halograph/core/op.hpp>
#include <halograph/kernels/backend.hpp>

namespace halograph {

/// Stands in for a back end, to learn what a step would need. It makes the same choices of path,
/// but hands out addresses with no memory behind them, and computes nothing.
class CountingBackend : public kernels::Backend {
 public:
  /// Whatever graph it is given stands for one of that many `nodes`.
  explicit CountingBackend(const kernels::BackendOptions& options, std::int64_t nodes = INT64_MAX)
      : real_(kernels::make_backend(options)), nodes_(nodes) {}

  /// Whether a fused cell has run that is not resident.
  [[nodiscard]] bool fused() const { return fused_; }
  /// Whether a hop has been taken in tiles.
  [[nodiscard]] bool tiled() const { return tiled_; }

  [[nodiscard]] std::int64_t ops() const { return ops_; }

  [[nodiscard]] Device device() const override { return real_->device(); }
  [[nodiscard]] Precision precision() const override { return real_->precision(); }
  [[nodiscard]] bool uses_tiles() const override { return real_->uses_tiles(); }
  [[nodiscard]] int fused_parts(const kernels::GateShape& shape) const override {
    return real_->fused_parts(shape);
  }
  [[nodiscard]] int resident_nodes() const override {
    return nodes_ <= real_->resident_nodes() ? INT32_MAX : 0;
  }
  [[nodiscard]] std::size_t workspace_bytes() const override { return real_->workspace_bytes(); }

  std::byte* allocate(std::size_t bytes) override {
    if (bytes > last_address - next_) return nullptr;
    next_ += bytes;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): nothing reads or writes there.
    return reinterpret_cast<std::byte*>(next_ - bytes);
  }
  void run(const kernels::Op& op) override {
    ++ops_;
    const auto* product = std::get_if<kernels::TileProduct>(&op);
    fused_ = fused_ || (product != nullptr && product->stage != kernels::Stage::plain);
    if (product == nullptr) product = std::get_if<kernels::ResidentProduct>(&op);
    tiled_ = tiled_ || (product != nullptr && product->terms.rows.tiles != nullptr);
  }

  void release(std::byte*) noexcept override {}
  void copy(std::byte*, const std::byte*, std::size_t, kernels::Stream) override {}
  bool try_upload(std::byte*, std::span<const std::byte>) override { return true; }
  void copy_rows(std::span<const kernels::RowCopy>, kernels::Stream) override {}
  void sum_in_place(std::span<std::byte* const>, std::int64_t) override {}
  std::unique_ptr<kernels::Event> make_event() override { return real_->make_event(); }
  void wait(kernels::Stream, const kernels::Event&) override {}
  bool idle() override { return true; }
  void synchronize() override {}
  void* native(kernels::Stream) override { return nullptr; }
  std::function<void()> capture(std::function<void()> queue_work) override { return queue_work; }

 private:
  static constexpr std::uintptr_t last_address = std::uintptr_t{1} << 62U;

  std::unique_ptr<kernels::Backend> real_;
  std::int64_t nodes_;
  std::uintptr_t next_ = 4096;
  std::int64_t ops_ = 0;
  bool fused_ = false;
  bool tiled_ = false;
};

}  // namespace halograph
