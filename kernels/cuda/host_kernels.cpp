#include "cuda/host_kernels.hpp"

#include <utility>

namespace halograph::kernels::cuda {

std::byte* HostKernels::pinned(std::size_t bytes) {
  if (blocks_.empty() || bytes > capacity_) {
    const std::size_t size = std::max({bytes, 2 * capacity_, std::size_t{256}});
    void* block = nullptr;
    check(cudaMallocHost(&block, size), "allocating host memory for a kernel");
    blocks_.emplace_back(block);
    capacity_ = size;
  }
  return static_cast<std::byte*>(blocks_.back().get());
}

void HostKernels::queue(const UserKernel& op, cudaStream_t stream) {
  const auto padded = [](const KernelArray& array) { return (array.bytes + 63) / 64 * 64; };
  const auto copy = [stream](const KernelArray& from, const KernelArray& to) {
    if (from.bytes > 0)
      check(cudaMemcpyAsync(to.data, from.data, from.bytes, cudaMemcpyDefault, stream), "copying");
  };
  std::size_t bytes = padded(op.call.output);
  for (const KernelArray& input : op.call.inputs) bytes += padded(input);
  UserKernel on_host = op;
  std::byte* next = on_host.call.output.data = pinned(bytes);
  next += padded(op.call.output);
  for (std::size_t i = 0; i < op.call.inputs.size(); ++i) {
    on_host.call.inputs[i].data = std::exchange(next, next + padded(op.call.inputs[i]));
    copy(op.call.inputs[i], on_host.call.inputs[i]);
  }

  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  check(cudaStreamIsCapturing(stream, &status), "looking up a stream");
  Job* job = nullptr;
  {
    const std::lock_guard lock(mutex_);
    job = &jobs_.emplace_back(Job{this, on_host, status != cudaStreamCaptureStatusNone});
  }
  check(cudaLaunchHostFunc(stream, run, job), "queueing a kernel on the host");
  copy(on_host.call.output, op.call.output);
}

void HostKernels::run(void* job) {
  const Job& own = *static_cast<Job*>(job);
  HostKernels& owner = *own.owner;
  const std::lock_guard lock(owner.mutex_);
  try {
    own.on_host.kernel.cpu(own.on_host.call);
  } catch (...) {
    if (!owner.failure_) owner.failure_ = std::current_exception();
  }
  if (!own.captured) owner.jobs_.remove_if([job](const Job& other) { return &other == job; });
}

void HostKernels::rethrow() {
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

}  // namespace halograph::kernels::cuda
