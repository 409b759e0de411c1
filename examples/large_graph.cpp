// One large graph on shards, with a process for each. Given a checkpoint's name, it saves itself
// there after each epoch, and goes on from there when it is started again, on any number of shards.
//
//     mpirun -n 8 large_graph [DEVICES [DATA.h5 [CHECKPOINT]]]        DEVICES is auto or cpu

#include <iostream>

#include <halograph/halograph.hpp>

using namespace halograph;

int main(int count, char** words) try {
  // A file is only opened here. Each rank then reads its own nodes' readings.
  const Dataset dataset =
      count > 2 ? load_dataset(words[2]) : simulate_traffic({.side = 30, .days = 2});
  const std::filesystem::path checkpoint = count > 3 ? words[3] : "";

  // By default all ranks are shards.
  launch({.devices = count > 1 ? words[1] : "auto"}, [&](Context& ctx) {
    Windows windows(ctx, dataset, {.window = 4, .horizon = 2, .batch_size = 2});
    const GConvGru cell(ctx, {.inputs = windows.inputs(), .hidden = 32});
    const Linear head(ctx, cell.outputs(), windows.outputs());
    const auto model = [&](const Batch& batch) { return head(cell.unroll(batch.inputs).back()); };
    const Modules layers{cell, head};
    Adam adam(layers, {.learning_rate = 0.005});

    const auto nodes = ctx.all_gather(std::vector{windows.nodes()});
    for (std::size_t shard = 0; ctx.is_main() && shard < nodes.size(); ++shard)
      std::cout << "shard " << shard << " has " << nodes[shard][0] << " nodes\n";

    for (int epoch = checkpoint.empty() ? 0 : load_checkpoint(checkpoint, layers, adam); epoch < 3;
         ++epoch) {
      for (const Batch& batch : windows.train(epoch)) {
        adam.step([&] { return masked_mae(model(batch), batch.target()); });
      }
      if (!checkpoint.empty()) save_checkpoint(checkpoint, layers, adam, epoch + 1);
    }
    const Evaluation scores = windows.evaluate(Part::test, model);
    if (ctx.is_main()) std::cout << scores.verdict() << '\n';
  });
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
