#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <map>

#include <halograph/datasets/own_graphs.hpp>
#include <halograph/graph/filter_tiles.hpp>
#include <halograph/models/registry.hpp>
#include <halograph/parallel/agreement.hpp>
#include <halograph/tasks/forecast/step_time.hpp>

#include "forecast/cost_model.hpp"
#include "forecast/memory_model.hpp"
#include "forecast/run_facts.hpp"
#include "forecast/run_job.hpp"
#include "forecast/windows/window_graphs.hpp"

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

/// Whether a job of several ranks uses the partition that its data has.
void tell_of_partition(const Dataset& dataset, Grid grid, const JobOptions& options) {
  const Sequence& first = dataset.sequences[0];
  if (!first.partition || grid.ranks() == 1) return;
  const int shards = first.partition->shards();
  const char* by = first.partition->by() == PartitionBy::edges ? "edges" : "nodes";
  std::string use = "is used, but each process reads the whole graph";
  if (reads_own_graphs(first, grid.shards, options.by)) {
    use = "is used, and each rank reads only its own graph";
  } else if (shards != grid.shards) {
    use =
        fmt::format("is not used, since {} shard(s) x {} replica(s) {}", grid.shards, grid.replicas,
                    options.launch.shards > 0 ? "were asked for"
                                              : "suit the job best. `shards` overrules that");
  } else if (stored_partition(first, shards, options.by) == nullptr) {
    use = "is not used, since `by` asks for the other kind";
  }
  tell(options, fmt::format("The stored partition, of {} shard(s) by {}, {}.", shards, by, use));
}

/// Answers the planner's questions. What it finds out for one plan, it keeps for the next.
class Estimates {
 public:
  Estimates(const Dataset& dataset, const ModelSettings& settings, Purpose purpose,
            const JobOptions& options, const Resources& resources)
      : widest(most_nodes(dataset, settings)),
        samples(sample_count(dataset, settings, purpose)),
        dataset_(dataset),
        largest_(*std::ranges::max_element(dataset.sequences, {}, &Sequence::nodes)),
        split_(stored_split(largest_)),
        settings_(settings),
        purpose_(purpose),
        by_(options.by),
        backend_{resources.device, options.launch.precision,
                 resources.alike ? options.launch.kernels : Kernels::plain},
        may_tile_(!settings.idle && dataset.sequences[0].graphs.size() == 1 &&
                  (split_ != nullptr ? split_->tiles
                                     : suits_tiles(dataset.sequences[0].graphs.read(0)))) {}

  void set_bytes(JobPlan& plan) {
    const MemoryModel& model = model_for(plan, memory_, purpose_);
    plan.bytes = model.bytes(plan);
    plan.host_bytes = model.host_bytes(plan, reads_own_graphs(largest_, plan.grid.shards, by_));
  }

  JobCost cost(const JobPlan& plan) {
    constexpr double seconds_to_partition_an_edge = 0.5e-6;
    const bool training = purpose_ == Purpose::training;
    const int shards = plan.grid.shards;
    const std::int64_t batches = (samples + plan.batch_size - 1) / plan.batch_size;
    const bool partitions = shards > 1 && stored_partition(largest_, shards, by_) == nullptr;
    return {model_for(plan, costs_, training).step(plan, shards > 1 ? halo_share() : 0),
            static_cast<double>(batches * (training ? recipe_of(settings_, batches).epochs : 1)),
            partitions ? seconds_to_partition_an_edge * largest_.graphs.size_of(0).edges : 0};
  }

  std::int64_t widest;
  std::int64_t samples;

 private:
  template <class Model>
  using Known = std::map<std::pair<Recompute, bool>, Model>;

  template <class Model>
  const Model& model_for(const JobPlan& plan, Known<Model>& known, const auto& purpose) {
    const bool one_graph = dataset_.regular() || plan.batch_size <= plan.grid.replicas;
    const Probe::Rank rank{backend_, plan.recompute, one_graph && may_tile_};
    return known
        .try_emplace({plan.recompute, rank.one_ordered_graph}, dataset_, settings_, purpose, rank,
                     widest)
        .first->second;
  }

  double halo_share() {
    if (!halo_) halo_ = split_ != nullptr ? split_->halo : estimate_halo(largest_.graphs.read(0));
    return static_cast<double>(*halo_) / static_cast<double>(std::max(largest_.nodes(), widest));
  }

  const Dataset& dataset_;
  const Sequence& largest_;
  const SplitFacts* split_;
  const ModelSettings& settings_;
  Purpose purpose_;
  std::optional<PartitionBy> by_;
  kernels::BackendOptions backend_;
  bool may_tile_;
  Known<MemoryModel> memory_;
  Known<CostModel> costs_;
  std::optional<std::int64_t> halo_;
};

}  // namespace

JobPlan plan_job(const Dataset& dataset, const ModelSettings& settings, Purpose purpose,
                 const JobOptions& options, const Resources& resources) {
  const ModelSettings full = with_defaults(settings);
  require_same_sizes(dataset, full, purpose, options);
  const bool on_gpu = resources.device.is_gpu();
  const std::size_t host_memory =
      std::min(resources.host_memory, on_gpu ? SIZE_MAX : resources.memory);
  const std::size_t buffer = least_buffer(dataset, host_memory);
  Estimates estimates(dataset, full, purpose, options, resources);
  const auto set_bytes = [&](JobPlan& plan) {
    plan.buffer_bytes = buffer;
    estimates.set_bytes(plan);
  };
  const char* smaller = full.hidden == ModelSettings::unset ? "model" : "`hidden`";
  int batch_size = default_batch_size(estimates.widest, estimates.samples, purpose);
  if (purpose == Purpose::training) batch_size = std::min(batch_size, traits_of(full).batch_size);
  JobPlan plan = plan_job({estimates.samples, batch_size, set_bytes,
                           fmt::format("train with a smaller `window` or {}", smaller), true,
                           [&](const JobPlan& one) { return estimates.cost(one); }},
                          options, resources);
  require_same_in_all_processes(
      {{"the plan",
        fmt::format("{} shard(s) and a batch of {}{}", plan.grid.shards, plan.batch_size,
                    plan.recompute == Recompute::always ? ", recomputed" : "")}},
      options.launch.stall_deadline);
  if (!full.idle) tell_of_partition(dataset, plan.grid, options);
  // Larger buffers save time, so they get some of what is left.
  const std::size_t taken = plan.host_bytes + (on_gpu ? 0 : plan.bytes);
  plan.buffer_bytes = buffer + (host_memory - std::min(taken, host_memory)) / 3;
  return plan;
}

double expected_step_seconds(const Dataset& dataset, const ModelSettings& settings,
                             const JobPlan& plan, const JobOptions& options,
                             const Resources& resources) {
  const ModelSettings full = with_defaults(settings);
  const StepCost step =
      Estimates(dataset, full, Purpose::training, options, resources).cost(plan).step;
  return resources.speeds.compute_seconds(step) +
         (plan.grid.ranks() > 1 ? resources.speeds.link.seconds(step.traffic) : 0);
}

LaunchOptions choose_launch(const Dataset& dataset, ModelSettings like, JobOptions options) {
  dataset.validate();
  like.size = fit_window_size(dataset, like.size);
  if (!options.tell) options.tell = [](const std::string& why) { fmt::print(stderr, "{}\n", why); };
  LaunchOptions chosen = plan_job(dataset, like, Purpose::training, options, survey(options.launch))
                             .applied_to(options.launch);
  // The program's own cells know best.
  chosen.recompute = options.launch.recompute;
  return chosen;
}

}  // namespace halograph
