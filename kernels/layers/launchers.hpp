#pragma once

#include <halograph/kernels/layer_kernels.hpp>

/// The CUDA functions of layer_kernels.hpp.
namespace halograph::kernels::cuda {

void launch_attention(const KernelCall& call);
void launch_attention_gradient(const KernelCall& call);
void launch_calendar(const KernelCall& call);
void launch_calendar_gradient(const KernelCall& call);

}  // namespace halograph::kernels::cuda
