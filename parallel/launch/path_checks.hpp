#pragma once

#include <string>
#include <vector>

#include <halograph/core/context.hpp>

/// On some boards and virtual machines, direct copies between GPUs succeed and deliver wrong bytes.
namespace halograph {

/// Names the first pair whose copy arrives damaged, or is empty. Each pair is tried once a process.
std::string find_corrupt_path(const std::vector<int>& gpus);

/// Makes NCCL go through host memory, and prints why if `fault` is not empty. The in-process
/// transport never opens direct paths.
void avoid_direct_copies(const std::string& fault);

/// Sends a known pattern through the context's own transport, and throws if it changes. Collective.
void prove_transport(Context& ctx);

}  // namespace halograph
