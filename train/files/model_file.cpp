#include <fmt/format.h>

#include <limits>

#include <halograph/nn/own_weights.hpp>
#include <halograph/train/model_file.hpp>

namespace halograph {
namespace {

/// Version 1 names an option by its flag, which ends the fact's name: "the number of --targets".
std::string without_flag(const std::string& name) {
  const std::size_t flag = name.find("--");
  if (flag == std::string::npos) return name;
  std::string option = name.substr(flag + 2);
  std::ranges::replace(option, '-', '_');
  return fmt::format("{}`{}`", name.substr(0, flag), option);
}

Facts read_facts(const Hdf5File& file) {
  const bool flags = file.number("format_version") == 1;
  const std::vector<std::string> words = file.read_strings("training/run/facts");
  Facts facts;
  for (std::size_t i = 0; i + 1 < words.size(); i += 2)
    facts.emplace_back(flags ? without_flag(words[i]) : words[i], words[i + 1]);
  return facts;
}

}  // namespace

int read_size(const Hdf5File& file, const std::string& name, int least) {
  const std::int64_t value = file.number(name);
  if (value < least || value > std::numeric_limits<int>::max()) {
    file.reject(fmt::format("{} is {}", name, value));
  }
  return static_cast<int>(value);
}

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

std::vector<Weight> open_stored_weights(const Hdf5File& file, const std::string& group) {
  std::vector<Weight> weights;
  for (const std::string& name : file.read_strings(group + "weight_names")) {
    const std::string array = fmt::format("{}weights/{}", group, name);
    Weight& weight = weights.emplace_back(Weight{name, file.extents(array)});
    const Shape& shape = weight.shape;
    if (shape.size() != 3 || shape[0] == 0 || shape[1] != 1 || shape[2] == 0) {
      weight.values = read_finite<float>(file, array);
      continue;
    }
    const auto read = [file, array, channels = shape[2]](std::int64_t first, std::int64_t count) {
      return read_finite<float>(file, array, {first, 0, 0}, {count, 1, channels});
    };
    weight.stored = std::make_shared<const StoredValues>(StoredValues{read});
    each_block(weight, [](std::span<const float> /*block*/) {});
  }
  return weights;
}

std::vector<Weight> read_stored_weights(const Hdf5File& file, const std::string& group) {
  std::vector<Weight> weights = open_stored_weights(file, group);
  read_whole(weights);
  return weights;
}

void write_history(Hdf5File& file, const std::string& group, const TrainedWeights& trained) {
  std::vector<double> losses;
  std::vector<double> weighted;
  for (const EpochLoss& epoch : trained.history) {
    losses.insert(losses.end(), {epoch.training, epoch.validation});
    weighted.push_back(epoch.weighted);
  }
  file.write(group + "/losses", losses, {std::ssize(trained.history), 2});
  file.write(group + "/weighted", weighted);
  file.set(group + "/best_epoch", trained.best_epoch);
}

void read_history(const Hdf5File& file, const std::string& group, TrainedWeights& trained) {
  const auto losses = file.read<double>(group + "/losses");
  const auto weighted = file.has(group + "/weighted") ? file.read<double>(group + "/weighted")
                                                      : std::vector<double>();
  for (std::size_t i = 0; 2 * i + 1 < losses.size(); ++i)
    trained.history.push_back(
        {losses[2 * i], losses[2 * i + 1], i < weighted.size() ? weighted[i] : losses[2 * i + 1]});
  trained.best_epoch = read_size(file, group + "/best_epoch", 0);
  if (trained.best_epoch > std::ssize(trained.history))
    file.reject("its best epoch is not among its epochs");
}

void write_trained_weights(Hdf5File& file, const TrainedWeights& trained) {
  file.set("task/name", trained.task);
  write_stored_weights(file, "", trained.weights);
  write_history(file, "training", trained);
  std::vector<std::string> words;
  for (const auto& [name, value] : trained.facts) words.insert(words.end(), {name, value});
  file.write_strings("training/run/facts", words);
  file.set("training/run/updates", trained.updates);
}

TrainedWeights open_trained_weights(const Hdf5File& file) {
  // Version 1 has one task, and does not name it.
  TrainedWeights trained{file.has("task") ? file.text("task/name") : "forecast",
                         open_stored_weights(file, "")};
  read_history(file, "training", trained);
  if (!file.has("training/run")) return trained;
  trained.facts = read_facts(file);
  trained.updates = file.number("training/run/updates");
  return trained;
}

TrainedWeights read_trained_weights(const Hdf5File& file) {
  TrainedWeights trained = open_trained_weights(file);
  read_whole(trained.weights);
  return trained;
}

TrainedWeights load_trained_weights(const std::filesystem::path& path) {
  return read_trained_weights(Hdf5File::open(path, model_format));
}

}  // namespace halograph
