#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <map>

#include <halograph/graph/filter_tiles.hpp>
#include <halograph/models/registry.hpp>
#include <halograph/parallel/agreement.hpp>
#include <halograph/tasks/forecast/job.hpp>

#include "forecast/memory_model.hpp"
#include "forecast/run_facts.hpp"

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
int default_batch_size(std::int64_t nodes, std::int64_t samples, Purpose purpose) {
  const std::int64_t by_updates =
      purpose == Purpose::training ? std::max<std::int64_t>(samples / 8, 4) : 64;
  const std::int64_t by_rows = std::max<std::int64_t>((std::int64_t{1} << 18) / nodes, 1);
  return static_cast<int>(std::bit_floor(
      static_cast<std::uint64_t>(std::min({by_updates, by_rows, std::int64_t{64}}))));
}

/// The smallest buffer with which a pass over the readings takes few reads.
std::size_t least_buffer(const Dataset& dataset, std::size_t host_memory) {
  std::size_t readings = 0;
  for (const Sequence& sequence : dataset.sequences)
    readings += sequence.readings.count_listed({0, sequence.steps()}) * dataset.features.size();
  return std::max(std::min(readings / 32, host_memory / 8), std::size_t{1} << 16U);
}

/// Each process plans alone, so they must start from the same sizes to reach the same plan.
void require_same_sizes(const Dataset& dataset, const ModelSettings& settings, Purpose purpose,
                        const JobOptions& options) {
  std::int64_t steps = 0;
  std::size_t edges = 0;
  for (const Sequence& sequence : dataset.sequences) {
    steps += sequence.steps();
    for (std::size_t i = 0; i < sequence.graphs.size(); ++i)
      edges += sequence.graphs.size_of(i).edges;
  }
  using fmt::to_string;
  constexpr std::array commands = {"train", "evaluate", "forecast"};
  const char* by = options.by == PartitionBy::edges ? "edges" : "nodes";
  Facts facts = {
      {"the command", commands.at(static_cast<int>(purpose))},
      {"the data's number of sequences", to_string(dataset.sequences.size())},
      {"the data's number of nodes", to_string(dataset.nodes())},
      {"the data's number of steps", to_string(steps)},
      {"the data's number of features", to_string(dataset.features.size())},
      {"the data's number of edges", to_string(edges)},
      {"`batch_size`", options.batch_size == 0 ? "the default" : to_string(options.batch_size)},
      {"`by`", options.by ? by : "the default"}};
  for (auto& fact : facts_of_settings(settings)) facts.push_back(std::move(fact));
  require_same_in_all_processes(facts, options.launch.stall_deadline);
}

}  // namespace

JobPlan plan_job(const Dataset& dataset, const ModelSettings& settings, Purpose purpose,
                 const JobOptions& options, const Resources& resources) {
  const ModelSettings full = with_defaults(settings);
  require_same_sizes(dataset, full, purpose, options);
  const std::int64_t widest = most_nodes(dataset, full);
  const bool on_gpu = resources.device.is_gpu();
  const std::size_t host_memory =
      std::min(resources.host_memory, on_gpu ? SIZE_MAX : resources.memory);
  const std::size_t buffer = least_buffer(dataset, host_memory);
  const Snapshots& graphs = dataset.sequences[0].graphs;
  const bool may_tile = !full.idle && graphs.size() == 1 && suits_tiles(graphs.read(0));
  std::map<std::pair<Recompute, bool>, MemoryModel> memory;
  const auto estimate = [&](JobPlan& plan) {
    const bool one_graph = dataset.regular() || plan.batch_size <= plan.grid.replicas;
    const MemoryModel::Rank rank{
        {resources.device, options.launch.precision, options.launch.kernels},
        plan.recompute,
        one_graph && may_tile};
    const MemoryModel& model = memory
                                   .try_emplace({plan.recompute, rank.one_ordered_graph}, dataset,
                                                full, purpose, rank, widest)
                                   .first->second;
    plan.buffer_bytes = buffer;
    plan.bytes = model.bytes(plan);
    plan.host_bytes = model.host_bytes(plan);
  };
  const std::int64_t samples = sample_count(dataset, full, purpose);
  const char* smaller = full.hidden == ModelSettings::unset ? "model" : "`hidden`";
  JobPlan plan = plan_job({samples, default_batch_size(widest, samples, purpose), estimate,
                           fmt::format("train with a smaller `window` or {}", smaller), true},
                          options, resources);
  // Larger buffers save time, so they get some of what is left.
  const std::size_t left = host_memory - plan.host_bytes - (on_gpu ? 0 : plan.bytes);
  plan.buffer_bytes = buffer + left / 3;
  return plan;
}

}  // namespace halograph
