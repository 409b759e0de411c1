#include "impute/job.hpp"

#include <algorithm>

#include "forecast/run_job.hpp"
#include "impute/gap_windows.hpp"

namespace halograph {

JobPlan plan_imputer(const Imputer& model, const Dataset& dataset, std::int64_t windows,
                     const JobOptions& job) {
  std::int64_t nodes = 1;
  std::size_t cells = 0;
  for (const Sequence& sequence : dataset.sequences) {
    nodes = std::max(nodes, sequence.nodes());
    cells += sequence.steps() * sequence.nodes() * dataset.features.size();
  }
  const ImputerSettings& settings = model.settings;
  const std::int64_t terms = 1 + 2 * settings.hops;
  // What a training step keeps for one node in one step, in a block and in a pair of cells.
  const std::int64_t block = 10 * settings.hidden + 100 * terms + 250;
  const std::int64_t pair = (24 + 4 * terms) * settings.hidden;
  const std::int64_t floats = block + settings.layers * (block + pair) +
                              2 * GapWindows::inputs(std::ssize(dataset.features));
  const Resources resources = survey(job.launch);
  const auto estimate = [&](JobPlan& plan) {
    plan.bytes = sizeof(float) * floats * settings.window * samples_of(0, plan.grid.shards, nodes) *
                 samples_of(0, plan.grid.replicas, plan.batch_size);
    plan.host_bytes = 3 * sizeof(float) * cells;
  };
  return plan_job({.samples = std::max<std::int64_t>(windows, 1),
                   .batch_size = static_cast<int>(std::clamp<std::int64_t>(16384 / nodes, 1, 16)),
                   .estimate = estimate,
                   .ways_to_shrink = "lower `hidden` or `window`"},
                  job, resources);
}

}  // namespace halograph
