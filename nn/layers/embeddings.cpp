#include <halograph/core/ops.hpp>
#include <halograph/nn/embeddings.hpp>
#include <halograph/parallel/edges.hpp>

namespace halograph {

NodeEmbedding::NodeEmbedding(const Placement& placement, std::int64_t channels,
                             const std::string& name, double bound)
    : placement_(placement) {
  Context& ctx = placement.context();
  const std::string own = name_or(ctx, name, "embedding");
  require_size(own, "channels", channels);
  OwnRows rows{{}, placement.partition().nodes()};
  for (const NodeId node : placement.nodes()) rows.numbers.push_back(number(node));
  weight_ = add_parameter(ctx, own + ".weight", std::move(rows), channels, bound);
}

void NodeEmbedding::require_nodes(const Placement& rows) const {
  for (const Placement& part : rows.parts()) {
    if (part.same_rows(placement_)) continue;
    throw Error(parameters()[0].name +
                " has a row for each node of one graph, but was used with another Placement");
  }
}

Tensor NodeEmbedding::operator()(const Placement& rows, std::int64_t batch) const {
  require_nodes(rows);
  const std::int64_t channels = weight_.dim(2);
  const Shape each = {std::ssize(rows.parts()), weight_.dim(0), batch, channels};
  return flatten(broadcast(weight_, each, Sharding::whole()), 0, 1).with_sharding(rows.sharding());
}

LearnedEdges::LearnedEdges(DeviceGraph graph, const std::string& name) : graph_(std::move(graph)) {
  Context& ctx = graph_.context();
  const std::vector<double> all = normalise(graph_.snapshot(), Normalisation::walk_in).edges;
  const std::vector<std::int32_t>& edges = graph_.shard().edges;
  weight_ = add_parameter(ctx, name_or(ctx, name, "edges") + ".weight",
                          OwnRows{edges, std::ssize(all)}, 1, 0);
  std::vector<double> own;
  own.reserve(edges.size());
  for (const std::int32_t edge : edges) own.push_back(all[edge]);
  weight_.assign_rows(own);
}

Tensor LearnedEdges::operator()(const Tensor& x) const { return propagate(graph_, weight_, x); }

}  // namespace halograph
