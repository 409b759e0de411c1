#include <fmt/format.h>

#include <algorithm>

#include <halograph/train/job.hpp>
#include <halograph/train/options.hpp>

namespace halograph {
namespace {

/// From the fewest shards to the most.
std::vector<Grid> grids_for(int ranks, int shards, int batch_size) {
  if (shards != 0) return {make_grid(ranks, shards)};
  std::vector<Grid> grids;
  for (int count = 1; count <= ranks; ++count) {
    if (ranks % count == 0 && ranks / count <= batch_size) grids.push_back({count, ranks / count});
  }
  return grids;
}

/// What counts towards `Resources::memory`.
std::size_t need_of(const JobPlan& plan, const Resources& resources) {
  return plan.bytes + (resources.device.is_gpu() ? 0 : plan.host_bytes);
}

[[noreturn]] void refuse(const JobPlan& least, const JobSize& size, const JobOptions& options,
                         const Resources& resources) {
  const bool on_host = need_of(least, resources) <= resources.memory;
  const bool limited = !on_host && options.launch.memory_limit == resources.memory;
  std::string changes = on_host ? "use more machines" : "list more devices";
  if (least.grid.replicas > 1) changes += ", raise `shards`";
  if (least.batch_size > 1 && !on_host) changes += ", lower `batch_size`";
  if (limited) changes += ", raise `memory_limit`";
  throw Error(fmt::format(
      "the job needs about {}{} on each rank, with {} shard(s) and a batch of {}, but {} {}. "
      "To make it fit: {}, or {}",
      format_bytes(on_host ? least.host_bytes : need_of(least, resources)),
      on_host ? " of host memory" : "", least.grid.shards, least.batch_size,
      format_bytes(on_host ? resources.host_memory : resources.memory),
      limited ? "is the limit" : "is free", changes, size.ways_to_shrink));
}

}  // namespace

LaunchOptions JobPlan::applied_to(LaunchOptions launch) const {
  launch.shards = grid.shards;
  launch.recompute = recompute;
  return launch;
}

JobPlan plan_job(const JobSize& size, const JobOptions& options, const Resources& resources) {
  if (options.batch_size < 0) throw OptionError("batch_size", "must be positive");
  const LaunchOptions& launch = options.launch;
  std::vector<Recompute> ways = {launch.recompute};
  if (launch.recompute == Recompute::if_needed) ways = {Recompute::never, Recompute::always};
  std::vector<Residence> residences = {Residence::device};
  if (size.streams) residences.insert(residences.end(), {Residence::host, Residence::file});
  const int wanted = options.batch_size > 0 ? options.batch_size : size.batch_size;
  JobPlan plan;
  for (auto batch = static_cast<int>(std::min<std::int64_t>(wanted, size.samples)); batch > 0;
       batch /= 2) {
    for (const Recompute way : ways) {
      for (const Residence residence : residences) {
        for (const Grid grid : grids_for(resources.ranks, launch.shards, batch)) {
          plan = {.grid = grid, .batch_size = batch, .recompute = way, .residence = residence};
          size.estimate(plan);
          if (need_of(plan, resources) <= resources.memory &&
              plan.host_bytes <= resources.host_memory)
            return plan;
        }
      }
    }
    if (options.batch_size > 0) break;
  }
  refuse(plan, size, options, resources);
}

}  // namespace halograph
