#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include <halograph/models/registry.hpp>
#include <halograph/models/settings_file.hpp>
#include <halograph/train/model_file.hpp>

namespace halograph {
namespace {

/// These and the quantiles are all there, or all have their defaults.
constexpr std::array<std::pair<const char*, int ModelSettings::*>, 4> counts = {
    {{"settings/members", &ModelSettings::members},
     {"settings/targets", &ModelSettings::targets},
     {"settings/known", &ModelSettings::known},
     {"settings/edge_types", &ModelSettings::edge_types}}};

/// The lists of the options' names, in the order of `OptionValue`'s types.
constexpr std::array lists = {"options/integers", "options/reals", "options/words"};

void write_options(Hdf5File& file, const OptionValues& options) {
  std::array<std::vector<std::string>, lists.size()> names;
  for (const auto& [name, value] : options) {
    names.at(value.index()).push_back(name);
    if (const int* whole = std::get_if<int>(&value)) {
      file.set("options/" + name, *whole);
    } else {
      file.set("options/" + name, format_value(value));
    }
  }
  for (std::size_t type = 0; type < lists.size(); ++type)
    file.write_strings(lists.at(type), names.at(type));
}

void read_options(const Hdf5File& file, ModelSettings& settings) {
  for (const std::string& name : file.read_strings(lists[0]))
    settings.set(name, read_size(file, "options/" + name, std::numeric_limits<int>::min()));
  for (const std::string& name : file.read_strings(lists[1]))
    settings.set(name, Option{name, 0.0}.parse(file.text("options/" + name)));
  for (const std::string& name : file.read_strings(lists[2]))
    settings.set(name, file.text("options/" + name));
}

/// A row of numbers for each: its mean, scale, share of missing values and whether it is known.
constexpr std::int64_t encoding_width = 4;

void write_encodings(Hdf5File& file, const std::string& group,
                     const std::vector<Encoding>& columns) {
  if (columns.empty()) return;
  std::vector<std::string> names;
  std::vector<double> rows;
  for (const Encoding& column : columns) {
    file.write_strings(fmt::format("{}/categories/{}", group, names.size()), column.categories);
    names.push_back(column.name);
    rows.insert(rows.end(), {column.mean, column.scale, column.missing, column.known ? 1.0 : 0.0});
  }
  file.write_strings(group + "/name", names);
  file.write(group + "/numbers", rows, {std::ssize(columns), encoding_width});
}

std::vector<Encoding> read_encodings(const Hdf5File& file, const std::string& group) {
  if (!file.has(group)) return {};
  const std::vector<std::string> names = file.read_strings(group + "/name");
  const std::vector<double> rows = read_finite<double>(file, group + "/numbers");
  if (rows.size() != names.size() * encoding_width) file.reject(group + " do not fit their names");
  std::vector<Encoding> columns;
  columns.reserve(names.size());
  for (std::size_t i = 0; i < names.size(); ++i) {
    const double* row = &rows[i * encoding_width];
    columns.push_back({names[i], file.read_strings(fmt::format("{}/categories/{}", group, i)),
                       row[0], row[1], row[2], row[3] != 0});
  }
  return columns;
}

LossKind read_loss(const Hdf5File& file) {
  if (!file.has("loss")) return LossKind::mae;
  for (const LossKind loss : {LossKind::mae, LossKind::mse, LossKind::poisson}) {
    if (file.text("loss/name") == name_of(loss)) return loss;
  }
  file.reject("its loss is not one that is known");
}

/// Version 1 stores these whatever the model, and all but the first two only beside `quantiles`.
void read_version_1_options(const Hdf5File& file, ModelSettings& settings) {
  constexpr std::array names = {"hidden", "hops", "layers", "width", "embedding", "links"};
  if (!is_registered(settings.name)) file.reject("its model is not one of version 1");
  const std::vector<Option>& listed = find_model(settings.name).options;
  for (const std::string name : std::span(names).first(file.has("quantiles") ? names.size() : 2)) {
    if (std::ranges::find(listed, name, &Option::name) != listed.end())
      settings.set(name, read_size(file, "settings/" + name, 0));
  }
}

}  // namespace

void write_settings(Hdf5File& file, const ModelSettings& settings) {
  file.set("settings/model", settings.name);
  file.set("settings/window", settings.size.window);
  file.set("settings/horizon", settings.size.horizon);
  file.set("settings/carry_state", settings.carry_state ? 1 : 0);
  for (const auto& [name, field] : counts) file.set(name, settings.*field);
  file.write("quantiles", settings.quantiles);
  if (settings.bounds)
    file.write("bounds", std::vector{settings.bounds->low, settings.bounds->high});
  if (settings.idle) file.write("idle", std::vector{*settings.idle});
  file.set("loss/name", name_of(settings.loss));
  if (!settings.season.empty()) file.write("season", settings.season);
  if (!settings.extra.lags.empty()) file.write("lags", settings.extra.lags);
  if (!settings.extra.weekday) file.set("calendar/weekday", 0);
  if (settings.sized_for_cpu) file.set("sized_for/cpu", 1);
  write_encodings(file, "encoded_node_features", settings.extra.node_features);
  write_encodings(file, "encoded_covariates", settings.extra.covariates);
  write_options(file, settings.all_options());
}

ModelSettings read_settings(const Hdf5File& file) {
  ModelSettings settings{
      .name = file.text("settings/model"),
      .size = {read_size(file, "settings/window", 1), read_size(file, "settings/horizon", 1)},
      .carry_state = file.number("settings/carry_state") != 0};
  if (file.has("quantiles")) {
    settings.quantiles = read_finite<double>(file, "quantiles");
    for (const auto& [name, field] : counts) settings.*field = read_size(file, name, 0);
  }
  if (file.has("bounds")) {
    const std::vector<double> bounds = file.read<double>("bounds");
    if (bounds.size() != 2 || !(bounds[0] <= bounds[1])) file.reject("its bounds are not a range");
    settings.bounds = {bounds[0], bounds[1]};
  }
  if (file.has("idle")) {
    const std::vector<double> idle = file.read<double>("idle");
    if (idle.size() != 1 || (idle[0] != 0 && !std::isnan(idle[0])) || settings.carry_state)
      file.reject("its idle value is not one that it could have been trained with");
    settings.idle = idle[0];
  }
  settings.loss = read_loss(file);
  if (file.has("season")) settings.season = file.read<std::int32_t>("season");
  if (file.has("lags")) settings.extra.lags = file.read<std::int32_t>("lags");
  settings.extra.weekday = !file.has("calendar") || file.number("calendar/weekday") != 0;
  settings.sized_for_cpu = file.has("sized_for") && file.number("sized_for/cpu") != 0;
  settings.extra.node_features = read_encodings(file, "encoded_node_features");
  settings.extra.covariates = read_encodings(file, "encoded_covariates");
  try {
    require_seasons(settings.season);
    require_seasons(settings.extra.lags);
    file.has("options") ? read_options(file, settings) : read_version_1_options(file, settings);
    return is_registered(settings.name) ? with_defaults(settings) : settings;
  } catch (const OptionError& fault) {
    // Without the backticks, since this is a value in the file and not one that the user gave.
    std::string why = fault.what();
    std::erase(why, '`');
    file.reject("its option " + why);
  }
}

}  // namespace halograph
