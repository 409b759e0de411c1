#include <dlfcn.h>

#include <optional>

#include <halograph/kernels/driver_calls.hpp>

#include "backends.hpp"
#include "cuda/blas.hpp"
#include "cuda/cusparse_product.hpp"
#include "cuda/device_checks.hpp"
#include "cuda/device_scope.hpp"
#include "cuda/host_kernels.hpp"
#include "cuda/launchers.hpp"
#include "cuda/peers.hpp"
#include "cuda/profiler_range.hpp"
#include "cuda/queued_call.hpp"
#include "cuda/staging.hpp"
#include "cuda/strided_copy.hpp"
#include "elements.hpp"
#include "resident/run.hpp"

namespace halograph::kernels::cuda {
namespace {

using OwnedStream = Owned<cudaStream_t, cudaStreamDestroy>;

OwnedStream make_stream(int priority) {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, priority), "making a stream");
  return OwnedStream(stream);
}

/// For profilers.
const char* name_of(const Op& op) {
  if (const auto* own = std::get_if<UserKernel>(&op)) return own->kernel.name;
  static constexpr auto stages =
      std::to_array({"GRU start", "GRU gates", "GRU blend", "LSTM", "GRU candidate backward",
                     "state backward", "filter product"});
  const auto* stage = std::get_if<TileProduct>(&op);
  return stage != nullptr ? stages.at(static_cast<int>(stage->stage))
                          : std::visit([](const auto& chosen) { return chosen.name; }, op);
}

/// Spans a call to CUDA.
struct Call {
  Call(DriverCalls& calls, CUcontext context) : watched(calls), scope(context) {}

  DriverCalls::Call watched;
  DeviceScope scope;
};

class CudaEvent final : public Event {
 public:
  CudaEvent(Backend& backend, DriverCalls& calls, CUcontext context)
      : backend_(backend), calls_(&calls), context_(context) {
    const Call call(*calls_, context_);
    event_ = make_event();
  }
  ~CudaEvent() override {
    const DeviceScope scope(context_, std::nothrow);
    event_.reset();
  }
  void record(Stream stream) override {
    const Call call(*calls_, context_);
    check(cudaEventRecord(get(), static_cast<cudaStream_t>(backend_.native(stream))),
          "recording an event");
  }
  [[nodiscard]] cudaEvent_t get() const { return event_.get(); }
  [[nodiscard]] const Backend& backend() const { return backend_; }

 private:
  Backend& backend_;
  DriverCalls* calls_;
  CUcontext context_;
  OwnedEvent event_;
};

class CudaBackend final : public Backend {
 public:
  /// `context` must be current.
  CudaBackend(const BackendOptions& options, CUcontext context)
      : context_(context),
        calls_(options.calls ? options.calls : std::make_shared<DriverCalls>()),
        gpu_(options.device.gpu),
        precision_(options.precision == Precision::automatic ? Precision::tf32 : options.precision),
        compute_(make_stream(0)),
        // A higher priority lets halo traffic start while a large product fills the device.
        transfer_(make_stream(-1)),
        limits_(gpu_, options.shares_gpu),
        fuses_(precision_ != Precision::fp32 && has_tile_kernels(limits_) &&
               (options.kernels == Kernels::automatic || options.kernels == Kernels::fused)),
        resident_nodes_(
            fuses_ && options.kernels == Kernels::automatic ? most_resident_nodes(limits_) : 0),
        blas_(precision_) {
    scratch_.at_least(Blas::workspace_bytes);
    if (options.kernels == Kernels::cusparse) cusparse_.emplace(compute_.get());
  }
  ~CudaBackend() override {
    while_ending_.emplace(context_, std::nothrow);
    host_kernels_.await(compute_.get());
  }

  Device device() const override { return {gpu_}; }
  Precision precision() const override { return precision_; }

  bool uses_tiles() const override { return fuses_; }
  int fused_parts(const GateShape& shape) const override {
    const bool fits =
        fuses_ && shape.is_narrow() &&
        least_backward_bytes(shape, precision_ == Precision::bf16) <= limits_.shared_bytes();
    return fits ? limits_.multiprocessors() : 0;
  }

  int resident_nodes() const override { return resident_nodes_; }

  std::byte* allocate(std::size_t bytes) override {
    const Call call(*calls_, context_);
    void* data = nullptr;
    const cudaError_t status = cudaMalloc(&data, bytes);
    if (status == cudaErrorMemoryAllocation) {
      cudaGetLastError();
      return nullptr;
    }
    check(status, "allocating memory");
    return static_cast<std::byte*>(data);
  }
  void release(std::byte* data) noexcept override {
    const DriverCalls::Call call(*calls_);
    const DeviceScope scope(context_, std::nothrow);
    // Memory goes only after a wait or at the end, so nothing will read these ops' results.
    held_.clear();
    cudaFree(data);
  }
  std::size_t workspace_bytes() const override {
    return scratch_.total_bytes() + (cusparse_ ? cusparse_->staging_bytes() : 0);
  }

