// A layer of its own, straight on the halo exchange. It sends a message along each edge of a fixed
// graph, and gives the same result on any number of shards, by nodes or by edges.
//
//     halo_layer [DEVICES [DATA.h5]]        halo_layer cuda:0,cuda:1 la.h5

#include <iostream>

#include <halograph/halograph.hpp>

using namespace halograph;

/// y[t] = sum over the edges (s, t, w) of tanh(w (x[s] W + b))
class SaturatingSum : public Module {
 public:
  SaturatingSum(const DeviceGraph& graph, std::int64_t channels)
      : graph_(graph),
        linear_(graph.context(), channels, channels),
        // A shard's `edge_index` counts its own rows first, and then those of its halo.
        sources_(graph.context(), shard().source, shard().owned + std::ssize(shard().sources.halo)),
        targets_(graph.context(), shard().target,
                 shard().owned + std::ssize(shard().targets.halo)) {
    include(linear_);
    std::vector<double> weights;
    for (const std::int32_t edge : shard().edges)
      weights.push_back(graph.snapshot().edges()[edge].weight);
    weights_ = Tensor::from_rows(graph.context(), {std::ssize(weights), 1, 1}, weights);
  }

  Tensor operator()(const Tensor& x) const {
    const Tensor sent = sources_.gather(halo_exchange(graph_, linear_(x)));
    const Tensor messages = tanh(sent * broadcast(weights_, sent.shape()));
    return halo_sum(graph_, targets_.sum_into_rows(messages));
  }

 private:
  [[nodiscard]] const Shard& shard() const { return graph_.shard(); }

  DeviceGraph graph_;
  Linear linear_;
  RowIndex sources_;
  RowIndex targets_;
  Tensor weights_;
};

int main(int count, char** words) try {
  const Dataset dataset =
      count > 2 ? load_dataset(words[2]) : simulate_traffic({.side = 3, .days = 6});
  if (!dataset.regular()) throw Error("this example needs one series on a fixed graph");

  launch({.devices = count > 1 ? words[1] : "auto"}, [&](Context& ctx) {
    Windows windows(ctx, dataset, {.window = 4, .horizon = 6, .batch_size = 16});
    // With no hops a cell sees each node alone, so all that crosses edges is the new layer's.
    const GConvGru cell(ctx, {.inputs = windows.inputs(), .hidden = 16, .hops = 0});
    const SaturatingSum neighbours({windows.placement(), dataset.sequences[0].graphs[0]}, 16);
    const Linear head(ctx, 32, windows.outputs());
    const auto model = [&](const Batch& batch) {
      const Tensor own = cell.unroll(batch.inputs).back();
      return head(concat_channels({own, neighbours(own)}));
    };
    Adam adam({cell, neighbours, head}, {.learning_rate = 0.02});
    for (int epoch = 0; epoch < 8; ++epoch) {
      for (const Batch& batch : windows.train()) {
        adam.step([&] { return masked_mae(model(batch), batch.target()); });
      }
    }
    const Evaluation scores = windows.evaluate(Part::test, model);
    if (ctx.is_main()) std::cout << scores.verdict() << '\n';
  });
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
