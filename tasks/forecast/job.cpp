#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <map>

#include <halograph/parallel/agreement.hpp>
#include <halograph/tasks/forecast/job.hpp>

#include "forecast/memory_model.hpp"

namespace halograph {
namespace {

/// The most samples that one batch could hold.
std::int64_t sample_count(const Dataset& dataset, const ModelSettings& settings, Purpose purpose) {
  if (purpose == Purpose::forecast) return std::ssize(dataset.sequences);
  const bool training = purpose == Purpose::training;
  std::int64_t count = 0;
  for (std::size_t sequence = 0; sequence < dataset.sequences.size(); ++sequence) {
    const std::int64_t windows =
        origins_in(dataset, sequence, training ? Part::train : Part::test, settings.size).size();
    if (!settings.carry_state || windows == 0) {
      count += windows;
    } else {
      count += training && !dataset.independent ? 1 + windows / settings.size.window : 1;
    }
  }
  return std::max<std::int64_t>(count, 1);
}

/// At most 64. Fewer where an epoch would have under 8 updates, or the graph alone fills a device.
int default_batch_size(const Dataset& dataset, std::int64_t samples, Purpose purpose) {
  std::int64_t nodes = 1;
  for (const Sequence& sequence : dataset.sequences) nodes = std::max(nodes, sequence.nodes());
  const std::int64_t by_updates =
      purpose == Purpose::training ? std::max<std::int64_t>(samples / 8, 4) : 64;
  const std::int64_t by_rows = std::max<std::int64_t>((std::int64_t{1} << 18) / nodes, 1);
  return static_cast<int>(std::bit_floor(
      static_cast<std::uint64_t>(std::min({by_updates, by_rows, std::int64_t{64}}))));
}

/// From the fewest shards to the most.
std::vector<Grid> grids_for(int ranks, int shards, int batch_size) {
  if (shards != 0) return {make_grid(ranks, shards)};
  std::vector<Grid> grids;
  for (int count = 1; count <= ranks; ++count) {
    if (ranks % count == 0 && ranks / count <= batch_size) grids.push_back({count, ranks / count});
  }
  return grids;
}

/// Each process plans alone, so they must start from the same sizes to reach the same plan.
void require_same_sizes(const Dataset& dataset, const ModelSettings& settings, Purpose purpose,
                        const JobOptions& options) {
  std::int64_t steps = 0;
  std::size_t edges = 0;
  for (const Sequence& sequence : dataset.sequences) {
    steps += sequence.steps();
    for (const Snapshot& graph : sequence.graphs) edges += graph.edges().size();
  }
  using fmt::to_string;
  constexpr std::array commands = {"train", "evaluate", "forecast"};
  const char* by = options.by == PartitionBy::edges ? "edges" : "nodes";
  require_same_in_all_processes(
      {{"the command", commands.at(static_cast<int>(purpose))},
       {"the data's number of sequences", to_string(dataset.sequences.size())},
       {"the data's number of nodes", to_string(dataset.nodes())},
       {"the data's number of steps", to_string(steps)},
       {"the data's number of features", to_string(dataset.features.size())},
       {"the data's number of edges", to_string(edges)},
       {"--model", settings.name},
       {"--hidden", to_string(settings.hidden)},
       {"--window", to_string(settings.size.window)},
       {"--horizon", to_string(settings.size.horizon)},
       {"--batch-size", options.batch_size == 0 ? "the default" : to_string(options.batch_size)},
       {"--by", options.by ? by : "the default"}},
      options.launch.stall_deadline);
}

/// What counts towards `Resources::memory`.
std::size_t need_of(const JobPlan& plan, const Resources& resources) {
  return plan.bytes + (resources.device.is_gpu() ? 0 : plan.host_bytes);
}

[[noreturn]] void refuse(const JobPlan& least, const JobOptions& options,
                         const Resources& resources) {
  const bool on_host = need_of(least, resources) <= resources.memory;
  const bool limited = !on_host && options.launch.memory_limit == resources.memory;
  std::string changes = on_host ? "use more machines" : "list more devices";
  if (least.grid.replicas > 1) changes += ", raise --shards";
  if (least.batch_size > 1 && !on_host) changes += ", lower --batch-size";
  if (limited) changes += ", raise --memory-limit";
  throw Error(fmt::format(
      "the job needs about {}{} on each rank, with {} shard(s) and a batch of {}, but {} {}. "
      "To make it fit: {}, or train with a smaller --window or --hidden",
      format_bytes(on_host ? least.host_bytes : need_of(least, resources)),
      on_host ? " of host memory" : "", least.grid.shards, least.batch_size,
      format_bytes(on_host ? resources.host_memory : resources.memory),
      limited ? "is the limit" : "is free", changes));
}

}  // namespace

JobPlan plan_job(const Dataset& dataset, const ModelSettings& settings, Purpose purpose,
                 const JobOptions& options, const Resources& resources) {
  require_same_sizes(dataset, settings, purpose, options);
  if (options.batch_size < 0) throw Error("the batch size must be positive");
  const LaunchOptions& launch = options.launch;
  std::vector<Recompute> ways = {launch.recompute};
  if (launch.recompute == Recompute::if_needed) ways = {Recompute::never, Recompute::always};
  std::map<std::pair<Recompute, Kernels>, MemoryModel> memory;
  const auto plan_for = [&](Recompute way, Grid grid, int batch) {
    // A batch that is a union of several sharded graphs is never fused.
    const bool plain = !dataset.regular() && grid.shards > 1 && batch > grid.replicas;
    const Kernels kernels = plain ? Kernels::plain : launch.kernels;
    const MemoryModel::Rank rank{{resources.device, launch.precision, kernels}, way};
    const MemoryModel& model =
        memory.try_emplace({way, kernels}, dataset, settings, purpose, rank).first->second;
    return JobPlan{grid, batch, way, model.bytes(grid, batch), model.host_bytes(grid)};
  };
  const std::int64_t samples = sample_count(dataset, settings, purpose);
  const int wanted =
      options.batch_size > 0 ? options.batch_size : default_batch_size(dataset, samples, purpose);
  JobPlan plan;
  for (auto batch = static_cast<int>(std::min<std::int64_t>(wanted, samples)); batch > 0;
       batch /= 2) {
    for (const Recompute way : ways) {
      for (const Grid grid : grids_for(resources.ranks, launch.shards, batch)) {
        plan = plan_for(way, grid, batch);
        if (need_of(plan, resources) <= resources.memory &&
            plan.host_bytes <= resources.host_memory)
          return plan;
      }
    }
    if (options.batch_size > 0) break;
  }
  refuse(plan, options, resources);
}

}  // namespace halograph
