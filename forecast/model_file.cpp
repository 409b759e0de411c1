#include "model_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include <halograph/datasets/stored_parts.hpp>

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
}

RunRecord read_run(const Hdf5File& file) {
  RunRecord run{
      {}, read_size(file, "training/run/batch_size", 0), file.number("training/run/updates")};
  const std::vector<std::string> words = file.read_strings("training/run/facts");
  for (std::size_t i = 0; i + 1 < words.size(); i += 2)
    run.facts.emplace_back(words[i], words[i + 1]);
  if (file.has("training/run/seen"))
    run.seen = {file.number("training/run/seen/begin"), file.number("training/run/seen/end")};
  return run;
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
  file.write("scaler/mean", model.scaler.mean);
  file.write("scaler/scale", model.scaler.scale);
  write_description(file, model.data);
  write_sequences(file, model.data.sequences);

  write_stored_weights(file, "", model.weights);

  std::vector<double> losses;
  for (const EpochLoss& epoch : model.history) {
    losses.insert(losses.end(), {epoch.training, epoch.validation});
  }
  file.write("training/losses", losses, {std::ssize(model.history), 2});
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
                     .scaler = {read_finite<double>(file, "scaler/mean"),
                                read_finite<double>(file, "scaler/scale")},
                     .data = read_description(file),
                     .best_epoch = read_size(file, "training/best_epoch", 0)};
  if (file.has("quantiles")) {
    model.settings.quantiles = read_finite<double>(file, "quantiles");
    for (const auto& [name, field] : optional_settings)
      model.settings.*field = read_size(file, name, 0);
  }
  const std::size_t features = model.data.features.size();
  if (features == 0 || model.scaler.mean.size() != features ||
      model.scaler.scale.size() != features) {
    file.reject("its scaler does not fit its features");
  }
  if (std::int64_t{model.settings.targets} + model.settings.known > std::ssize(model.data.features))
    file.reject("it has more targets and known features than features");
  model.data.sequences = read_sequences(file);
  model.weights = read_stored_weights(file, "");
  const auto losses = file.read<double>("training/losses");
  for (std::size_t i = 0; i + 1 < losses.size(); i += 2) {
    model.history.push_back({losses[i], losses[i + 1]});
  }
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
