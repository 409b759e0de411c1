#pragma once

#include "cuda/launchers.hpp"

namespace halograph::kernels::cuda {

void launch(const StridedCopy& op, Queue queue);

}  // namespace halograph::kernels::cuda
