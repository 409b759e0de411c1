#include <halograph/tasks/classify/network.hpp>

#include <halograph/nn/activations.hpp>
#include <halograph/nn/graph_gru.hpp>
#include <halograph/parallel/edges.hpp>
#include <halograph/parallel/pooling.hpp>
#include <halograph/parallel/rows.hpp>

// Each edge makes a message of its ends' inputs and its own. A GRU reads a node's inputs with the
// mean and the largest of its messages. What is classified is read from the states.
namespace halograph {
namespace {

/// What the head reads, in multiples of `hidden`.
int parts_for(TargetsOf targets) {
  if (targets == TargetsOf::nodes) return 1;
  return targets == TargetsOf::graphs ? 2 : (targets == TargetsOf::edges ? 3 : 4);
}

class ClassifyingNetwork final : public Network {
 public:
  ClassifyingNetwork(Context& ctx, const ClassifierSettings& sizes)
      : targets_(sizes.targets),
        edge_inputs_(sizes.edge_inputs > 0),
        message_(ctx, 2 * sizes.inputs + sizes.edge_inputs, sizes.hidden, "message"),
        input_(ctx, sizes.inputs + 2 * sizes.hidden, sizes.hidden, "input"),
        cell_(ctx, {sizes.hidden, sizes.hidden, sizes.hops, "cell"}),
        last_(ctx, parts_for(targets_) * sizes.hidden, sizes.hidden, "last"),
        head_(ctx, sizes.hidden, sizes.classes, "head") {
    include(Modules{message_, input_, cell_, last_, head_});
  }

  Predictions operator()(const Batch& batch, State& /*state*/) const override {
    std::vector<Tensor> messages;
    std::vector<Tensor> inputs;
    for (std::int64_t step = 0; step < batch.inputs.size(); ++step) {
      const DeviceGraph& graph = batch.inputs.graph(step);
      const Tensor x = batch.inputs.x(step);
      std::vector<Tensor> parts = {at_sources(graph, x), at_targets(graph, x)};
      if (edge_inputs_) parts.push_back(graph.edge_features());
      const Tensor& sent = messages.emplace_back(relu(message_(concat_channels(parts))));
      inputs.push_back(relu(
          input_(concat_channels({x, mean_at_targets(graph, sent), max_at_targets(graph, sent)}))));
    }
    std::vector<Tensor> y = cell_.unroll(batch.inputs.with(inputs));
    for (std::int64_t step = 0; step < std::ssize(y); ++step) {
      const DeviceGraph& graph = batch.inputs.graph(step);
      const Tensor h = y[step] + inputs[step];
      if (targets_ == TargetsOf::nodes) {
        y[step] = h;
      } else if (targets_ == TargetsOf::edges) {
        y[step] = concat_channels({at_sources(graph, h), at_targets(graph, h), messages[step]});
      } else {
        y[step] = concat_channels({pool_mean(graph, h), pool_max(graph, h)});
      }
    }
    // The mean over time remembers the nodes that have left.
    const std::vector<Tensor> means =
        targets_ == TargetsOf::sequences ? running_means(y) : std::vector<Tensor>();
    for (std::size_t step = 0; step < y.size(); ++step)
      y[step] =
          head_(relu(last_(means.empty() ? y[step] : concat_channels({y[step], means[step]}))));
    return y;
  }

 private:
  TargetsOf targets_;
  bool edge_inputs_;
  Linear message_;
  Linear input_;
  DcrnnCell cell_;
  Linear last_;
  Linear head_;
};

}  // namespace

std::vector<Tensor> running_means(const std::vector<Tensor>& pooled) {
  std::vector<Tensor> means;
  means.reserve(pooled.size());
  Tensor total;
  for (const Tensor& now : pooled) {
    total = total.defined() ? first_rows(total, now.dim(0)) + now : now;
    means.push_back(total / static_cast<double>(means.size() + 1));
  }
  return means;
}

std::unique_ptr<Network> make_classifying_network(Context& ctx,
                                                  const ClassifierSettings& settings) {
  if (!settings.network) return std::make_unique<ClassifyingNetwork>(ctx, settings);
  std::unique_ptr<Network> own = settings.network(ctx);
  if (!own) throw OptionError("network", "returned none");
  return own;
}

}  // namespace halograph
