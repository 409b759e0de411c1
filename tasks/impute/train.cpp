#include <fmt/format.h>

#include <algorithm>

#include <halograph/core/ops.hpp>
#include <halograph/datasets/own_graphs.hpp>
#include <halograph/datasets/stored_parts.hpp>
#include <halograph/kernels/random.hpp>
#include <halograph/models/registry.hpp>

#include <halograph/tasks/impute/network.hpp>
#include "forecast/run_facts.hpp"
#include "forecast/run_job.hpp"
#include "impute/gap_windows.hpp"
#include "impute/job.hpp"
#include "saved_model.hpp"

namespace halograph {
namespace {

constexpr Sizes<ImputerSettings, 4> imputer_sizes{{{{"window", &ImputerSettings::window, 2, 4096},
                                                    {"hidden", &ImputerSettings::hidden, 1, 4096},
                                                    {"hops", &ImputerSettings::hops, 0, 16},
                                                    {"layers", &ImputerSettings::layers, 1, 16}}}};

/// Neighbouring windows are nearly alike, so an epoch draws only so many batches of them.
constexpr std::int64_t training_batches_at_most = 200;
constexpr std::int64_t validation_batches_at_most = 20;
/// Fewer training cells than this are learned by a smaller network, in fewer updates.
constexpr std::int64_t little_data = 50'000;

double loss_unit(const Imputer& model) {
  return model.data.features.size() == 1 ? typical_scale(model.units, 0) : 1;
}

void write_parts(Hdf5File& file, const Imputer& model) {
  imputer_sizes.write(file, model.settings);
  write_description(file, model.data);
  write_sequences(file, model.data.sequences);
  file.set("task/seen/until", model.seen_until);
  file.write("task/units/centre", model.units.centre);
  file.write("task/units/scale", model.units.scale);
  file.write("task/units/change", model.units.change);
  file.write("task/units/lowest", model.units.lowest);
}

/// All of a model that is known before it is trained.
Imputer describe(const Dataset& dataset, const ImputerSettings& settings) {
  Imputer model{settings, dataset, fit_units(dataset)};
  for (std::size_t i = 0; i < dataset.sequences.size(); ++i) {
    const Sequence& own = dataset.sequences[i];
    model.data.sequences[i] = {.name = own.name,
                               .node_ids = own.node_ids,
                               .graphs = own.graphs.fixed() ? own.graphs : Snapshots()};
    const Range test = steps_in(dataset, i, Part::test);
    if (!dataset.independent) model.seen_until = dataset.cadence.advance(own.start, test.begin);
    if (dataset.independent && test.size() == 0)
      model.seen_until = static_cast<std::int64_t>(i) + 1;
  }
  model.data.node_features.clear();
  model.data.covariates.clear();
  return model;
}

/// What the ranks of a process share.
struct ImputerSetup {
  std::shared_ptr<const Imputer> model;
  const Dataset& dataset;
  std::vector<Tracks> tracks;
  std::vector<Window> training;
  std::vector<Window> validation;
  bool little = false;
  int batch_size = 0;
};

class ImputeTask final : public Task {
 public:
  ImputeTask(Context& ctx, const ImputerSetup& setup, std::optional<PartitionBy> by)
      : setup_(setup),
        seed_(ctx.seed()),
        windows_(ctx, *setup.model, setup.dataset, setup.batch_size, by),
        network_(make_imputing_network(*setup.model, windows_.placement())),
        facts_(facts_of_data(ctx, setup.dataset)) {
    std::ranges::move(imputer_sizes.checked(setup.model->settings), std::back_inserter(facts_));
    facts_.emplace_back("`batch_size`", std::to_string(setup.batch_size));
  }

  [[nodiscard]] TaskInfo info() const override {
    const std::int64_t updates = training_batches(0).size();
    return {.name = impute_task,
            .recipe = {.learning_rate = 4e-3,
                       .weight_decay = 0.05,
                       .epochs = epochs_for(updates, 1, setup_.little ? 600 : 4000),
                       .warm_up = 0.5,
                       .average_decay = 1 - 1 / std::max(static_cast<double>(updates), 20.0),
                       .clip_norm = 1},
            .facts = facts_,
            .write = [model = setup_.model](Hdf5File& file) { write_parts(file, *model); },
            .loss_unit = loss_unit(*setup_.model),
            .nodes = windows_.own_nodes()};
  }
  [[nodiscard]] const Module& model() const override { return *network_; }
  [[nodiscard]] Batches training_batches(int epoch) const override {
    return windows_.with_hidden(setup_.tracks, setup_.training, Part::train,
                                kernels::mix(seed_, epoch), training_batches_at_most);
  }
  [[nodiscard]] Tensor loss(const Batch& batch, State& state) const override {
    Predictions corrections = (*network_)(batch, state);
    for (std::size_t i = 0; i < corrections.size(); ++i)
      corrections[i] = corrections[i] * batch.weights[i];
    return masked_mae(corrections, batch.targets);
  }
  /// It hides the same readings in every epoch, and under every seed.
  [[nodiscard]] std::optional<Validation> validate() const override {
    return mean_loss(windows_.with_hidden(setup_.tracks, setup_.validation, Part::validation, 0,
                                          validation_batches_at_most));
  }

