#include <halograph/kernels/random.hpp>
#include <halograph/models/registry.hpp>

#include <halograph/tasks/links/network.hpp>
#include "forecast/run_facts.hpp"
#include "saved_model.hpp"

namespace halograph {
namespace {

constexpr Sizes<LinkSettings, 5> link_sizes{
    {{{"window", &LinkSettings::window, 1, 1024},
      {"hidden", &LinkSettings::hidden, 1, 1024},
      {"hops", &LinkSettings::hops, 0, 16},
      {"sources", &LinkSettings::sources, 1, INT32_MAX},
      {"negatives", &LinkSettings::negatives, 1, INT32_MAX}}}};

/// Those that have a link, and a step before them.
std::vector<std::int64_t> steps_with_links(const LinkHistory& history, Range part) {
  std::vector<std::int64_t> steps;
  for (std::int64_t step = std::max<std::int64_t>(part.begin, 1); step < part.end; ++step) {
    if (!history.links(step).empty()) steps.push_back(step);
  }
  return steps;
}

class LinkTask final : public Task {
 public:
  LinkTask(Context& ctx, const Dataset& dataset, LinkHistory history, LinkModel described,
           JobOptions job)
      : ctx_(ctx),
        history_(std::move(history)),
        described_(std::move(described)),
        job_(std::move(job)),
        training_(steps_with_links(history_, steps_in(dataset, 0, Part::train))),
        validation_(steps_with_links(history_, steps_in(dataset, 0, Part::validation))),
        network_(ctx, described_.settings),
        facts_(facts_of_data(ctx, dataset)) {
    if (training_.empty()) throw Error("the training part has no link after its first step");
    std::ranges::move(link_sizes.checked(described_.settings), std::back_inserter(facts_));
    facts_.emplace_back("`batch_size`", std::to_string(job_.batch_size));
  }

  [[nodiscard]] TaskInfo info() const override {
    const auto write = [model = described_](Hdf5File& file) {
      link_sizes.write(file, model.settings);
      file.set("task/seen/until", model.seen_until);
      file.set("task/seen/step", model.step);
    };
    return {.name = links_task,
            .recipe = {.learning_rate = 0.01,
                       .epochs = epochs_for(training_batches(0).size(), 5, 500),
                       .average_decay = 0.95,
                       .clip_norm = 1},
            .facts = facts_,
            .write = write};
  }
  [[nodiscard]] const Module& model() const override { return network_; }
  [[nodiscard]] Batches training_batches(int epoch) const override {
    return sampled(training_, kernels::mix(ctx_.seed(), epoch)).shuffled(epoch);
  }
  [[nodiscard]] Tensor loss(const Batch& batch, State& /*state*/) const override {
    return masked_binary_cross_entropy(network_(batch), batch.target());
  }
  /// It has the same negatives in every epoch.
  [[nodiscard]] std::optional<Validation> validate() const override {
    return mean_loss(sampled(validation_, 0).in_order());
  }

 private:
  [[nodiscard]] SequenceLoader sampled(const std::vector<std::int64_t>& steps,
                                       std::uint64_t key) const {
    const LinkSettings& settings = described_.settings;
    return link_loader(ctx_, settings, job_, std::ssize(steps), [&, key](std::int64_t index) {
      const std::int64_t step = steps[index];
      return history_.frames(
          step, settings.window,
          history_.sample(step, settings.sources, settings.negatives, kernels::mix(key, step)));
    });
  }

  Context& ctx_;
  LinkHistory history_;
  LinkModel described_;
  JobOptions job_;
  std::vector<std::int64_t> training_;
  std::vector<std::int64_t> validation_;
  LinkNetwork network_;
  Facts facts_;
};

}  // namespace

LinkModel train_links(const Dataset& dataset, const LinkOptions& options) {
  std::ignore = link_sizes.checked(options.model);
  const LinkHistory history(dataset);
  const Dataset data = with_steps(dataset);
  LinkModel model{
      options.model,
      dataset.cadence.advance(dataset.sequences[0].start, steps_in(data, 0, Part::test).begin),
      dataset.cadence.describe()};
  const auto make = [&](Context& ctx) {
    return std::make_unique<LinkTask>(ctx, data, history, model, options.job);
  };
  model.trained = Trainer(options.trainer).fit(options.job.launch, make).best;
  return model;
}

LinkModel load_link_model(const std::filesystem::path& path) {
  const Hdf5File file = Hdf5File::open(path, model_format);
  TrainedWeights trained = read_weights_for(links_task, file, path);
  return {link_sizes.read(file), file.number("task/seen/until"), file.text("task/seen/step"),
          std::move(trained)};
}

}  // namespace halograph
