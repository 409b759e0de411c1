#include "forecast/model_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include <halograph/datasets/own_graphs.hpp>
#include <halograph/datasets/stored_parts.hpp>
#include <halograph/models/registry.hpp>
#include <halograph/models/settings_file.hpp>
#include <halograph/nn/own_weights.hpp>
#include <halograph/tasks/forecast/open_model.hpp>
#include <halograph/train/model_file.hpp>

#include "forecast/scores/rules.hpp"
#include "forecast/series/node_profiles.hpp"
#include "forecast/series/scaling.hpp"

namespace halograph {
namespace {

void write_run(Hdf5File& file, const RunRecord& run) {
  file.set("training/run/batch_size", run.batch_size);
  file.set("training/run/seen/begin", run.seen.begin);
  file.set("training/run/seen/end", run.seen.end);
  file.write("training/run/fingerprints", run.fingerprints);
  if (run.trained_until) file.set("training/run/trained/until", *run.trained_until);
  const TrainedWeights& first = run.before_refit;
  if (first.history.empty()) return;
  write_history(file, "training/before_refit", first);
  file.set("training/before_refit/updates", first.updates);
}

void write_split(Hdf5File& file, const Split& split) {
  file.write("split/shares", std::vector{split.train, split.validation});
  if (split.times) file.write("split/times", std::vector(split.times->begin(), split.times->end()));
}

Split read_split(const Hdf5File& file) {
  if (!file.has("split")) return {};
  const std::vector<double> shares = read_finite<double>(file, "split/shares");
  const auto times = file.has("split/times") ? file.read<std::int64_t>("split/times")
                                             : std::vector<std::int64_t>();
  if (shares.size() != 2 || std::ranges::min(shares) < 0 || std::ranges::max(shares) > 1 ||
      (!times.empty() && (times.size() != 2 || times[0] > times[1])))
    file.reject("its split is not two shares or two times");
  Split split{shares[0], shares[1]};
  if (!times.empty()) split.times = {times[0], times[1]};
  return split;
}

void read_run(const Hdf5File& file, RunRecord& run) {
  run.batch_size = read_size(file, "training/run/batch_size", 0);
  if (file.has("training/run/seen"))
    run.seen = {file.number("training/run/seen/begin"), file.number("training/run/seen/end")};
  if (file.has("training/run/fingerprints"))
    run.fingerprints = file.read<std::int32_t>("training/run/fingerprints");
  if (file.has("training/run/trained"))
    run.trained_until = file.number("training/run/trained/until");
  if (!file.has("training/before_refit")) return;
  read_history(file, "training/before_refit", run.before_refit);
  run.before_refit.updates = file.number("training/before_refit/updates");
}

/// A profile is a row of its fields, in their order.
using ProfileRow = std::array<double, sizeof(Profile) / sizeof(double)>;
static_assert(ProfileRow().size() == 14, "files hold these columns");

void write_profiles(Hdf5File& file, const std::string& name, const std::vector<Profile>& profiles) {
  write_rows(file, name, std::ssize(profiles), std::ssize(ProfileRow()),
             [&](std::int64_t index, std::span<double> row) {
               std::ranges::copy(std::bit_cast<ProfileRow>(profiles[index]), row.begin());
             });
}

std::vector<Profile> as_profiles(const Hdf5File& file, const std::vector<double>& rows) {
  if (std::ranges::any_of(rows, [](double value) { return std::isnan(value); }))
    file.reject("its scaler holds NaN");
  std::vector<Profile> profiles;
  ProfileRow row{};
  for (std::size_t first = 0; first + row.size() <= rows.size(); first += row.size()) {
    std::copy_n(&rows[first], row.size(), row.begin());
    profiles.push_back(std::bit_cast<Profile>(row));
  }
  return profiles;
}

void write_scaler(Hdf5File& file, const Scaler& scaler) {
  file.write("scaler/mean", scaler.mean);
  file.write("scaler/scale", scaler.scale);
  if (!scaler.fixed()) write_profiles(file, "scaler/features", scaler.features);
  if (!scaler.nodes.empty()) write_profiles(file, "scaler/nodes", scaler.nodes);
  if (scaler.rules) scaler.rules->write(file);
}

Scaler open_scaler(const Hdf5File& file, const Dataset& data) {
  Scaler scaler{read_finite<double>(file, "scaler/mean"),
                read_finite<double>(file, "scaler/scale")};
  if (file.has("scaler/features"))
    scaler.features = as_profiles(file, file.read<double>("scaler/features"));
  if (file.has("scaler/nodes")) {
    const std::int64_t features = std::ssize(scaler.features);
    const Sequence& series = data.sequences[0];
    const auto rows =
        open_rows(file, "scaler/nodes", series.nodes() * features, std::ssize(ProfileRow()));
    const auto read = [file, rows, features](Range nodes) {
      return as_profiles(file, rows({nodes.begin * features, nodes.end * features}));
    };
    scaler.stored = std::make_shared<const StoredProfiles>(StoredProfiles{series.node_ids, read});
    // Damage is found now, and not in the middle of a job.
    each_profiles(scaler, [](std::span<const Profile> /*profiles*/) {});
  }
  try {
    require_scaler(scaler, std::max<std::size_t>(data.features.size(), 1));
  } catch (const Error&) {
    file.reject("its scaler does not fit its features and nodes");
  }
  return scaler;
}

/// The network is built from the settings before the weights are compared with it. So sizes that
/// the weights cannot account for are refused here, before they cost any memory.
void require_sizes_of_weights(const Hdf5File& file, const TrainedModel& model) {
  // A model that is not registered cannot be built at all.
  if (!is_registered(model.settings.name)) return;
  std::int64_t widest = 64;
  for (const Weight& weight : model.weights) {
    for (const std::int64_t extent : weight.shape)
      widest = std::max(widest, weight.values.empty() && !weight.stored ? 0 : extent);
  }
  const ModelTraits traits = traits_of(model.settings);
  const int members = std::max(model.settings.members, 1);
  if (members > std::ssize(model.weights) || traits.longest_axis > widest ||
      members * traits.least_parameters > static_cast<double>(model.parameter_count()))
    file.reject("its settings describe a larger model than its weights do");
}

}  // namespace

std::optional<double> TrainedModel::validation_mae() const {
  const std::vector<EpochLoss>& epochs = refitted() ? run.before_refit.history : history;
  const int best = refitted() ? run.before_refit.best_epoch : best_epoch;
  if (best == 0 || std::isnan(epochs.at(best - 1).validation)) return std::nullopt;
  return epochs[best - 1].validation * loss_unit();
}

TrainedModel with_weights(TrainedModel model, TrainedWeights trained) {
  model.weights = std::move(trained.weights);
  model.history = std::move(trained.history);
  model.best_epoch = trained.best_epoch;
  model.run.facts = std::move(trained.facts);
  model.run.updates = trained.updates;
  return model;
}

void write_forecast_parts(Hdf5File& file, const TrainedModel& model) {
  write_settings(file, model.settings);
  write_scaler(file, model.scaler);
  model.timetable.write(file);
  write_description(file, model.data);
  write_sequences(file, model.data.sequences);
  write_attributes(file, model.data);
  write_split(file, model.data.split);
  write_run(file, model.run);
}

void save_model(const TrainedModel& model, const std::filesystem::path& path) {
  Hdf5File::create(path, model_format, [&](Hdf5File& file) {
    write_trained_weights(file, {forecast_task, model.weights, model.history, model.best_epoch,
                                 model.run.facts, model.run.updates});
    write_forecast_parts(file, model);
  });
}

TrainedModel open_model(const std::filesystem::path& path) {
  const Hdf5File file = Hdf5File::open(path, model_format);
  TrainedWeights trained = open_trained_weights(file);
  if (trained.task != forecast_task) {
    throw Error(fmt::format("{} is a model for the task '{}', not for forecasting", path.string(),
                            trained.task));
  }
  TrainedModel model = with_weights(
      {.settings = read_settings(file), .data = read_description(file)}, std::move(trained));
  if (std::int64_t{model.settings.targets} + model.settings.known > std::ssize(model.data.features))
    file.reject("it has more targets and known features than features");
  model.data.sequences = read_sequences(file);
  read_attributes(file, model.data);
  for (const Sequence& sequence : model.data.sequences) {
    if (sequence.node_features.size() != sequence.node_ids.size() * model.data.node_features.size())
      file.reject("its node features do not fit its nodes");
  }
  model.data.split = read_split(file);
  // Only for a very large graph does a loaded model keep its file open. Training may still replace
  // that.
  for (Sequence& sequence : model.data.sequences) {
    if (!stays_in_file(sequence.graphs)) sequence.graphs = sequence.graphs.all();
  }
  require_sizes_of_weights(file, model);
  model.scaler = open_scaler(file, model.data);
  if (file.has("rules")) {
    model.scaler.rules =
        Rules::read(file, std::ssize(ids_of(model.scaler)), std::ssize(model.targets()));
  }
  model.settings.own_units = !model.scaler.fixed();
  model.timetable = Timetable::read(file);
  if (file.has("training/run")) read_run(file, model.run);
  return model;
}

void read_whole(TrainedModel& model) {
  read_whole(model.weights);
  Scaler& scaler = model.scaler;
  if (!scaler.stored) return;
  scaler.node_ids = ids_of(scaler);
  scaler.nodes.reserve(scaler.node_ids.size() * scaler.features.size());
  each_profiles(scaler, [&](std::span<const Profile> some) {
    scaler.nodes.insert(scaler.nodes.end(), some.begin(), some.end());
  });
  scaler.stored.reset();
}

TrainedModel load_model(const std::filesystem::path& path) {
  TrainedModel model = open_model(path);
  read_whole(model);
  return model;
}

}  // namespace halograph
