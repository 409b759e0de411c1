#pragma once

#include <vector>

#include <halograph/kernels/gpu_kind.hpp>
#include <halograph/parallel/cost.hpp>

/// From what a machine has to the figures that plans go by.
namespace halograph {

/// Those with code for them, ascending.
[[nodiscard]] std::vector<int> usable_gpus(const std::vector<kernels::GpuKind>& visible);
/// The usable ones of the model that is fastest together. A rank on any other would hold them up.
[[nodiscard]] std::vector<int> best_gpus(const std::vector<kernels::GpuKind>& visible);
/// Those with at least half as much free memory as the freest. All ranks go by the one with the
/// least, and would wait for a GPU that has other work.
[[nodiscard]] std::vector<int> least_busy(const std::vector<int>& gpus,
                                          const std::vector<std::size_t>& free_bytes);

/// A cautious figure for such a path. A path between machines counts as one through the host.
[[nodiscard]] Link link_of(kernels::Path path);
/// The same once a copy has been timed. Only a rate far below the figure lowers that, and to that
/// of a slower class, so noise in the timing changes nothing.
[[nodiscard]] Link link_of(kernels::Path path, double measured_bytes_a_second);

/// What a rank leaves of its GPU's `free` bytes to NCCL, which has buffers for each peer.
[[nodiscard]] std::size_t kept_for_nccl(int ranks, std::size_t free);

}  // namespace halograph
