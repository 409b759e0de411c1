#pragma once

#include <functional>
#include <optional>
#include <string>

#include <halograph/graph/partition.hpp>
#include <halograph/parallel/launch.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// Where a job runs. All of its processes give the same.
struct JobOptions {
  /// Here `shards = 0` means those of the fastest grid that fits in memory.
  LaunchOptions launch{};
  std::optional<PartitionBy> by{};
  /// Over all replicas. 0 means one that suits the data, halved until it fits in memory.
  int batch_size = 0;
  /// Takes sentences about what was chosen, in the main process only.
  std::function<void(const std::string&)> tell{};
};

/// Where a job's data stays between batches. Each batch's part is fetched from there ahead of its
/// step.
enum class Residence { device, host, file };

struct JobPlan {
  Grid grid;
  int batch_size = 0;
  Recompute recompute = Recompute::never;
  std::size_t bytes = 0;  ///< An estimate of the most that a rank holds on its device.
  /// And of its copies on the host. For a CPU rank, both count towards the one limit.
  std::size_t host_bytes = 0;
  Residence residence = Residence::device;
  /// The host memory for a pass over the data. `host_bytes` counts the least that would do.
  std::size_t buffer_bytes = std::size_t{1} << 30U;

  /// Under `auto`: the GPUs that it uses, and if it leaves some idle, a sentence that says why.
  std::string devices{};
  std::string why_idle{};

  /// `launch` with this plan's devices, grid and recomputation.
  [[nodiscard]] LaunchOptions applied_to(LaunchOptions launch) const;
};

struct JobCost {
  StepCost step;
  double steps = 1;           ///< In the whole job.
  double seconds_before = 0;  ///< Such as for a partition.
};

/// What a task tells the planner.
struct JobSize {
  std::int64_t samples = 1;  ///< The most that one batch could hold.
  int batch_size = 64;       ///< The one to start from, unless the options give one.
  /// Sets `bytes` and `host_bytes` for a plan that is being tried.
  std::function<void(JobPlan&)> estimate;
  std::string ways_to_shrink = "use a smaller model";  ///< Ends the error if nothing fits.
  bool streams = false;  ///< Whether its data can stay on the host or in its file.
  /// Of a plan that fits. Without it the job takes all ranks, and the fewest shards that fit.
  std::function<JobCost(const JobPlan&)> cost{};
};

/// Takes the grid of the lowest cost. Under `auto` that may leave GPUs idle, and it tells why.
/// To make a job fit it tries more shards, then leaving the data on the host or in its file, then
/// recomputation, and then half of a default batch.
/// Throws, with the bytes needed, the bytes free and what to change, if the job cannot fit.
[[nodiscard]] JobPlan plan_job(const JobSize& size, const JobOptions& options,
                               const Resources& resources);

}  // namespace halograph
