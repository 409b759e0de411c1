// A task of your own: tell which nodes a rumour has reached, from where it began and who has since
// talked to whom. The trainer adds early stopping, checkpoints and the model file.
//
//     own_task [DEVICES [SHARDS [MODEL.h5]]]        own_task cpu,cpu,cpu,cpu 2 rumours.h5

#include <iostream>
#include <random>

#include <halograph/halograph.hpp>

using namespace halograph;

/// Each sequence has its own nodes. In each step, every node hears from one other.
std::vector<std::vector<Frame>> simulate_rumours(int count, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<std::vector<Frame>> sequences(count, std::vector<Frame>(4));
  for (std::vector<Frame>& frames : sequences) {
    const std::size_t nodes = 8 + random() % 8;
    std::vector<float> knows(nodes);
    knows[0] = knows[1] = 1;
    for (Frame& frame : frames) {
      frame.x = &frame == frames.data() ? knows : std::vector<float>(nodes);
      frame.y = knows;
      frame.edge_index.resize(2 * nodes);  // All sources, then all targets.
      for (std::size_t node = 0; node < nodes; ++node) {
        const std::size_t source = random() % nodes;
        frame.edge_index[node] = static_cast<std::int64_t>(source);
        frame.edge_index[nodes + node] = static_cast<std::int64_t>(node);
        frame.y[node] = std::max(knows[node], knows[source]);
      }
      knows = frame.y;
    }
  }
  return sequences;
}

class Rumours : public Task {
 public:
  explicit Rumours(Context& ctx)
      : training_(ctx, simulate_rumours(48, 1), {.inputs = 1, .outputs = 1, .batch_size = 8}),
        validation_(ctx, simulate_rumours(16, 2), {.inputs = 1, .outputs = 1}),
        cell_(ctx, {.inputs = 1, .hidden = 16, .hops = 1}),
        head_(ctx, 16, 1) {}

  [[nodiscard]] TaskInfo info() const override {
    return {.name = "rumours",
            .recipe = {.learning_rate = 0.03, .epochs = 12},
            .facts = {{"the simulation's seeds", "1, 2"}}};
  }
  [[nodiscard]] const Module& model() const override { return model_; }
  [[nodiscard]] Batches training_batches(int epoch) const override {
    return training_.shuffled(epoch);
  }
  [[nodiscard]] Tensor loss(const Batch& batch, State& /*state*/) const override {
    std::vector<Tensor> logits;
    for (const Tensor& h : cell_.unroll(batch.inputs)) logits.push_back(head_(h));
    return masked_binary_cross_entropy(logits, batch.targets);
  }
  [[nodiscard]] std::optional<Validation> validate() const override {
    return mean_loss(validation_.in_order());
  }

 private:
  SequenceLoader training_;
  SequenceLoader validation_;
  DcrnnCell cell_;
  Linear head_;
  Modules model_{cell_, head_};
};

int main(int count, char** words) try {
  // So small a model gains nothing from TF32, and in fp32 all grids agree closely.
  const LaunchOptions where{.devices = count > 1 ? words[1] : "auto",
                            .shards = count > 2 ? std::stoi(words[2]) : 1,
                            .precision = Precision::fp32};
  // With a file, a run that was killed goes on when it is started again.
  Trainer trainer({.output = count > 3 ? words[3] : "", .resume = count > 3});
  const TrainedWeights best =
      trainer.fit(where, [](Context& ctx) { return std::make_unique<Rumours>(ctx); }).best;
  if (!is_main_process()) return 0;
  std::cout << "kept epoch " << best.best_epoch << ", with a validation cross-entropy of "
            << best.history[best.best_epoch - 1].validation << '\n';
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