 private:
  const ImputerSetup& setup_;
  std::uint64_t seed_;
  GapWindows windows_;
  std::unique_ptr<Network> network_;
  Facts facts_;
};

}  // namespace

ImputerTraining train_imputer(const Dataset& dataset, const ImputerOptions& options) {
  dataset.validate();
  require_signals(dataset);
  require_graph_before(dataset, Part::validation);
  std::int64_t cells = 0;
  for (std::size_t i = 0; i < dataset.sequences.size(); ++i)
    cells += steps_in(dataset, i, Part::train).size() * dataset.sequences[i].nodes();
  ImputerSettings settings = options.model;
  if (settings.hidden == 0) settings.hidden = cells < little_data ? 32 : 64;
  std::ignore = imputer_sizes.checked(settings);
  TrainerOptions of_trainer = options.trainer;
  if (!of_trainer.tell) of_trainer.tell = options.job.tell;
  Trainer trainer(of_trainer);

  const auto model = std::make_shared<const Imputer>(describe(dataset, settings));
  const JobPlan plan = plan_imputer(*model, dataset, cells, options.job);
  ImputerSetup setup{model, dataset, training_tracks(*model, dataset)};
  setup.training = GapWindows::windows_of(dataset, setup.tracks, Part::train, settings.window);
  setup.validation =
      GapWindows::windows_of(dataset, setup.tracks, Part::validation, settings.window);
  setup.little = cells < little_data;
  setup.batch_size = plan.batch_size;
  tell(options.job,
       fmt::format("Training an imputer on {} shard(s) x {} replica(s), in batches of {}.",
                   plan.grid.shards, plan.grid.replicas, plan.batch_size));
  if (setup.validation.empty())
    tell(options.job, "The validation part has no reading, so the last epoch is kept.");
  ImputerTraining training{
      *model,
      trainer.fit(
          plan.applied_to(options.job.launch),
          [&](Context& ctx) { return std::make_unique<ImputeTask>(ctx, setup, options.job.by); }),
      plan.batch_size};
  training.model.trained = std::exchange(training.fit.best, {});
  return training;
}

std::optional<double> Imputer::validation_mae() const {
  if (trained.best_epoch == 0) return std::nullopt;
  const double loss = trained.history.at(trained.best_epoch - 1).validation;
  return std::isnan(loss) ? std::nullopt : std::optional(loss * loss_unit(*this));
}

Imputer load_imputer(const std::filesystem::path& path) {
  const Hdf5File file = Hdf5File::open(path, model_format);
  TrainedWeights trained = read_weights_for(impute_task, file, path);
  const auto read = [&](const std::string& name) {
    return read_finite<double>(file, "task/units/" + name);
  };
  Imputer model{imputer_sizes.read(file),
                read_description(file),
                {read("centre"), read("scale"), read("change"), read("lowest")},
                file.number("task/seen/until"),
                std::move(trained)};
  model.data.sequences = read_sequences(file);
  for (Sequence& sequence : model.data.sequences) {
    if (!stays_in_file(sequence.graphs)) sequence.graphs = sequence.graphs.all();
  }
  const auto& [centre, scale, change, lowest] = model.units;
  const std::size_t features = model.data.features.size();
  const std::size_t rows = 1 + (model.data.independent ? 0 : model.data.sequences[0].nodes());
  if (features == 0 || centre.size() != rows * features || scale.size() != centre.size() ||
      change.size() != features || lowest.size() != features || std::ranges::min(scale) <= 0 ||
      std::ranges::min(change) <= 0)
    file.reject("its units do not fit its features and nodes");
  const ImputerSettings& settings = model.settings;
  if (std::size_t{1} * settings.layers * settings.hidden * settings.hidden * (settings.hops + 1) >
      count_values(model.trained.weights))
    file.reject("its settings describe a larger model than its weights do");
  return model;
}

}  // namespace halograph
