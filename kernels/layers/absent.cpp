#include <halograph/kernels/layer_ops.hpp>

#include "layers/launchers.hpp"

// A build without CUDA has no GPU to call these on.
namespace halograph::kernels {

void cuda::launch_attention(const KernelCall& /*call*/) { throw Error("this build has no CUDA"); }
void cuda::launch_attention_gradient(const KernelCall& call) { launch_attention(call); }
void cuda::launch_calendar(const KernelCall& call) { launch_attention(call); }
void cuda::launch_calendar_gradient(const KernelCall& call) { launch_attention(call); }

void NarrowProduct::launch(const KernelCall& call) { cuda::launch_attention(call); }
void ResidualBlock::launch(const KernelCall& call) { cuda::launch_attention(call); }
void AddAndNorm::launch(const KernelCall& call) { cuda::launch_attention(call); }
void ToHalves::launch(const KernelCall& call) { cuda::launch_attention(call); }
void HalfProduct::launch(const KernelCall& call) { cuda::launch_attention(call); }

bool NarrowProduct::fits(int /*gpu*/) const { return false; }
bool ResidualBlock::fits(int /*gpu*/) const { return false; }

}  // namespace halograph::kernels
