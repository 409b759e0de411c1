#include "layers/launchers.hpp"

// A build without CUDA has no GPU to call these on.
namespace halograph::kernels {

void cuda::launch_attention(const KernelCall& /*call*/) { throw Error("this build has no CUDA"); }
void cuda::launch_attention_gradient(const KernelCall& call) { launch_attention(call); }
void cuda::launch_calendar(const KernelCall& call) { launch_attention(call); }
void cuda::launch_calendar_gradient(const KernelCall& call) { launch_attention(call); }
void cuda::launch_norm(const KernelCall& call) { launch_attention(call); }
void cuda::launch_mlp(const KernelCall& call) { launch_attention(call); }
void cuda::launch_mlp_gradient(const KernelCall& call) { launch_attention(call); }

bool mlp_fits(int /*gpu*/, std::int64_t /*channels*/, std::int64_t /*hidden*/) { return false; }

}  // namespace halograph::kernels
