#include "forecast/placed_model.hpp"

#include <algorithm>
#include <numeric>

#include <halograph/core/op.hpp>
#include <halograph/core/ops.hpp>
#include <halograph/datasets/names.hpp>

#include "forecast/series/scaling.hpp"

namespace halograph {
namespace {

std::unique_ptr<Model> with_weights_on(const TrainedModel& trained,
                                       const std::vector<Weight>& weights, const Placement& nodes) {
  std::unique_ptr<Model> model =
      make_model(nodes, trained.settings, std::ssize(trained.data.features));
  write_weights(*model, weights);
  return model;
}

/// Each old node stays on its shard, so a batch is cut down to them without moving any row.
class ModelWithNewNodes final : public Model {
 public:
  /// `old` has each of the model's nodes' place among `nodes`.
  ModelWithNewNodes(const TrainedModel& trained, const std::vector<NodeId>& old,
                    const Placement& nodes, std::unique_ptr<Model> all)
      : all_(std::move(all)),
        graph_(place(trained.data.sequences[0].graphs.read(0), old, nodes)),
        old_(with_weights_on(trained, trained.weights, graph_.placement())) {
    include(*all_);
    std::vector<std::int64_t> picked;
    picked.reserve(graph_.placement().rows());
    std::vector<std::int64_t> merged(nodes.rows());
    std::iota(merged.begin(), merged.end(), 0);
    for (const NodeId node : graph_.placement().nodes()) {
      const std::int64_t row = number(nodes.partition().local(old[number(node)]));
      merged[row] = nodes.rows() + std::ssize(picked);
      picked.push_back(row);
    }
    picked_ = Tensor::from(nodes.context(), {std::ssize(picked)}, picked);
    merged_ = Tensor::from(nodes.context(), {std::ssize(merged)}, merged);
  }

  /// A carried state is that of all nodes, and then that of the old ones.
  Predictions predict(const Batch& batch, State& state) const override {
    State of_old(state.begin() + std::ssize(state) / 2, state.end());
    state.resize(state.size() / 2);
    Predictions found = all_->predict(batch, state);
    const Predictions old = old_->predict(of_old_nodes(batch), of_old);
    state.insert(state.end(), of_old.begin(), of_old.end());
    for (std::int64_t i = 0; i < std::ssize(found); ++i) {
      const std::int64_t parts = parts_at(batch, batch.step_of_target(i));
      const Tensor both = concat(
          {by_part(found[i], parts, merged_.size()), by_part(old[i], parts, picked_.size())}, 1);
      found[i] = flatten(take(both, merged_, 1), 0, 1).with_sharding(found[i].sharding());
    }
    return found;
  }

  Tensor loss(const Batch& batch, State& state) const override { return all_->loss(batch, state); }

  void stretch_intervals(double below, double above) const override {
    all_->stretch_intervals(below, above);
    old_->stretch_intervals(below, above);
  }

 private:
  static DeviceGraph place(const Snapshot& graph, const std::vector<NodeId>& old,
                           const Placement& nodes) {
    const Partition& all = nodes.partition();
    return {{nodes.context(), Partition({graph}, all.shards(),
                                        pick_rows(all.owners(), all.nodes(), 1, old), all.by())},
            graph};
  }

  /// How many copies of the nodes a step has.
  static std::int64_t parts_at(const Batch& batch, std::int64_t step) {
    return std::ssize(batch.inputs.graph(step).placement().parts());
  }

  static Tensor by_part(const Tensor& x, std::int64_t parts, std::int64_t rows) {
    return unflatten(local(x), 0, {parts, rows});
  }

  [[nodiscard]] std::vector<DeviceGraph> graphs_for(const Batch& batch) const {
    if (!batch.inputs.graph(0).placement().joined())
      return std::vector(batch.inputs.size(), graph_);
    std::vector<std::int64_t> samples(batch.samples.size());
    std::ranges::transform(batch.samples, samples.begin(), &Batch::Sample::position);
    const Placement joined =
        Placement::join(graph_.context(), std::vector(samples.size(), graph_.placement()), samples);
    std::vector<DeviceGraph> graphs;
    graphs.reserve(batch.inputs.size());
    for (std::int64_t step = 0; step < batch.inputs.size(); ++step) {
      const std::int64_t parts = parts_at(batch, step);
      graphs.push_back(step > 0 && parts == parts_at(batch, step - 1)
                           ? graphs.back()
                           : DeviceGraph::join(joined.first_parts(parts),
                                               std::vector(parts, graph_),
                                               graph_.snapshot().edge_channels()));
    }
    return graphs;
  }

  /// With all that a prediction reads.
  [[nodiscard]] Batch of_old_nodes(const Batch& batch) const {
    const auto cut = [&](const Tensor& x, std::int64_t step) {
      return flatten(take(by_part(x, parts_at(batch, step), merged_.size()), picked_, 1), 0, 1)
          .with_sharding(x.sharding());
    };
    std::vector<Tensor> inputs(batch.inputs.size());
    for (std::int64_t step = 0; step < batch.inputs.size(); ++step)
      inputs[step] = cut(batch.inputs.x(step), step);
    Batch some{{graphs_for(batch), std::move(inputs)}, {}, batch.plan};
    for (std::int64_t i = 0; i < std::ssize(batch.targets); ++i) {
      const std::int64_t step = batch.step_of_target(i);
      some.targets.push_back(
          {cut(batch.targets[i].values, step), cut(batch.targets[i].mask, step)});
      some.anchors.push_back(cut(batch.anchors[i], step));
      if (!batch.ahead.empty()) some.ahead.push_back(cut(batch.ahead[i], step));
    }
    if (const auto& [values, mask] = batch.rules; values.defined())
      some.rules = {cut(values, batch.inputs.size() - 1), cut(mask, batch.inputs.size() - 1)};
    return some;
  }

  std::unique_ptr<Model> all_;
  DeviceGraph graph_;  ///< Of the old nodes.
  std::unique_ptr<Model> old_;
  Tensor picked_;  ///< Each old node's row among all.
  Tensor merged_;  ///< For each of those rows, its place among them followed by the old ones.
};

}  // namespace

std::vector<NodeId> old_among_new(const TrainedModel& trained,
                                  const std::vector<std::string>& ids) {
  const Sequence& series = trained.data.sequences.at(0);
  if (!trained.data.regular() || trained.settings.idle || std::ssize(ids) <= series.nodes())
    return {};
  std::vector<NodeId> old;
  old.reserve(series.nodes());
  for (const std::int32_t place : match_names(series.node_ids, ids, false)) {
    // Without one of them, the others cannot be forecast as they were.
    if (place < 0) return {};
    old.push_back(NodeId{place});
  }
  return old;
}

std::unique_ptr<Model> placed_model(const TrainedModel& trained, const std::vector<Weight>& weights,
                                    const Placement& nodes, const std::vector<std::string>& ids,
                                    bool fixed) {
  std::unique_ptr<Model> all = with_weights_on(trained, weights, nodes);
  const std::vector<NodeId> old = fixed ? old_among_new(trained, ids) : std::vector<NodeId>();
  if (old.empty()) return all;
  return std::make_unique<ModelWithNewNodes>(trained, old, nodes, std::move(all));
}

}  // namespace halograph
