#pragma once

#include <functional>
#include <optional>
#include <string>

#include <halograph/models/models.hpp>
#include <halograph/parallel/launch.hpp>

namespace halograph {

/// Where `train`, `evaluate` and `forecast` run. All processes of a job call them alike.
struct JobOptions {
  /// Here `shards = 0` means the fewest that fit in memory and leave no replica idle.
  LaunchOptions launch{};
  std::optional<PartitionBy> by{};
  /// Over all replicas. 0 means one that suits the data, halved until it fits in memory.
  int batch_size = 0;
  /// Takes sentences about what was chosen, in the main process only.
  std::function<void(const std::string&)> tell{};
};

enum class Purpose { training, evaluation, forecast };

struct JobPlan {
  Grid grid;
  int batch_size = 0;
  Recompute recompute = Recompute::never;
  std::size_t bytes = 0;  ///< An estimate of the most that a rank holds on its device.
  /// And of its copies on the host. For a CPU rank, both count towards the one limit.
  std::size_t host_bytes = 0;
};

/// To make a job fit it tries more shards, then recomputation, then half of a default batch.
/// Throws, with the bytes needed, the bytes free and what to change, if the job cannot fit.
/// Every process calls it, and it throws if their data differs in size.
[[nodiscard]] JobPlan plan_job(const Dataset& dataset, const ModelSettings& settings,
                               Purpose purpose, const JobOptions& options,
                               const Resources& resources);

}  // namespace halograph
