#include <halograph/tasks/impute/network.hpp>

#include <halograph/nn/activations.hpp>
#include <halograph/nn/dense_graph.hpp>
#include <halograph/nn/dropout.hpp>
#include <halograph/nn/embeddings.hpp>
#include <halograph/nn/filter.hpp>
#include <halograph/nn/filter_cell.hpp>
#include <halograph/parallel/pooling.hpp>

#include "impute/gap_windows.hpp"

// Blocks, in which nodes hear from each other, alternate with GRUs that run both ways in time.
namespace halograph {
namespace {

constexpr std::int64_t message_channels = 32;
constexpr std::int64_t rank = 16;
constexpr std::int64_t most_linked_nodes = 2000;

/// A node hears from its neighbours, and takes a gated mean over a learned graph or else all nodes.
/// The gates let it leave out the nodes that have no reading.
class Block : public Module {
 public:
  Block(Context& ctx, const ImputerSettings& sizes, bool links, const std::string& name)
      : filter_{Basis::diffusion, sizes.hops},

        near_(ctx, sizes.hidden, message_channels, name + ".near"),
        far_(ctx, sizes.hidden, 2 * rank, name + ".far"),
        in_(ctx, sizes.hidden + filter_.terms() * message_channels + rank, 2 * sizes.hidden,
            name + ".in"),
        out_(ctx, 2 * sizes.hidden, sizes.hidden, name + ".out") {
    include(Modules{near_, far_, in_, out_});
    if (links) ends_ = add_parameter(ctx, name + ".ends", {sizes.hidden, 2 * rank}, 0.3);
  }

  Steps operator()(const Steps& steps, const std::optional<NodeEmbedding>& nodes) const {
    std::optional<DenseGraph> links;
    if (nodes && ends_.defined()) {
      const Tensor ends = matmul(nodes->weight(), ends_);
      links.emplace(nodes->placement(), 4 * slice_channels(ends, 0, rank),
                    slice_channels(ends, rank, rank), [](const Tensor& x) { return softmax(x); });
    }
    const auto over_links = [&](const Tensor& x) { return links->propagate(x); };
    return steps.map([&](const DeviceGraph& graph, const Tensor& y) {
      const Tensor both = far_(y);
      const Tensor gates = sigmoid(slice_channels(both, 0, rank));
      const Tensor sent = concat_channels({gates, gates * slice_channels(both, rank, rank)});
      const Tensor sums = links ? links->as_one_graph(graph.placement(), sent, over_links)
                                : unpool(graph, pool_mean(graph, sent));
      const Tensor far = slice_channels(sums, rank, rank) / (slice_channels(sums, 0, rank) + 0.01);
      const Tensor heard = in_(concat_channels({y, expand(graph, filter_, near_(y)), far}));
      return y + out_(relu_and_dropout(graph.placement(), heard, 0.1));
    });
  }

 private:
  Filter filter_;

  Linear near_, far_, in_, out_;
  Tensor ends_;
};

/// DCRNN's cell, but its inputs take no hops, since a block has just mixed them.
struct Gru : FilterCell {
  Gru(Context& ctx, const ImputerSettings& sizes, const std::string& name)
      : FilterCell(ctx, {.basis = Basis::diffusion, .filters_inputs = false},
                   {sizes.hidden, sizes.hidden, sizes.hops, name}) {}
};

class BothWays : public Module {
 public:
  BothWays(Context& ctx, const ImputerSettings& sizes, const std::string& name)
      : forward_(ctx, sizes, name + ".forward"),
        backward_(ctx, sizes, name + ".backward"),
        join_(ctx, 2 * sizes.hidden, sizes.hidden, name + ".join") {
    include(Modules{forward_, backward_, join_});
  }

  Steps operator()(const Steps& steps) const {
    std::vector<DeviceGraph> graphs;
    std::vector<Tensor> x;
    for (std::int64_t step = steps.size() - 1; step >= 0; --step) {
      graphs.push_back(steps.graph(step));
      x.push_back(steps.x(step));
    }
    std::vector<Tensor> past = forward_.unroll(steps.with({x.rbegin(), x.rend()}));
    std::vector<Tensor> future = backward_.unroll({graphs, x});
    std::ranges::reverse(future);
    if (steps.stacked().defined())
      return {graphs[0], steps.stacked() + join_(concat_channels({stack(past), stack(future)}))};
    for (std::int64_t step = 0; step < steps.size(); ++step)
      past[step] = steps.x(step) + join_(concat_channels({past[step], future[step]}));
    return steps.with(past);
  }

 private:
  Gru forward_, backward_;
  Linear join_;
};

class ImputingNetwork final : public Network {
 public:
  ImputingNetwork(Context& ctx, const Imputer& model, const Placement& nodes)
      : first_(ctx, GapWindows::inputs(std::ssize(model.data.features)), model.settings.hidden,
               "first"),
        head_(ctx, model.settings.hidden, std::ssize(model.data.features), "head") {
    include(Modules{first_, head_});
    // An untrained network interpolates.
    for (const Parameter& part : head_.parameters())
      part.value.assign(std::vector<float>(part.value.size()));
    if (!model.data.independent)
      include(nodes_.emplace(nodes, model.settings.hidden, "nodes", 0.2));
    const bool links = nodes_ && model.data.nodes() <= most_linked_nodes;
    for (int i = 0; i <= model.settings.layers; ++i) {
      if (i > 0) include(cells_.emplace_back(ctx, model.settings, "cells_" + std::to_string(i)));
      include(blocks_.emplace_back(ctx, model.settings, links, "block_" + std::to_string(i)));
    }
  }

  Predictions operator()(const Batch& batch, State& /*state*/) const override {
    Steps y = batch.inputs.map([&](const DeviceGraph& graph, const Tensor& x) {
      return nodes_ ? first_(x) + (*nodes_)(graph.placement(), x.dim(-2)) : first_(x);
    });
    for (std::size_t i = 0; i < blocks_.size(); ++i)
      y = blocks_[i](i > 0 ? cells_[i - 1](y) : y, nodes_);
    if (y.stacked().defined()) return head_(y.stacked());
    std::vector<Tensor> outputs(y.size());
    for (std::int64_t step = 0; step < y.size(); ++step) outputs[step] = head_(y.x(step));
    return outputs;
  }

 private:
  Linear first_, head_;
  std::optional<NodeEmbedding> nodes_;
  std::vector<Block> blocks_;
  std::vector<BothWays> cells_;
};

}  // namespace

std::unique_ptr<Network> make_imputing_network(const Imputer& model, const Placement& nodes) {
  return std::make_unique<ImputingNetwork>(nodes.context(), model, nodes);
}

}  // namespace halograph
