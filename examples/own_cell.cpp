// A recurrent cell of its own: a GRU whose gates hear from the neighbours by attention. Gradients,
// sharding and irregular batches come with the pieces that it is built from.
//
//     own_cell [DEVICES [DATA.h5]]        own_cell cuda:0,cuda:1 la.h5

#include <iostream>

#include <halograph/halograph.hpp>

using namespace halograph;

class AttentionGru : public Cell {
 public:
  AttentionGru(Context& ctx, std::int64_t inputs, std::int64_t hidden)
      : Cell("attention_gru", {.inputs = inputs, .outputs = hidden, .state = {hidden}}),
        gates_(ctx, {.inputs = inputs + hidden, .outputs = 2 * hidden}),
        candidate_(ctx, inputs + hidden, hidden) {
    include(Modules{gates_, candidate_});
  }

 private:
  std::vector<Tensor> run(const Steps& steps, State& state) const override {
    return each_step(steps, state, [&](const DeviceGraph& graph, const Tensor& x, State& now) {
      const auto gates = [&](const Tensor& both) { return gates_(graph, both); };
      return now[0] = gru_step(x, now[0], gates, std::cref(candidate_));
    });
  }

  GraphAttention gates_;
  Linear candidate_;
};

int main(int count, char** words) try {
  const Dataset dataset =
      count > 2 ? load_dataset(words[2]) : simulate_traffic({.side = 3, .days = 6});

  launch({.devices = count > 1 ? words[1] : "auto"}, [&](Context& ctx) {
    Windows windows(ctx, dataset, {.window = 4, .horizon = 6, .batch_size = 16});
    const AttentionGru cell(ctx, windows.inputs(), 16);
    const Linear head(ctx, cell.outputs(), windows.outputs());
    const auto model = [&](const Batch& batch) { return head(cell.unroll(batch.inputs).back()); };
    Adam adam({cell, head}, {.learning_rate = 0.02});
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
