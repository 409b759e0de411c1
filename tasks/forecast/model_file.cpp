#include "forecast/model_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include <halograph/datasets/stored_parts.hpp>

#include "forecast/windows/scaling.hpp"

namespace halograph {
namespace {

std::string group_of(std::int64_t sequence) { return fmt::format("sequences/{}", sequence); }

int read_size(const Hdf5File& file, const std::string& name, int least) {
  const std::int64_t value = file.number(name);
  if (value < least || value > std::numeric_limits<int>::max()) {
    file.reject(fmt::format("{} is {}", name, value));
  }
  return static_cast<int>(value);
}

template <class T>
std::vector<T> read_finite(const Hdf5File& file, const std::string& name) {
  std::vector<T> values = file.read<T>(name);
  if (!std::all_of(values.begin(), values.end(), [](T value) { return std::isfinite(value); })) {
    file.reject(name + " holds NaN or infinity");
  }
  return values;
}

/// These and the quantiles are all there, or all have their defaults.
constexpr std::array<std::pair<const char*, int ModelSettings::*>, 8> optional_settings = {
    {{"settings/layers", &ModelSettings::layers},
     {"settings/members", &ModelSettings::members},
     {"settings/targets", &ModelSettings::targets},
     {"settings/known", &ModelSettings::known},
     {"settings/edge_types", &ModelSettings::edge_types},
     {"settings/width", &ModelSettings::width},
     {"settings/embedding", &ModelSettings::embedding},
     {"settings/links", &ModelSettings::links}}};

void write_sequences(Hdf5File& file, const std::vector<Sequence>& sequences) {
  file.set("sequences/count", std::ssize(sequences));
  for (std::int64_t i = 0; i < std::ssize(sequences); ++i) {
    file.set(group_of(i) + "/name", sequences[i].name);
    file.write_strings(group_of(i) + "/node_ids", sequences[i].node_ids);
    write_locations(file, group_of(i) + "/locations", sequences[i].locations);
    if (!sequences[i].graphs.empty())
      write_graphs(file, group_of(i) + "/graph", sequences[i].graphs);
  }
}

std::vector<Sequence> read_sequences(const Hdf5File& file) {
  std::vector<Sequence> sequences;
  for (int i = 0, count = read_size(file, "sequences/count", 1); i < count; ++i) {
    const std::string group = group_of(i);
    Sequence sequence{.name = file.text(group + "/name"),
                      .node_ids = file.read_strings(group + "/node_ids"),
                      .locations = read_locations(file, group + "/locations")};
    if (file.has(group + "/graph")) {
      sequence.graphs = read_graphs(file, group + "/graph", sequence.nodes());
    }
    sequences.push_back(std::move(sequence));
  }
  return sequences;
}

void write_run(Hdf5File& file, const RunRecord& run) {
  std::vector<std::string> words;
  for (const auto& [name, value] : run.facts) words.insert(words.end(), {name, value});
  file.write_strings("training/run/facts", words);
  file.set("training/run/batch_size", run.batch_size);
  file.set("training/run/updates", run.updates);
  file.set("training/run/seen/begin", run.seen.begin);
  file.set("training/run/seen/end", run.seen.end);
  file.write("training/run/fingerprints", run.fingerprints);
}

RunRecord read_run(const Hdf5File& file) {
  RunRecord run{
      {}, read_size(file, "training/run/batch_size", 0), file.number("training/run/updates")};
  const std::vector<std::string> words = file.read_strings("training/run/facts");
  for (std::size_t i = 0; i + 1 < words.size(); i += 2)
    run.facts.emplace_back(words[i], words[i + 1]);
  if (file.has("training/run/seen"))
    run.seen = {file.number("training/run/seen/begin"), file.number("training/run/seen/end")};
  if (file.has("training/run/fingerprints"))
    run.fingerprints = file.read<std::int32_t>("training/run/fingerprints");
  return run;
}

/// A profile is a row of its fields, in their order.
using ProfileRow = std::array<double, sizeof(Profile) / sizeof(double)>;
static_assert(ProfileRow().size() == 14, "files hold these columns");

void write_profiles(Hdf5File& file, const std::string& name, const std::vector<Profile>& profiles) {
  std::vector<double> rows;
  for (const Profile& profile : profiles) {
    const auto row = std::bit_cast<ProfileRow>(profile);
    rows.insert(rows.end(), row.begin(), row.end());
  }
  file.write(name, rows, {std::ssize(profiles), std::ssize(ProfileRow())});
}

std::vector<Profile> read_profiles(const Hdf5File& file, const std::string& name) {
  const std::vector<double> rows = file.read<double>(name);
  if (std::ranges::any_of(rows, [](double value) { return std::isnan(value); }))
    file.reject(name + " holds NaN");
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
}

Scaler read_scaler(const Hdf5File& file, const Dataset& data) {
  Scaler scaler{read_finite<double>(file, "scaler/mean"),
                read_finite<double>(file, "scaler/scale")};
  if (file.has("scaler/features")) scaler.features = read_profiles(file, "scaler/features");
  if (file.has("scaler/nodes")) {
    scaler.node_ids = data.sequences[0].node_ids;
    scaler.nodes = read_profiles(file, "scaler/nodes");
  }
  try {
    require_scaler(scaler, std::max<std::size_t>(data.features.size(), 1));
  } catch (const Error&) {
    file.reject("its scaler does not fit its features and nodes");
  }
  return scaler;
}

std::vector<EpochLoss> read_history(const Hdf5File& file) {
  const auto losses = file.read<double>("training/losses");
  const auto weighted = file.has("training/weighted") ? file.read<double>("training/weighted")
                                                      : std::vector<double>();
  std::vector<EpochLoss> history;
  for (std::size_t i = 0; 2 * i + 1 < losses.size(); ++i)
    history.push_back(
        {losses[2 * i], losses[2 * i + 1], i < weighted.size() ? weighted[i] : losses[2 * i + 1]});
  return history;
}

/// The network is built from the settings before the weights are compared with it. So sizes that
/// the weights cannot account for are refused here, before they cost any memory.
void require_sizes_of_weights(const Hdf5File& file, const TrainedModel& model) {
  const ModelSettings& settings = model.settings;
  std::int64_t widest = 64;
  for (const Weight& weight : model.weights) {
    for (const std::int64_t extent : weight.shape)
      widest = std::max(widest, weight.values.empty() ? 0 : extent);
  }
  const double cells = 1.0 * settings.layers * std::max(settings.members, 1);
  const double filters =
      settings.has_hops() ? cells * settings.hidden * settings.hidden * settings.hops : 0;
  const int longest =
      std::max({settings.hidden, settings.size.horizon, settings.width, settings.embedding,
                settings.links, settings.name == "lrgcn" ? settings.edge_types : 0});
  if (cells > static_cast<double>(model.weights.size()) || longest > widest ||
      filters > static_cast<double>(model.parameter_count()))
    file.reject("its settings describe a larger model than its weights do");
}

}  // namespace

void write_stored_weights(Hdf5File& file, const std::string& group,
                          const std::vector<Weight>& weights) {
  std::vector<std::string> names;
  for (const Weight& weight : weights) {
    if (!weight.finite())
      throw Error(fmt::format("{} holds NaN or infinity, so it is not saved", weight.name));
    names.push_back(weight.name);
    file.write(fmt::format("{}weights/{}", group, weight.name), weight.values, weight.shape);
  }
  file.write_strings(group + "weight_names", names);
}

std::vector<Weight> read_stored_weights(const Hdf5File& file, const std::string& group) {
  std::vector<Weight> weights;
  for (const std::string& name : file.read_strings(group + "weight_names")) {
    const std::string array = fmt::format("{}weights/{}", group, name);
    weights.push_back({name, file.extents(array), read_finite<float>(file, array)});
  }
  return weights;
}

void write_model(Hdf5File& file, const TrainedModel& model) {
  const ModelSettings& settings = model.settings;
  file.set("settings/model", settings.name);
  file.set("settings/hidden", settings.hidden);
  file.set("settings/hops", settings.hops);
  file.set("settings/window", settings.size.window);
  file.set("settings/horizon", settings.size.horizon);
  file.set("settings/carry_state", settings.carry_state ? 1 : 0);
  for (const auto& [name, field] : optional_settings) file.set(name, settings.*field);
  file.write("quantiles", settings.quantiles);
  if (settings.bounds)
    file.write("bounds", std::vector{settings.bounds->low, settings.bounds->high});
  write_scaler(file, model.scaler);
  model.timetable.write(file);
  write_description(file, model.data);
  write_sequences(file, model.data.sequences);

  write_stored_weights(file, "", model.weights);

  std::vector<double> losses;
  std::vector<double> weighted;
  for (const EpochLoss& epoch : model.history) {
    losses.insert(losses.end(), {epoch.training, epoch.validation});
    weighted.push_back(epoch.weighted);
  }
  file.write("training/losses", losses, {std::ssize(model.history), 2});
  file.write("training/weighted", weighted);
  file.set("training/best_epoch", model.best_epoch);
  write_run(file, model.run);
}

TrainedModel read_model(const Hdf5File& file) {
  TrainedModel model{.settings = {.name = file.text("settings/model"),
                                  .hidden = read_size(file, "settings/hidden", 1),
                                  .hops = read_size(file, "settings/hops", 0),
                                  .size = {read_size(file, "settings/window", 1),
                                           read_size(file, "settings/horizon", 1)},
                                  .carry_state = file.number("settings/carry_state") != 0},
                     .data = read_description(file),
                     .best_epoch = read_size(file, "training/best_epoch", 0)};
  if (file.has("quantiles")) {
    model.settings.quantiles = read_finite<double>(file, "quantiles");
    for (const auto& [name, field] : optional_settings)
      model.settings.*field = read_size(file, name, 0);
  }
  if (file.has("bounds")) {
    const std::vector<double> bounds = file.read<double>("bounds");
    if (bounds.size() != 2 || !(bounds[0] <= bounds[1])) file.reject("its bounds are not a range");
    model.settings.bounds = {bounds[0], bounds[1]};
  }
  if (std::int64_t{model.settings.targets} + model.settings.known > std::ssize(model.data.features))
    file.reject("it has more targets and known features than features");
  model.data.sequences = read_sequences(file);
  model.weights = read_stored_weights(file, "");
  require_sizes_of_weights(file, model);
  model.scaler = read_scaler(file, model.data);
  model.settings.own_units = !model.scaler.fixed();
  model.timetable = Timetable::read(file);
  model.history = read_history(file);
  if (model.best_epoch > std::ssize(model.history))
    file.reject("its best epoch is not among its epochs");
  if (file.has("training/run")) model.run = read_run(file);
  return model;
}

void save_model(const TrainedModel& model, const std::filesystem::path& path) {
  Hdf5File::create(path, model_format, [&](Hdf5File& file) { write_model(file, model); });
}

TrainedModel load_model(const std::filesystem::path& path) {
  return read_model(Hdf5File::open(path, model_format));
}

}  // namespace halograph
