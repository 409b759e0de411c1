#include "launch/path_checks.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <map>
#include <mutex>

#include <halograph/core/ops.hpp>

namespace halograph {

std::string find_corrupt_path(const std::vector<int>& gpus) {
  static std::mutex mutex;
  static std::map<std::pair<int, int>, bool> intact;
  const std::lock_guard lock(mutex);
  for (const int from : gpus) {
    for (const int to : gpus) {
      if (from == to) continue;
      if (!intact.contains({from, to})) intact[{from, to}] = check_copy(from, to).intact;
      if (!intact[{from, to}]) return fmt::format("from cuda:{} to cuda:{}", from, to);
    }
  }
  return "";
}

void avoid_direct_copies(const std::string& fault) {
  setenv("NCCL_P2P_DISABLE", "1", 1);
  if (fault.empty()) return;
  fmt::print(stderr,
             "A direct copy {} arrived damaged, so the GPUs will talk through host memory. "
             "See halograph doctor.\n",
             fault);
}

void prove_transport(Context& ctx) {
  constexpr std::int64_t size = 1 << 16;
  // Small whole numbers, whose sums are exact in any order.
  const auto value = [](std::int64_t rank, std::int64_t i) {
    return static_cast<float>((i * 31 + rank * 17) % 251);
  };
  std::vector<float> mine(size);
  std::vector<float> expected(size);
  for (std::int64_t i = 0; i < size; ++i) {
    mine[i] = value(ctx.rank(), i);
    for (int rank = 0; rank < ctx.grid().ranks(); ++rank) expected[i] += value(rank, i);
  }
  if (sum_over_ranks(Tensor::from(ctx, {size}, mine)).to_vector() == expected) return;
  throw Error(fmt::format(
      "a test pattern reached {} damaged. Set NCCL_P2P_DISABLE=1, and see halograph doctor",
      ctx.name()));
}

}  // namespace halograph
