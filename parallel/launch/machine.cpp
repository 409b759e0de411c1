#include <algorithm>
#include <array>
#include <map>

#include <halograph/parallel/machine.hpp>

namespace halograph {
namespace {

/// One for each `Path`, and one for a single PCIe lane.
constexpr std::array<Link, 4> classes = {{{}, {25e-6, 12e9}, {50e-6, 3e9}, {100e-6, 0.4e9}}};
/// Sound links are several times as fast as this share of their class's figure.
constexpr double least_share = 1.0 / 8;

}  // namespace

std::vector<int> usable_gpus(const std::vector<kernels::GpuKind>& visible) {
  std::vector<int> gpus;
  for (int gpu = 0; gpu < std::ssize(visible); ++gpu) {
    if (visible[gpu].capability >= kernels::least_capability) gpus.push_back(gpu);
  }
  return gpus;
}

std::vector<int> best_gpus(const std::vector<kernels::GpuKind>& visible) {
  std::vector<int> gpus = usable_gpus(visible);
  if (gpus.empty()) return gpus;
  std::map<std::string, double> together;
  for (const int gpu : gpus) together[visible[gpu].name] += visible[gpu].bytes_a_second;
  const int best = std::ranges::max(gpus, {}, [&](int gpu) { return together[visible[gpu].name]; });
  std::erase_if(gpus, [&](int gpu) { return visible[gpu].name != visible[best].name; });
  return gpus;
}

std::vector<int> least_busy(const std::vector<int>& gpus,
                            const std::vector<std::size_t>& free_bytes) {
  const std::size_t most = std::ranges::max(free_bytes);
  std::vector<int> kept;
  for (std::size_t i = 0; i < gpus.size(); ++i) {
    if (free_bytes.at(i) >= most / 2) kept.push_back(gpus[i]);
  }
  return kept;
}

Link link_of(kernels::Path path) { return classes.at(static_cast<std::size_t>(path)); }

Link link_of(kernels::Path path, double measured_bytes_a_second) {
  auto index = static_cast<std::size_t>(path);
  while (index + 1 < classes.size() &&
         measured_bytes_a_second < least_share * classes.at(index).bytes_a_second)
    ++index;
  return classes.at(index);
}

std::size_t kept_for_nccl(int ranks, std::size_t free) {
  constexpr std::size_t for_sums = std::size_t{768} << 20U;
  constexpr std::size_t for_a_peer = std::size_t{512} << 20U;
  // Peers on other machines share their buffers. Small GPUs have slower links, and so fewer.
  constexpr int most_peers = 7;
  return ranks == 1 ? 0
                    : std::min(for_sums + for_a_peer * std::min(ranks - 1, most_peers), free / 6);
}

}  // namespace halograph
