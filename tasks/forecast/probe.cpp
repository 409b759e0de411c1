#include "forecast/probe.hpp"

#include <halograph/models/models.hpp>
#include <halograph/models/registry.hpp>
#include <halograph/nn/optimisers.hpp>
#include <halograph/parallel/lone_rank.hpp>
#include <halograph/train/counting_backend.hpp>

namespace halograph {

Probe::Counts Probe::run(const Snapshot& snapshot, std::int64_t windows, int shards) const {
  const auto backend = std::make_shared<CountingBackend>(rank.backend, nodes);
  Traffic traffic;
  const auto ctx = make_lone_rank(
      backend,
      {.grid = {shards, 1}, .capture = false, .recompute = rank.recompute, .sizes_only = true},
      &traffic);
  const Snapshot other(snapshot.nodes(), {{NodeId{0}, NodeId{1}}});
  const Placement placement(*ctx,
                            Partition::quick({rank.one_ordered_graph ? snapshot : other}, shards));
  const DeviceGraph graph(placement, snapshot);
  const std::int64_t rows = placement.rows();
  const std::unique_ptr<Model> model = make_model(placement, settings, features);
  const Channels channels = settings.channels(features);
  const std::int64_t steps = settings.size.window;
  const bool looks_ahead = traits_of(settings).looks_ahead;
  Batch batch{{graph, Tensor::zeros(*ctx, {steps, rows, windows, channels.inputs()})}};
  for (std::int64_t i = 0; i < (settings.carry_state ? steps : 1); ++i) {
    const Shape shape = {rows, windows, channels.outputs()};
    if (looks_ahead) batch.ahead.push_back(Tensor::zeros(*ctx, {rows, windows, channels.ahead()}));
    batch.targets.push_back({Tensor::zeros(*ctx, shape), Tensor::zeros(*ctx, shape)});
    batch.weights.push_back(Tensor::zeros(*ctx, shape));
    batch.sizes.push_back(Tensor::zeros(*ctx, shape));
    batch.anchors.push_back(Tensor::zeros(*ctx, shape));
    batch.frames.emplace_back(*ctx, rows * windows * features * sizeof(kernels::CellFrame));
  }
  const std::int64_t ops_before = backend->ops();
  State state;
  const auto loss = [&] { return model->loss(batch, state); };
  training ? Adam({*model}, {.average_decay = 0.5}).step(loss) : loss();
  Counts found{.peak = static_cast<double>(ctx->memory().peak),
               .fused = backend->fused(),
               .tiled = backend->tiled(),
               .kernels = static_cast<double>(backend->ops() - ops_before),
               .traffic = traffic};
  for (const Parameter& parameter : model->parameters())
    found.weights += static_cast<double>(parameter.value.size() * sizeof(float));
  return found;
}

}  // namespace halograph
