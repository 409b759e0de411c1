// Traffic forecasting with a model of its own, on a dataset file or on simulated streets.
//
//     traffic [DEVICES [DATA.h5]]        traffic cuda:0,cuda:1 la.h5

#include <iostream>

#include <halograph/halograph.hpp>

using namespace halograph;

/// A recurrent graph cell, and a head of two layers.
class TrafficModel : public Module {
 public:
  TrafficModel(Context& ctx, const Windows& windows)
      : cell_(ctx, {.inputs = windows.inputs(), .hidden = 16, .hops = 2}),
        inner_(ctx, 16, 32),
        head_(ctx, 32, windows.outputs()) {
    include(Modules{cell_, inner_, head_});
  }

  Tensor operator()(const Batch& batch) const {
    const Tensor state = cell_.unroll(batch.inputs).back();
    return head_(dropout(batch.inputs.graph(0).placement(), relu(inner_(state)), 0.1));
  }

 private:
  GConvGru cell_;
  Linear inner_;
  Linear head_;
};

int main(int count, char** words) try {
  const Dataset dataset = count > 2 ? load_dataset(words[2]) : simulate_traffic();

  // Every rank runs this function on its own shard of the graph.
  launch({.devices = count > 1 ? words[1] : "auto"}, [&](Context& ctx) {
    Windows windows(ctx, dataset, {.window = 12, .horizon = 6, .batch_size = 32});
    const TrafficModel model(ctx, windows);
    Adam adam({model}, {.learning_rate = 0.01, .clip_norm = 5});
    for (int epoch = 0; epoch < 5; ++epoch) {
      for (const Batch& batch : windows.train()) {
        adam.step([&] { return masked_mae(model(batch), batch.target()); });
      }
    }
    const Evaluation scores = windows.evaluate(Part::test, model);
    if (!ctx.is_main()) return;
    std::cout << "test MAE " << scores.model.overall().mae().value() << ", last value "
              << scores.baseline("last_value").overall().mae().value() << '\n';
  });
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