  void copy(std::byte* to, const std::byte* from, std::size_t bytes, Stream stream) override {
    if (bytes == 0) return;
    const Call call(*calls_, context_);
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, get(stream)), "copying");
  }
  bool try_upload(std::byte* to, std::span<const std::byte> from) override {
    const Call call(*calls_, context_);
    return staging_.try_upload(to, from, get(Stream::compute));
  }
  void run(const Op& op) override {
    const Call call(*calls_, context_);
    if (!std::holds_alternative<ResidentProduct>(op)) launch_held();
    if (std::exchange(follows_peer_, false)) end_early_starts();
    if constexpr (checks_devices) require_on_device(gpu_, op, {compute_.get(), transfer_.get()});
    const ProfilerRange range(name_of(op));
    std::visit([this](const auto& chosen) { this->compute(chosen); }, op);
    if (std::holds_alternative<PackGates>(op)) wrote_tables_ = true;
    check(cudaGetLastError(), "launching a kernel");
  }

  void copy_rows(std::span<const RowCopy> copies, Stream stream) override {
    const Call call(*calls_, context_);
    Queue own = queue();
    own.stream = get(stream);
    cuda::copy_rows(copies, own);
    check(cudaGetLastError(), "copying a halo");
  }
  void sum_in_place(std::span<std::byte* const> operands, std::int64_t count) override {
    const Call call(*calls_, context_);
    launch_held();
    cuda::sum_in_place(operands, count, queue());
    check(cudaGetLastError(), "summing over the ranks");
  }

  std::unique_ptr<Event> make_event() override {
    return std::make_unique<CudaEvent>(*this, *calls_, context_);
  }
  void wait(Stream stream, const Event& event) override {
    const Call call(*calls_, context_);
    const auto& own = dynamic_cast<const CudaEvent&>(event);
    check(cudaStreamWaitEvent(get(stream), own.get()), "ordering two streams");
    follows_peer_ = follows_peer_ || (stream == Stream::compute && &own.backend() != this);
  }
  bool idle() override {
    const Call call(*calls_, context_);
    const cudaError_t status = cudaStreamQuery(get(Stream::compute));
    if (status == cudaErrorNotReady) return false;
    check(status, "running queued work");
    host_kernels_.rethrow();
    return true;
  }
  void synchronize() override {
    const Call call(*calls_, context_);
    check(cudaStreamSynchronize(get(Stream::compute)), "running queued work");
    host_kernels_.rethrow();
  }
  void* native(Stream stream) override { return get(stream); }

  std::function<void()> capture(std::function<void()> queue_work) override {
    const Graph recorded = record_graph(queue_work);
    const Call call(*calls_, context_);
    cudaGraphExec_t executable = nullptr;
    // Priorities let halo traffic go first, as the transfer stream does.
    check(cudaGraphInstantiateWithFlags(&executable, recorded.get(),
                                        cudaGraphInstantiateFlagUseNodePriority),
          "capturing a step");
    const auto destroy = [context = context_](cudaGraphExec_t graph) {
      const DeviceScope ending(context, std::nothrow);
      cudaGraphExecDestroy(graph);
    };
    const std::shared_ptr<CUgraphExec_st> owner(executable, destroy);
    return [this, owner] {
      const Call launching(*calls_, context_);
      const ProfilerRange range("replayed step");
      check(cudaGraphLaunch(owner.get(), get(Stream::compute)), "replaying a step");
    };
  }

 private:
  using Graph = Owned<cudaGraph_t, cudaGraphDestroy>;

  Graph record_graph(const std::function<void()>& queue_work) {
    const DeviceScope scope(context_);
    check(cudaStreamBeginCapture(get(Stream::compute), cudaStreamCaptureModeRelaxed),
          "capturing a step");
    std::exception_ptr failure;
    capturing_ = true;
    try {
      queue_work();
      launch_held();
    } catch (...) {
      failure = std::current_exception();
    }
    capturing_ = false;
    held_.clear();
    cudaGraph_t graph = nullptr;
    const cudaError_t status = cudaStreamEndCapture(compute_.get(), &graph);
    Graph owner(graph);
    if (failure) std::rethrow_exception(failure);
    check(status, "capturing a step");
    return owner;
  }

  /// A captured kernel may start early, while those that it depends on are ending. That works only
  /// within one GPU, so an empty node goes between it and another rank's.
  void end_early_starts() {
    const auto checked = [](cudaError_t status) { check(status, "capturing a step"); };
    cudaStream_t stream = compute_.get();
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    cudaGraph_t graph = nullptr;
    const cudaGraphNode_t* before = nullptr;
    std::size_t count = 0;
    cudaGraphNode_t node = nullptr;
#if CUDART_VERSION >= 13000
    checked(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph, &before, nullptr, &count));
