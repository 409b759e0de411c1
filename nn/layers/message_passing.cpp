#include <fmt/format.h>

#include <array>
#include <cmath>

#include <halograph/nn/activations.hpp>
#include <halograph/nn/message_passing.hpp>
#include <halograph/parallel/edges.hpp>

namespace halograph {

MessagePassing::MessagePassing(Context& ctx, const Options& options)
    : name_(name_or(ctx, options.name, "messages")),
      aggregation_(options.aggregation),
      edge_(ctx, options.edge_inputs, options.outputs, name_ + ".edge"),
      update_(ctx, options.inputs + options.outputs, options.outputs, name_ + ".update") {
  require_size(name_, "inputs", options.inputs);
  const double bound = 1 / std::sqrt(2 * options.inputs);
  source_ = add_parameter(ctx, name_ + ".source", {options.inputs, options.outputs}, bound);
  target_ = add_parameter(ctx, name_ + ".target", {options.inputs, options.outputs}, bound);
  include(Modules{edge_, update_});
}

Tensor MessagePassing::operator()(const DeviceGraph& graph, const Tensor& x) const {
  return (*this)(graph, x, graph.edge_features());
}

Tensor MessagePassing::operator()(const DeviceGraph& graph, const Tensor& x,
                                  const Tensor& edges) const {
  graph.placement().require_features(name_, x);
  const std::int64_t edge_inputs = edge_.parameters()[0].value.dim(0);
  if (x.dim(-1) != source_.dim(0) || edges.dim(-1) != edge_inputs) {
    throw Error(fmt::format("{}: takes {} channels of nodes and {} of edges, but got {} and {}",
                            name_, source_.dim(0), edge_inputs, x.dim(-1), edges.dim(-1)));
  }
  // There are fewer nodes than edges, so their products come first.
  const Tensor sent = at_sources(graph, matmul(x, source_));
  const Tensor received = at_targets(graph, matmul(x, target_));
  const Tensor along = edge_(edges.is_split() ? edges : own_edges(graph, edges));
  const Tensor messages = fuse(graph.context(), [&] { return relu(sent + received + along); });
  constexpr std::array join = {sum_at_targets, mean_at_targets, max_at_targets};
  return concat_matmul({x, join.at(static_cast<std::size_t>(aggregation_))(graph, messages)},
                       update_.parameters()[0].value, update_.parameters()[1].value);
}

}  // namespace halograph
