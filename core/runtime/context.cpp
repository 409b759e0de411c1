#include <fmt/format.h>

#include <halograph/core/context.hpp>
#include <halograph/core/op.hpp>

#include "runtime/memory_pool.hpp"
#include "runtime/step_recorder.hpp"

namespace halograph {

Context::Context(std::shared_ptr<kernels::Backend> backend,
                 std::unique_ptr<Communicator> communicator, const Settings& settings)
    : settings_(settings),
      backend_(std::move(backend)),
      element_bytes_(backend_->precision() == Precision::fp64 ? sizeof(double) : sizeof(float)),
      pool_(std::make_shared<MemoryPool>(*this, backend_, settings.memory_limit)),
      tape_(std::make_unique<Tape>()),
      communicator_(std::move(communicator)),
      recorder_(std::make_unique<StepRecorder>(*communicator_, settings)) {
  tape_->passes_done = upload(std::vector<std::int64_t>{0});
}

Context::~Context() { pool_->disown(); }

std::string Context::name() const { return fmt::format("rank {} ({})", rank(), device().name()); }

Device Context::device() const { return backend_->device(); }
Precision Context::precision() const { return backend_->precision(); }
int Context::threads() const { return backend_->threads(); }
bool Context::uses_tiles() const { return backend_->uses_tiles(); }
int Context::fused_parts(const kernels::GateShape& shape) const {
  return backend_->fused_parts(shape);
}
int Context::resident_nodes() const { return backend_->resident_nodes(); }
MemoryUse Context::memory() const { return pool_->use(); }

void Context::step(const std::function<void()>& body) { recorder_->step(body); }

StepCounts Context::step_counts() const { return recorder_->counts(); }

void Context::require_same_at_next_step(const char* name, double value) {
  recorder_->require_same(name, value);
}

void Context::run(Command command) { recorder_->submit(std::move(command)); }

void Context::drain() {
  recorder_->interrupt();
  const auto returned_after_waiting = pool_->take_ended_loans();
  communicator_->synchronize();
}

void Context::synchronize() {
  if (recorder_->forbids_reads()) {
    throw Error(
        "a tensor was read inside a step, where its work has not run yet: keep the tensor and "
        "read it after the step, or launch with capture = false to debug");
  }
  drain();
}

void Context::upload(std::byte* to, std::span<const std::byte> from) {
  if (from.empty()) return;
  recorder_->interrupt();
  if (backend_->try_upload(to, from)) return;
  communicator_->synchronize();
  backend_->copy(to, from.data(), from.size(), kernels::Stream::compute);
  backend_->synchronize();
}

void Context::download(std::span<std::byte> to, const std::byte* from) {
  synchronize();
  backend_->copy(to.data(), from, to.size(), kernels::Stream::compute);
  backend_->synchronize();
}

std::vector<Bytes> Context::all_gather_bytes(std::span<const std::byte> mine) {
  recorder_->interrupt();
  return communicator_->all_gather(mine);
}

std::string Context::unique_name(const std::string& stem) {
  const int count = ++names_[stem];
  return count == 1 ? stem : fmt::format("{}_{}", stem, count);
}

}  // namespace halograph
