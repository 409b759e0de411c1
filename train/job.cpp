#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include <halograph/train/job.hpp>
#include <halograph/train/options.hpp>

namespace halograph {
namespace {

/// A time counts as longer by this power of the ranks, so twice the GPUs must be 1.15 times as
/// fast. That covers the estimates' errors, and leaves a GPU free that would hardly help.
constexpr double price_of_ranks = 0.2;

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

class Planner {
 public:
  Planner(const JobSize& size, const JobOptions& options, const Resources& resources)
      : size_(size),
        options_(options),
        resources_(resources),
        speeds_(resources.speeds),
        weighs_(size.cost && resources.ranks > 1),
        may_idle_(weighs_ && !resources.optional.empty()) {}

  JobPlan plan() {
    const std::vector<JobPlan> fitting = first_that_fit();
    JobPlan best = weighs_ ? cheapest(fitting) : fitting[0];
    // A slower link only makes a single rank better, so that needs no check.
    if (weighs_ && best.grid.ranks() > 1 && resources_.check_link) {
      speeds_.link = resources_.check_link();
      best = cheapest(fitting);
    }
    if (resources_.optional.empty()) return best;
    // By the time of the launch, `auto` might find other GPUs busy.
    for (int rank = 0; rank < best.grid.ranks(); ++rank)
      best.devices += (rank > 0 ? "," : "") + resources_.optional.at(rank).name();
    if (best.grid.ranks() < resources_.ranks) best.why_idle = explain(best, fitting);
    return best;
  }

 private:
  struct Times {
    double start = 0;
    double compute = 0;
    double exchange = 0;

    [[nodiscard]] double total() const { return start + compute + exchange; }
  };

  /// From the fewest shards to the most. No replica is without a sample, unless the options say so.
  [[nodiscard]] std::vector<Grid> grids_for(int batch_size) const {
    const int ranks = resources_.ranks;
    const int asked = options_.launch.shards;
    if (asked != 0 && (!may_idle_ || asked < 0 || asked > ranks)) return {make_grid(ranks, asked)};
    std::vector<Grid> grids;
    for (int shards = std::max(asked, 1); shards <= (asked != 0 ? asked : ranks); ++shards) {
      for (int replicas = 1; replicas <= std::min(ranks / shards, batch_size); ++replicas) {
        if (may_idle_ || shards * replicas == ranks) grids.push_back({shards, replicas});
      }
    }
    return grids;
  }

  /// The grids on which the job fits, with the least that it has to give up.
  [[nodiscard]] std::vector<JobPlan> first_that_fit() const {
    const Recompute asked = options_.launch.recompute;
    std::vector<Recompute> ways = {asked};
    if (asked == Recompute::if_needed) ways = {Recompute::never, Recompute::always};
    std::vector<Residence> residences = {Residence::device};
    if (size_.streams) residences.insert(residences.end(), {Residence::host, Residence::file});
    const int wanted = options_.batch_size > 0 ? options_.batch_size : size_.batch_size;
    JobPlan plan;
    std::vector<JobPlan> fitting;
    for (auto batch = static_cast<int>(std::min<std::int64_t>(wanted, size_.samples)); batch > 0;
         batch /= 2) {
      for (const Recompute way : ways) {
        for (const Residence residence : residences) {
          for (const Grid grid : grids_for(batch)) {
            plan = {.grid = grid, .batch_size = batch, .recompute = way, .residence = residence};
            size_.estimate(plan);
            if (fits(plan)) fitting.push_back(plan);
          }
          if (!fitting.empty()) return fitting;
        }
      }
      if (options_.batch_size > 0) break;
    }
    refuse(plan, size_, options_, resources_);
  }

  /// Ranks that stay idle leave their host memory to the others.
  [[nodiscard]] bool fits(const JobPlan& plan) const {
    const double used = static_cast<double>(plan.grid.ranks()) / resources_.ranks;
    return need_of(plan, resources_) <= resources_.memory &&
           used * static_cast<double>(plan.host_bytes) <=
               static_cast<double>(resources_.host_memory);
  }

  [[nodiscard]] Times times_of(const JobPlan& plan) const {
    const JobCost cost = size_.cost(plan);
    return {cost.seconds_before + (plan.grid.ranks() - 1) * speeds_.seconds_to_start,
            cost.steps * speeds_.compute_seconds(cost.step),
            plan.grid.ranks() > 1 ? cost.steps * speeds_.link.seconds(cost.step.traffic) : 0};
  }

  [[nodiscard]] JobPlan cheapest(const std::vector<JobPlan>& plans) const {
    return std::ranges::min(plans, {}, [this](const JobPlan& plan) {
      return times_of(plan).total() * std::pow(plan.grid.ranks(), price_of_ranks);
    });
  }

  [[nodiscard]] std::string explain(const JobPlan& best, std::vector<JobPlan> others) const {
    const std::string head = fmt::format("{} of the {} GPUs stay idle",
                                         resources_.ranks - best.grid.ranks(), resources_.ranks);
    const auto ranks_of = [](const JobPlan& plan) { return plan.grid.ranks(); };
    const int most = ranks_of(std::ranges::max(others, {}, ranks_of));
    if (most == best.grid.ranks()) {
      return fmt::format("{}, since no more fit a grid of {} shard(s) and a batch of {}.", head,
                         best.grid.shards, best.batch_size);
    }
    std::erase_if(others, [&](const JobPlan& plan) { return ranks_of(plan) < most; });
    const Times all = times_of(cheapest(others));
    return fmt::format(
        "{}, since they would not pay: the job should take about {:.1f} s on {}, and {:.1f} s on "
        "{}, "
        "with {:.1f} s to start and {:.1f} s in exchanges. To use them anyway, list the `devices`.",
        head, times_of(best).total(), best.grid.ranks(), all.total(), most, all.start,
        all.exchange);
  }

  const JobSize& size_;
  const JobOptions& options_;
  const Resources& resources_;
  Speeds speeds_;
  bool weighs_;
  bool may_idle_;
};

}  // namespace

LaunchOptions JobPlan::applied_to(LaunchOptions launch) const {
  launch.shards = grid.shards;
  launch.recompute = recompute;
  if (!devices.empty()) launch.devices = devices;
  return launch;
}

JobPlan plan_job(const JobSize& size, const JobOptions& options, const Resources& resources) {
  if (options.batch_size < 0) throw OptionError("batch_size", "must be positive");
  if (size.samples < 1 || size.batch_size < 1)
    throw Error("plan_job: the job's samples and batch_size must be positive");
  JobPlan plan = Planner(size, options, resources).plan();
  if (options.tell && !plan.why_idle.empty()) options.tell(plan.why_idle);
  return plan;
}

}  // namespace halograph
