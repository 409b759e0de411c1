#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include <halograph/models/registry.hpp>
#include <halograph/tasks/forecast/open_model.hpp>

#include "arguments.hpp"

// The flags that come from the registered models' lists of options.
namespace halograph::cli {
namespace {

struct Use {
  std::string model;
  Option option;
};

std::map<std::string, std::vector<Use>> uses_of_each_option() {
  std::map<std::string, std::vector<Use>> uses;
  for (const std::string& model : model_names()) {
    for (const Option& option : find_model(model).options) {
      if (!option.from_data) uses[option.name].push_back({model, option});
    }
  }
  return uses;
}

/// Gives the commonest default, and names the models that have another. If few models have the
/// option, it names them all.
std::string help_of(const std::vector<Use>& uses) {
  std::map<std::string, std::vector<std::string>> by_default;
  for (const Use& use : uses) by_default[format_value(use.option.value)].push_back(use.model);
  const auto commonest = std::ranges::max_element(
      by_default, {}, [](const auto& entry) { return entry.second.size(); });
  const bool widespread = 2 * uses.size() > model_names().size();
  const Option& option = uses[0].option;
  std::vector<std::string> parts;
  if (!option.help.empty()) parts.push_back(option.help);
  if (!option.choices.empty()) parts.push_back(fmt::to_string(fmt::join(option.choices, " or ")));
  if (widespread) parts.push_back(commonest->first + " for most models");
  for (const auto& [value, models] : by_default) {
    if (!widespread || value != commonest->first)
      parts.push_back(fmt::format("{} for {}", value, fmt::join(models, ", ")));
  }
  return fmt::to_string(fmt::join(parts, "; "));
}

void set_option(ModelSettings& model, const std::string& name, const std::string& text) {
  std::vector<std::string> flags;
  for (const Option& option : find_model(model.name).options) {
    if (option.from_data) continue;
    if (option.name == name) return model.set(name, option.parse(text));
    flags.push_back(flag_of(option.name));
  }
  throw Error(fmt::format("{} takes no {}: {}", model.name, flag_of(name),
                          flags.empty()
                              ? "it has no options of its own"
                              : fmt::format("its options are {}", fmt::join(flags, ", "))));
}

}  // namespace

std::string flag_of(std::string option) {
  std::ranges::replace(option, '_', '-');
  return "--" + option;
}

void add_model_options(CLI::App& command, Arguments& arguments) {
  // The text is read once the model is known, since that decides its type and range.
  const auto given = std::make_shared<std::map<std::string, std::string>>();
  for (const auto& [name, uses] : uses_of_each_option()) {
    const std::string flag = flag_of(name);
    if (command.get_option_no_throw(flag) != nullptr) {
      throw Error(fmt::format("{} has an option '{}', but train has its own {}: rename it",
                              uses[0].model, name, flag));
    }
    const auto keep = [given, option = name](const std::string& text) { (*given)[option] = text; };
    constexpr std::array types = {"INT", "FLOAT", "TEXT"};
    command.add_option_function<std::string>(flag, keep, help_of(uses))
        ->type_name(types.at(uses[0].option.value.index()))
        ->group("Options of the model");
  }
  command.callback([given, &command, &arguments] {
    ModelSettings& model = arguments.training.model;
    if (!given->empty() && !arguments.model.empty() && command.count("--model") == 0)
      model.name = open_model(arguments.model).settings.name;
    for (const auto& [name, text] : *given) set_option(model, name, text);
  });
}

}  // namespace halograph::cli
