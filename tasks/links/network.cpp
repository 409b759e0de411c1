#include <halograph/tasks/links/network.hpp>

#include <halograph/nn/activations.hpp>
#include <halograph/parallel/edges.hpp>

#include "links/channels.hpp"

namespace halograph {

LinkNetwork::LinkNetwork(Context& ctx, const LinkSettings& settings)
    : cell_(ctx, {LinkHistory::node_channels, settings.hidden, settings.hops, "cell"}),
      node_(ctx, LinkHistory::node_channels + settings.hidden, settings.hidden, "node"),
      first_(ctx, 3 * settings.hidden + link_channels::log_chance, 3 * settings.hidden, "first"),
      second_(ctx, 3 * settings.hidden, 2 * settings.hidden, "second"),
      head_(ctx, 2 * settings.hidden, 1, "head") {
  include(Modules{cell_, node_, first_, second_, head_});
}

Tensor LinkNetwork::operator()(const Batch& batch) const {
  const std::int64_t last = batch.inputs.size() - 1;
  Tensor h;
  for (std::int64_t step = 0; step < last; ++step)
    h = cell_(batch.inputs.graph(step), batch.inputs.x(step), h);
  const Tensor nodes = node_(concat_channels({h, batch.inputs.x(last)}));
  const DeviceGraph& pairs = batch.inputs.graph(last);
  const Tensor source = at_sources(pairs, nodes);
  const Tensor target = at_targets(pairs, nodes);
  const Tensor own = slice_channels(pairs.edge_features(), 0, link_channels::log_chance);
  const Tensor y = relu(first_(concat_channels({source, target, source * target, own})));
  // Most pairs are no link, so it starts from a low probability.
  return head_(relu(second_(y))) - 5 -
         slice_channels(pairs.edge_features(), link_channels::log_chance, 1);
}

Dataset with_steps(Dataset dataset) {
  if (!dataset.features.empty()) return dataset;
  for (Sequence& series : dataset.sequences)
    series.readings = {std::ssize(series.graphs), series.nodes(), 0, std::vector<float>()};
  return dataset;
}

SequenceLoader link_loader(Context& ctx, const LinkSettings& settings, const JobOptions& job,
                           std::int64_t count,
                           std::function<SequenceSource::Frames(std::int64_t)> frames) {
  return {ctx,
          SequenceSource{
              .count = count,
              .steps = [steps = settings.window + 1](std::int64_t /*sequence*/) { return steps; },
              .frames = std::move(frames),
              .concurrent = true},
          {.inputs = LinkHistory::node_channels,
           .outputs = 1,
           .batch_size = job.batch_size != 0 ? job.batch_size : 4,
           .by = job.by.value_or(PartitionBy::nodes),
           .edge_inputs = LinkHistory::pair_channels,
           .targets = TargetsOf::edges}};
}

}  // namespace halograph
