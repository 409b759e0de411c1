#include <halograph/models/settings.hpp>

namespace halograph {
namespace {

/// The options that most models have are fields, so that `{.hidden = 16}` sets one.
const std::map<std::string, int ModelSettings::*>& fields() {
  static const std::map<std::string, int ModelSettings::*> all = {
      {"hidden", &ModelSettings::hidden},
      {"hops", &ModelSettings::hops},
      {"layers", &ModelSettings::layers}};
  return all;
}

}  // namespace

OptionValues ModelSettings::all_options() const {
  OptionValues values = options;
  for (const auto& [option, field] : fields()) {
    if (this->*field != unset) values[option] = this->*field;
  }
  return values;
}

void ModelSettings::set(const std::string& option, OptionValue value) {
  if (const auto field = fields().find(option); field != fields().end()) {
    this->*field->second = std::get<int>(Option{option, 0}.checked(std::move(value)));
  } else {
    options[option] = std::move(value);
  }
}

OptionValue ModelSettings::value_like(const std::string& option, const OptionValue& type) const {
  const OptionValues values = all_options();
  const auto found = values.find(option);
  if (found == values.end()) throw OptionError(option, "is not among the options of " + name);
  return Option{option, type}.checked(found->second);
}

}  // namespace halograph
