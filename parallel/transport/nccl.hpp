#pragma once

#include <memory>
#include <string>

#include "transport/transport.hpp"

namespace halograph {

/// For ranks with a GPU each. Collective. Capture is safe only with one GPU in a process.
std::unique_ptr<Transport> make_nccl_transport(Team& team, kernels::Backend& backend,
                                               std::shared_ptr<kernels::DriverCalls> calls,
                                               bool capturable);

/// Such as "2.28.9", or empty in a build without NCCL. Throws if it cannot be loaded.
std::string nccl_version();

}  // namespace halograph
