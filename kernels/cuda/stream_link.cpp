#include <halograph/kernels/stream_link.hpp>

#include "cuda/device_scope.hpp"
#include "cuda/runtime.hpp"

namespace halograph::kernels {
namespace {

using cuda::check;

void order(cudaStream_t first, cudaStream_t then, cudaEvent_t event) {
  check(cudaEventRecord(event, first), "recording an event");
  check(cudaStreamWaitEvent(then, event), "ordering two streams");
}

/// A foreign graph would keep addresses that the pool goes on to give to others.
void require_no_capture(cudaStream_t stream) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  check(cudaStreamIsCapturing(stream, &status), "looking at a stream");
  if (status != cudaStreamCaptureStatusNone)
    throw Error("halograph cannot run while a CUDA graph is being captured: it replays its own");
}

}  // namespace

StreamLink link_streams(Backend& backend) {
  CUcontext context = cuda::primary_context(backend.device().gpu);
  const cuda::DeviceScope making(context);
  const std::shared_ptr<CUevent_st> event(cuda::make_event().release(), [context](cudaEvent_t old) {
    const cuda::DeviceScope ending(context, std::nothrow);
    cudaEventDestroy(old);
  });
  // Asking for the stream also launches the ops that were held back.
  const auto own = [&backend] {
    return static_cast<cudaStream_t>(backend.native(Stream::compute));
  };
  return [context, event, own](void* stream, const std::function<void()>& queue_work) {
    auto* other = static_cast<cudaStream_t>(stream);
    const cuda::DeviceScope scope(context);
    require_no_capture(other);
    order(other, own(), event.get());
    try {
      queue_work();
    } catch (...) {
      order(own(), other, event.get());
      throw;
    }
    order(own(), other, event.get());
  };
}

}  // namespace halograph::kernels
