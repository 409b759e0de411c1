#include <halograph/kernels/chain_ops.hpp>

#include "layers/launchers.hpp"

// A build without CUDA has no GPU to call these on.
namespace halograph::kernels {

void cuda::launch_attention(const KernelCall& /*call*/) { throw Error("this build has no CUDA"); }
void cuda::launch_attention_gradient(const KernelCall& call) { launch_attention(call); }
void cuda::launch_calendar(const KernelCall& call) { launch_attention(call); }
void cuda::launch_calendar_gradient(const KernelCall& call) { launch_attention(call); }

void NarrowProduct::launch(const KernelCall& call) { cuda::launch_attention(call); }
void ResidualBlocks::launch(const KernelCall& call) { cuda::launch_attention(call); }
void PackLinks::launch(const KernelCall& call) { cuda::launch_attention(call); }
void DenseHops::launch(const KernelCall& call) { cuda::launch_attention(call); }
void AddAndNorm::launch(const KernelCall& call) { cuda::launch_attention(call); }
void ToHalves::launch(const KernelCall& call) { cuda::launch_attention(call); }
void JoinHalves::launch(const KernelCall& call) { cuda::launch_attention(call); }
void HalfProduct::launch(const KernelCall& call) { cuda::launch_attention(call); }

bool NarrowProduct::fits(int /*gpu*/) const { return false; }
bool DenseHops::fits(int /*gpu*/) const { return false; }
bool runs_chains(int /*gpu*/) { return false; }

}  // namespace halograph::kernels
