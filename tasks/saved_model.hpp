#pragma once

#include <fmt/format.h>

#include <mutex>

#include <halograph/datasets/checksum.hpp>
#include <halograph/nn/own_weights.hpp>
#include <halograph/parallel/agreement.hpp>
#include <halograph/parallel/launch.hpp>
#include <halograph/train/model_file.hpp>
#include <halograph/train/options.hpp>

/// What the tasks do alike with their settings and model files.
namespace halograph {

/// A whole number among a task's settings. One list of these serves the check of their ranges, the
/// check on resuming and the model file.
template <class Settings>
struct Size {
  const char* name;
  int Settings::*field;
  int least;
  int most;
};

template <class Settings, std::size_t count>
struct Sizes : std::array<Size<Settings>, count> {
  /// Throws `OptionError` for one that is out of range.
  [[nodiscard]] Facts checked(const Settings& settings) const {
    Facts facts;
    for (const auto& [name, field, least, most] : *this) {
      const Option option{name, 0, "", 1.0 * least, 1.0 * most};
      facts.emplace_back(fmt::format("`{}`", name), format_value(option.checked(settings.*field)));
    }
    return facts;
  }
  void write(Hdf5File& file, const Settings& settings) const {
    for (const auto& size : *this) file.set(path_of(size), settings.*size.field);
  }
  [[nodiscard]] Settings read(const Hdf5File& file) const {
    Settings settings;
    for (const auto& size : *this) {
      settings.*size.field = read_size(file, path_of(size), size.least);
      if (settings.*size.field > size.most) file.reject(path_of(size) + " is too large");
    }
    return settings;
  }

 private:
  static std::string path_of(const Size<Settings>& size) {
    return std::string("task/settings/") + size.name;
  }
};

/// Throws if the file is another task's.
[[nodiscard]] inline TrainedWeights read_weights_for(const char* task, const Hdf5File& file,
                                                     const std::filesystem::path& path) {
  TrainedWeights trained = read_trained_weights(file);
  if (trained.task == task) return trained;
  throw Error(fmt::format("{} is a model for the task '{}', not for '{}'", path.string(),
                          trained.task, task));
}

/// Also of those that are still in their file.
[[nodiscard]] inline Checksum checksum_of(const std::vector<Weight>& weights) {
  Checksum sum;
  for (const Weight& weight : weights) {
    each_block(weight, [&](std::span<const float> block) {
      for (const float value : block) sum.add_real(value);
    });
  }
  return sum;
}

/// Throws unless all processes have the same weights. Collective.
inline void require_same_weights(Context& ctx, const std::vector<Weight>& weights) {
  require_same_on_all_ranks(ctx, {{"the checksum of the model", checksum_of(weights).text()}});
}

/// Launches `body`, which must give the same on every rank, and returns that.
template <class Body>
[[nodiscard]] auto result_of_ranks(const LaunchOptions& options, const Body& body) {
  std::invoke_result_t<Body, Context&> result;
  std::once_flag first;
  launch(options, [&](Context& ctx) {
    auto own = body(ctx);
    std::call_once(first, [&] { result = std::move(own); });
  });
  return result;
}

}  // namespace halograph
