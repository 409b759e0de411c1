#include <halograph/train/unions.hpp>

#include <algorithm>
#include <cmath>

#include <halograph/core/ops.hpp>
#include <halograph/graph/batching.hpp>

namespace halograph {
namespace {

/// One upload for all steps, then each step's rows of it.
std::vector<Tensor> upload_steps(Context& ctx, const std::vector<float>& values,
                                 std::span<const std::int64_t> rows, std::int64_t channels) {
  const Tensor all = Tensor::from(ctx, {std::ssize(values) / channels, 1, channels}, values);
  std::vector<Tensor> steps;
  std::int64_t first = 0;
  for (const std::int64_t count : rows) {
    steps.push_back(slice(all, first, count).with_sharding(Sharding::union_features()));
    first += count;
  }
  return steps;
}

}  // namespace

struct Unions::Staged : Layout {
  std::int64_t input_channels = 0;
  std::int64_t target_channels = 0;
  std::vector<float> inputs{};
  std::vector<float> targets{};
  std::vector<float> mask{};
};

void Unions::add(Placement placement, std::vector<Snapshot> graphs) {
  Placed placed{std::move(placement), std::move(graphs)};
  for (std::size_t step = 0; step < placed.graphs.size(); ++step) {
    const bool repeats = step > 0 && placed.graphs[step] == placed.graphs[step - 1];
    placed.same_as.push_back(repeats ? placed.same_as.back() : step);
  }
  placed.on_device.resize(placed.graphs.size());
  sequences_.push_back(std::move(placed));
}

const DeviceGraph& Unions::graph(std::size_t sequence, std::size_t step) {
  Placed& placed = sequences_.at(sequence);
  std::optional<DeviceGraph>& known = placed.on_device[placed.index(step)];
  return known ? *known : known.emplace(placed.placement, placed.graphs[placed.index(step)]);
}

/// The longest come first, so the windows that are under way are always the first rows.
std::vector<Batch::Sample> Unions::deal(const BatchPlan& plan) const {
  std::vector<int> replicas(plan.windows.size());
  if (ctx_.grid().replicas > 1) {
    std::vector<std::int64_t> costs;
    for (const Window& window : plan.windows) {
      const Placed& placed = sequences_[window.sequence];
      std::int64_t& cost = costs.emplace_back();
      for (std::int32_t step = window.first; step < window.origin(); ++step) {
        cost += cost_of(placed.graphs[placed.index(step)]);
      }
    }
    replicas = deal_by_cost(costs, ctx_.grid().replicas);
  }
  std::vector<Batch::Sample> samples;
  for (std::int64_t position = 0; position < std::ssize(replicas); ++position) {
    if (replicas[position] == ctx_.replica()) samples.push_back({position});
  }
  std::stable_sort(samples.begin(), samples.end(), [&](const auto& a, const auto& b) {
    return plan.windows[a.position].steps > plan.windows[b.position].steps;
  });
  std::int64_t row = 0;
  for (Batch::Sample& sample : samples) {
    sample.first_row = row;
    row += placement(plan.windows[sample.position].sequence).rows();
  }
  return samples;
}

Unions::Layout Unions::lay_out(const BatchPlan& plan) const {
  Layout layout{plan, deal(plan), std::vector<std::int64_t>(plan.steps)};
  for (const Batch::Sample& sample : layout.samples) {
    const Window& window = plan.windows[sample.position];
    for (std::int32_t step = 0; step < plan.steps; ++step) {
      if (plan.step_of(window, step) >= 0) layout.rows[step] += placement(window.sequence).rows();
    }
  }
  return layout;
}

Batches::Finish Unions::stage(const BatchPlan& plan, const Rows& inputs, const Rows& targets) {
  auto staged = std::make_shared<Staged>(Staged{lay_out(plan), inputs.channels, targets.channels});
  for (std::int32_t step = 0; step < plan.steps; ++step) {
    for (const Batch::Sample& sample : staged->samples) {
      const Window& window = plan.windows[sample.position];
      const std::int32_t at = plan.step_of(window, step);
      if (at < 0) break;
      const std::int64_t rows = placement(window.sequence).rows();
      const auto append = [&](const Rows& source, std::vector<float>& values) {
        const std::size_t before = values.size();
        values.resize(before + rows * source.channels);
        source.write(window.sequence, at, values.data() + before);
      };
      append(inputs, staged->inputs);
      if (!plan.every_step && step < plan.steps - 1) continue;
      append(targets, staged->targets);
    }
  }
  staged->mask.resize(staged->targets.size());
  for (std::size_t i = 0; i < staged->targets.size(); ++i) {
    const bool missing = std::isnan(staged->targets[i]);
    staged->mask[i] = missing ? 0 : 1;
    if (missing) staged->targets[i] = 0;
  }
  return [this, staged] { return finish(*staged); };
}

std::vector<DeviceGraph> Unions::join_graphs(const Layout& layout) {
  const BatchPlan& plan = layout.plan;
  std::vector<Placement> placements;
  std::vector<std::int64_t> positions;
  for (const Batch::Sample& sample : layout.samples) {
    placements.push_back(placement(plan.windows[sample.position].sequence));
    positions.push_back(sample.position);
  }
  const Placement all = Placement::join(ctx_, placements, positions);

  std::vector<DeviceGraph> graphs;
  std::vector<DeviceGraph> before;
  for (std::int32_t step = 0; step < plan.steps; ++step) {
    std::vector<DeviceGraph> parts;
    for (const Batch::Sample& sample : layout.samples) {
      const Window& window = plan.windows[sample.position];
      const std::int32_t at = plan.step_of(window, step);
      if (at >= 0) parts.push_back(graph(window.sequence, at));
    }
    graphs.push_back(step > 0 && parts == before
                         ? graphs.back()
                         : DeviceGraph::join(all.first_parts(std::ssize(parts)), parts));
    before = std::move(parts);
  }
  return graphs;
}

Batch Unions::finish(const Staged& staged) {
  const std::span<const std::int64_t> rows = staged.rows;
  const auto scored = staged.plan.every_step ? rows : rows.last(1);
  const auto values = upload_steps(ctx_, staged.targets, scored, staged.target_channels);
  const auto masks = upload_steps(ctx_, staged.mask, scored, staged.target_channels);
  std::vector<Target> targets;
  for (std::size_t i = 0; i < values.size(); ++i) targets.push_back({values[i], masks[i]});
  return {{join_graphs(staged), upload_steps(ctx_, staged.inputs, rows, staged.input_channels)},
          std::move(targets),
          staged.plan,
          staged.samples};
}

std::vector<std::vector<float>> Unions::gather(const Batch& batch, std::int64_t step,
                                               const Tensor& features) const {
  batch.inputs.graph(step).placement().require_features("gather", features, 3);
  const std::int64_t channels = features.dim(1) * features.dim(2);
  const auto samples = ctx_.all_gather(batch.samples);
  const auto parts = ctx_.all_gather(features.rows_to_vector());

  std::vector<std::vector<float>> gathered(batch.plan.windows.size());
  for (int rank = 0; rank < ctx_.grid().ranks(); ++rank) {
    for (const Batch::Sample& sample : samples[rank]) {
      const Window& window = batch.plan.windows[sample.position];
      if (batch.plan.step_of(window, step) < 0) continue;
      const Partition& partition = placement(window.sequence).partition();
      std::vector<float>& whole = gathered[sample.position];
      whole.resize(partition.nodes() * channels);
      auto row = parts[rank].begin() + sample.first_row * channels;
      for (const NodeId node : partition.owned(rank % ctx_.grid().shards)) {
        std::copy_n(row, channels, whole.begin() + number(node) * channels);
        row += channels;
      }
    }
  }
  return gathered;
}

}  // namespace halograph