#else
    checked(cudaStreamGetCaptureInfo_v2(stream, &status, nullptr, &graph, &before, &count));
#endif
    if (status != cudaStreamCaptureStatusActive) return;
    checked(cudaGraphAddEmptyNode(&node, graph, before, count));
#if CUDART_VERSION >= 13000
    checked(cudaStreamUpdateCaptureDependencies(stream, &node, nullptr, 1,
                                                cudaStreamSetCaptureDependencies));
#else
    checked(
        cudaStreamUpdateCaptureDependencies(stream, &node, 1, cudaStreamSetCaptureDependencies));
#endif
  }

  void launch_held() { held_.launch(queue()); }

  /// Whatever is queued on it follows the ops that were held back.
  [[nodiscard]] cudaStream_t get(Stream stream) {
    launch_held();
    return stream == Stream::compute ? compute_.get() : transfer_.get();
  }
  Queue queue() { return {compute_.get(), scratch_, limits_, wrote_tables_}; }

  template <class Chosen>
  void compute(const Chosen& op) {
    if constexpr (PerElement<Chosen>) {
      launch_elements(op, queue());
    } else {
      launch(op, queue());
    }
  }
  void compute(const SampledProduct& op) {
    cusparse_ ? cusparse_->multiply(op, queue()) : launch(op, queue());
  }
  void compute(const UserKernel& op) {
    if (op.kernel.cuda == nullptr) return host_kernels_.queue(op, compute_.get());
    QueuedCall call{op.call, queue(), blas_};
    call.stream = compute_.get();
    if (call.output.bytes > 0) op.kernel.cuda(call);
    // Each copy of CUDA's runtime keeps its own errors, and the user's program may link a shared
    // one.
    static const auto last_error =
        reinterpret_cast<decltype(&cudaGetLastError)>(dlsym(RTLD_DEFAULT, "cudaGetLastError"));
    if (last_error != nullptr) check(last_error(), "launching a kernel");
  }
  /// It waits for others to share its launch, until anything else uses the streams. Outside a
  /// capture the device may be idle meanwhile, so it waits for fewer.
  void compute(const ResidentProduct& op) {
    constexpr std::size_t most_while_idle = 8;
    held_.add(op, queue());
    if (!capturing_ && held_.size() == most_while_idle) launch_held();
  }
  void compute(const Reduce& op) { launch(op, queue()); }
  void compute(const StridedCopy& op) { launch(op, queue()); }
  void compute(const Gemm& op) { blas_.multiply({op, 1}, queue()); }
  void compute(const ManyGemms& op) { blas_.multiply(op, queue()); }
  void compute(const GemmList& op) { blas_.multiply(op, queue()); }
  void compute(const SparseProduct& op) {
    cusparse_ ? cusparse_->multiply(op, queue()) : launch(op, queue());
  }

  /// The first member ends last, so the others end inside this scope.
  std::optional<DeviceScope> while_ending_;
  CUcontext context_;
  std::shared_ptr<DriverCalls> calls_;
  int gpu_;
  Precision precision_;
  OwnedStream compute_;
  OwnedStream transfer_;
  KernelLimits limits_;
  bool fuses_;
  int resident_nodes_;
  bool capturing_ = false;
  ResidentRun held_;
  bool wrote_tables_ = false;
  bool follows_peer_ =
      false;  ///< The compute stream has waited for another rank since its last op.
  Scratch scratch_;
  Staging staging_;
  Blas blas_;
  HostKernels host_kernels_;
  std::optional<CusparseProduct> cusparse_;
};

}  // namespace
}  // namespace halograph::kernels::cuda

namespace halograph {

std::unique_ptr<kernels::Backend> kernels::make_cuda_backend(const BackendOptions& options) {
  if (options.precision == Precision::fp64) {
    throw Error("fp64 runs on the CPU only: use fp32 or tf32 on " + options.device.name());
  }
  if (options.binds_thread) cuda::check(cudaSetDevice(options.device.gpu), "selecting a device");
  CUcontext context = cuda::primary_context(options.device.gpu);
  const cuda::DeviceScope scope(context);
  return std::make_unique<cuda::CudaBackend>(options, context);
}

}  // namespace halograph
