#include <halograph/kernels/copy_checker.hpp>
#include <halograph/kernels/cublas_version.hpp>
#include <halograph/kernels/error.hpp>
#include <halograph/kernels/gpu_kind.hpp>
#include <halograph/kernels/stream_link.hpp>

#include "backends.hpp"

namespace halograph {

VisibleGpus visible_gpus() { return {0, "this is a CPU-only build, made without a CUDA toolkit"}; }

CudaVersions cuda_versions() { return {}; }

std::string kernels::cublas_version() { return ""; }

GpuFacts inspect_gpu(int) { throw Error(visible_gpus().why_none); }

kernels::GpuKind kernels::kind_of_gpu(int) { throw Error(visible_gpus().why_none); }

kernels::Path kernels::path_between(int, int) { throw Error(visible_gpus().why_none); }

kernels::LinkCheck kernels::CopyChecker::check(int, int) { throw Error(visible_gpus().why_none); }

kernels::StreamLink kernels::link_streams(Backend&) { throw Error(visible_gpus().why_none); }

bool kernels::open_direct_path(int, int) { return false; }

std::unique_ptr<kernels::Backend> kernels::make_cuda_backend(const BackendOptions& options) {
  throw Error("cannot use " + options.device.name() + ": " + visible_gpus().why_none);
}

}  // namespace halograph
