#include <fmt/format.h>

#include <cmath>

#include <halograph/nn/activations.hpp>
#include <halograph/nn/dense_graph.hpp>
#include <halograph/nn/dropout.hpp>
#include <halograph/nn/embeddings.hpp>
#include <halograph/nn/graph_gru.hpp>
#include <halograph/nn/linear.hpp>
#include <halograph/parallel/pooling.hpp>

#include "network.hpp"

// Diffusion GRUs read the window, with an embedding of each node in their gates. The head reads the
// last state's diffusions, the embedding and what is known of the horizon. In each of its blocks a
// node hears from its neighbours, and from the whole graph.
namespace halograph {
namespace {

constexpr int block_count = 2;
constexpr std::int64_t message_channels = 32;
constexpr double dropout_rate = 0.1;
constexpr double embedding_bound = 0.2;
/// Lets a learned graph become selective within a few epochs.
constexpr double sharpness = 5;

Tensor activate(const DeviceGraph& graph, const Tensor& x) {
  return dropout(graph.placement(), relu(x), dropout_rate);
}

CellStack make_cells(const NetworkPlan& plan) {
  const ModelSettings& settings = plan.settings;
  std::vector<std::shared_ptr<const Cell>> cells;
  for (int layer = 1; layer <= settings.layers; ++layer) {
    cells.push_back(std::make_shared<DcrnnCell>(
        plan.nodes.context(),
        FilterCell::Options{layer == 1 ? plan.channels.inputs() : settings.hidden, settings.hidden,
                            settings.hops, fmt::format("{}cell_{}", plan.prefix, layer),
                            layer == 1 ? settings.embedding : 0}));
  }
  return CellStack(cells);
}

/// Adds what a node hears along the edges, and over a learned graph or else as the mean of all
/// nodes.
class Block : public Module {
 public:
  Block(const NetworkPlan& plan, const std::string& name)
      : filter_{Basis::diffusion, plan.settings.hops},
        send_(plan.nodes.context(), plan.settings.width, message_channels, name + ".send"),
        receive_(plan.nodes.context(), (filter_.terms() + 1) * message_channels,
                 plan.settings.width, name + ".receive") {
    include(Modules{send_, receive_});
    const ModelSettings& settings = plan.settings;
    if (settings.links == 0) return;
    include(targets_.emplace(plan.nodes.context(), settings.embedding, settings.links,
                             name + ".target"));
    // No bias: it would shift all of a softmax's inputs alike.
    sources_ =
        add_parameter(plan.nodes.context(), name + ".source.weight",
                      {settings.embedding, settings.links}, 1 / std::sqrt(settings.embedding));
  }

  [[nodiscard]] std::optional<DenseGraph> links(const std::optional<NodeEmbedding>& nodes) const {
    if (!nodes || !targets_) return std::nullopt;
    return DenseGraph(nodes->placement(), sharpness * (*targets_)(nodes->weight()),
                      matmul(nodes->weight(), sources_), softmax);
  }

  Tensor operator()(const DeviceGraph& graph, const std::optional<DenseGraph>& links,
                    const Tensor& x) const {
    const Tensor messages = send_(x);
    const Tensor near = expand(graph, filter_, messages);
    const auto over_links = [&](const Tensor& samples) { return links->propagate(samples); };
    const Tensor far = links ? links->as_one_graph(graph.placement(), messages, over_links)
                             : unpool(graph, pool_mean(graph, messages));
    return x + activate(graph, receive_(concat_channels({near, far})));
  }

 private:
  Filter filter_;
  Linear send_;
  Linear receive_;
  std::optional<Linear> targets_;
  Tensor sources_;
};

class DefaultNetwork final : public Network {
 public:
  DefaultNetwork(Context& ctx, const NetworkPlan& plan, const ModelSettings& settings)
      : cells_(make_cells(plan)),
        filter_{Basis::diffusion, settings.hops},
        first_(ctx, filter_.terms() * settings.hidden + plan.channels.ahead() + settings.embedding,
               settings.width, plan.prefix + "first"),
        last_(ctx, settings.width, settings.width, plan.prefix + "last"),
        head_(make_head(plan, settings.width)) {
    include(Modules{cells_, first_, last_, head_});
    if (settings.embedding > 0)
      include(
          nodes_.emplace(plan.nodes, settings.embedding, plan.prefix + "nodes", embedding_bound));
    for (int i = 1; i <= block_count; ++i)
      include(blocks_.emplace_back(plan, fmt::format("{}block_{}", plan.prefix, i)));
  }

  [[nodiscard]] std::size_t state_size() const override { return cells_.state_size(); }

  std::vector<Tensor> operator()(const Batch& batch, State& state) const override {
    Steps steps = batch.inputs;
    if (nodes_) steps = steps.with_statics((*nodes_)(steps.widest().placement(), steps.batch()));
    const std::vector<Tensor> states = cells_.unroll(steps, state);
    std::vector<std::optional<DenseGraph>> links;
    links.reserve(blocks_.size());
    for (const Block& block : blocks_) links.push_back(block.links(nodes_));
    std::vector<Tensor> outputs;
    for (std::int64_t i = 0; i < std::ssize(batch.targets); ++i) {
      const DeviceGraph& graph = steps.graph(batch.step_of_target(i));
      const Tensor& h = states[batch.step_of_target(i)];
      std::vector<Tensor> parts = {expand(graph, filter_, h), batch.ahead.at(i)};
      if (nodes_) parts.push_back(slice(steps.statics(), 0, h.dim(0)));
      Tensor y = activate(graph, first_(concat_channels(parts)));
      for (std::size_t k = 0; k < blocks_.size(); ++k) y = blocks_[k](graph, links[k], y);
      outputs.push_back(head_(activate(graph, last_(y))));
    }
    return outputs;
  }

 private:
  CellStack cells_;
  Filter filter_;
  Linear first_;
  Linear last_;
  Linear head_;
  std::optional<NodeEmbedding> nodes_;
  std::vector<Block> blocks_;
};

}  // namespace

std::unique_ptr<Network> make_default_network(const NetworkPlan& plan) {
  return std::make_unique<DefaultNetwork>(plan.nodes.context(), plan, plan.settings);
}

}  // namespace halograph
