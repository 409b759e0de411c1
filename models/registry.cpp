#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <mutex>
#include <set>

#include <halograph/models/registry.hpp>

namespace halograph {
namespace {

/// Entries are never removed, so references to them stay good without the lock.
struct Registry {
  std::mutex mutex;
  std::map<std::string, ModelSpec> specs;
};

/// Made at its first use, since the ready models register before `main` starts.
Registry& registry() {
  static Registry one;
  return one;
}

bool is_option_name(const std::string& name) {
  return name.size() > 1 && name[0] >= 'a' && name[0] <= 'z' &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string::npos;
}

void require_sound(const ModelSpec& spec) {
  if (spec.name.empty() || !spec.make) throw Error("a model needs a name and a `make` function");
  std::set<std::string> names;
  for (const Option& option : spec.options) {
    if (!is_option_name(option.name)) {
      throw Error(fmt::format(
          "{} has an option '{}': name it with two or more small letters, digits or underscores",
          spec.name, option.name));
    }
    if (!names.insert(option.name).second)
      throw OptionError(option.name, "is listed twice by " + spec.name);
    ModelSettings().set(option.name, option.checked(option.value));
  }
}

}  // namespace

Option hidden_option(int usual) {
  return {"hidden", usual,
          "Channels of a node's state, which the default model chooses by the data", 1};
}
Option hops_option(int usual) {
  return {"hops", usual, "How far a step reaches along the edges", 0, 64};
}
Option layers_option(int usual) { return {"layers", usual, "Layers, one on another", 1, 64}; }

int epochs_for(std::int64_t updates, int least, int wanted) {
  return std::max(least, static_cast<int>(std::min(wanted / static_cast<double>(updates), 200.0)));
}

const ModelSpec& register_model(ModelSpec spec) {
  require_sound(spec);
  const std::string name = spec.name;
  const std::lock_guard lock(registry().mutex);
  const auto [entry, added] = registry().specs.emplace(name, std::move(spec));
  if (!added) throw Error(fmt::format("a model named '{}' is already registered", name));
  return entry->second;
}

std::vector<std::string> model_names() {
  const std::lock_guard lock(registry().mutex);
  std::vector<std::string> names;
  for (const auto& [name, spec] : registry().specs) names.push_back(name);
  return names;
}

bool is_registered(const std::string& name) {
  const std::lock_guard lock(registry().mutex);
  return registry().specs.contains(name);
}

const ModelSpec& find_model(const std::string& name) {
  if (!is_registered(name)) {
    throw Error(fmt::format(
        "there is no model '{}' in this program: the models are {}. Any other needs a program that "
        "calls register_model for it",
        name, fmt::join(model_names(), ", ")));
  }
  const std::lock_guard lock(registry().mutex);
  return registry().specs.at(name);
}

ModelSettings with_defaults(const ModelSettings& settings) {
  const std::vector<Option>& listed = find_model(settings.name).options;
  for (const auto& [name, value] : settings.options) {
    if (std::ranges::find(listed, name, &Option::name) == listed.end())
      throw OptionError(name, "is not among the options of " + settings.name);
  }
  const OptionValues given = settings.all_options();
  ModelSettings full = settings;
  full.hidden = full.hops = full.layers = ModelSettings::unset;
  full.options.clear();
  for (const Option& option : listed) {
    const auto found = given.find(option.name);
    full.set(option.name, found == given.end() ? option.value : option.checked(found->second));
  }
  return full;
}

ModelTraits traits_of(const ModelSettings& settings) {
  const ModelSpec& spec = find_model(settings.name);
  return spec.traits ? spec.traits(with_defaults(settings)) : ModelTraits();
}

Recipe recipe_of(const ModelSettings& settings, std::int64_t updates) {
  const ModelSpec& spec = find_model(settings.name);
  return spec.recipe ? spec.recipe(with_defaults(settings), updates)
                     : Recipe{.epochs = epochs_for(updates, 30)};
}

}  // namespace halograph
