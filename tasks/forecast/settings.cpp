#include "forecast/settings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "forecast/conform.hpp"
#include "forecast/roles.hpp"
#include "forecast/run_job.hpp"
#include "forecast/series/active_series.hpp"
#include "forecast/series/attributes.hpp"

namespace halograph {
namespace {

WindowSize size_for(const Dataset& dataset, const TrainOptions& options) {
  const WindowSize asked = options.model.size;
  const WindowSize size = fit_window_size(dataset, asked);
  const WindowSize usual;
  if ((asked.window == 0 && size.window != usual.window) ||
      (asked.horizon == 0 && size.horizon != usual.horizon)) {
    tell(options.job, fmt::format("The data is short, so the window is {} and the horizon is {}.",
                                  size.window, size.horizon));
  }
  return size;
}

/// Whether the training windows of one sparse series would hold at most half of its nodes.
bool few_are_active(const Dataset& dataset, WindowSize size) {
  const Readings& readings = dataset.sequences[0].readings;
  if (dataset.independent || !readings.sparse()) return false;
  const std::vector<std::int32_t> counts = count_active(readings, readings.unlisted(), size.window);
  const Range origins = origins_in(dataset, 0, Part::train, size);
  const std::int64_t held = std::accumulate(counts.begin() + origins.begin - 1,
                                            counts.begin() + origins.end - 1, std::int64_t{0});
  return held > 0 && 2 * held <= origins.size() * readings.nodes();
}

/// Without covariates, the error for an unknown feature lists all that there is.
void require_known_names(const Dataset& dataset, const std::vector<std::string>& known) {
  if (dataset.covariates.empty()) return;
  std::vector<std::string> names = dataset.features;
  names.resize(names.size() + dataset.covariates.size());
  std::ranges::transform(dataset.covariates, names.end() - std::ssize(dataset.covariates),
                         &Attribute::name);
  for (const std::string& name : known) {
    if (std::ranges::count(names, name) > 0) continue;
    throw OptionError("known", fmt::format("names '{}', but the features and covariates are {}",
                                           name, fmt::join(names, ", ")));
  }
}

/// `known` may name features too.
ExtraInputs attributes_for(const Dataset& dataset, const std::vector<std::string>& known,
                           const JobOptions& job) {
  ExtraInputs extra{fit_node_features(dataset), fit_covariates(dataset, known)};
  std::vector<std::string> unused;
  const auto note_unused = [&](const std::vector<Attribute>& all,
                               const std::vector<Encoding>& used) {
    for (const Attribute& column : all) {
      if (std::ranges::count(used, column.name, &Encoding::name) == 0)
        unused.push_back(column.name);
    }
  };
  note_unused(dataset.node_features, extra.node_features);
  note_unused(dataset.covariates, extra.covariates);
  if (!unused.empty()) {
    tell(job, fmt::format("Not read, since the training part has nothing to learn from it: {}.",
                          fmt::join(unused, ", ")));
  }
  std::vector<std::string> past;
  for (const Encoding& covariate : extra.covariates) {
    if (!covariate.known) past.push_back(covariate.name);
  }
  if (!past.empty()) {
    tell(job, fmt::format("Read only up to each forecast's start: {}. Name a covariate in `known` "
                          "if its values are known in advance, as a holiday's are.",
                          fmt::join(past, ", ")));
  }
  return extra;
}

/// The seasons that were given, or else any that the model chose, if it can look back over them.
std::vector<int> lags_for(ModelSettings settings) {
  if (!settings.season.empty()) settings.extra.lags = settings.season;
  const bool can = settings.own_units && !settings.carry_state && !settings.idle &&
                   traits_of(settings).looks_ahead;
  return can ? settings.extra.lags : std::vector<int>();
}

ModelSettings settings_for(const Dataset& dataset, const TrainOptions& options) {
  ModelSettings settings = options.model;
  std::ranges::sort(settings.season);
  const bool no_season = settings.season == std::vector{0};
  if (!no_season) require_seasons(settings.season);
  settings.size = size_for(dataset, options);
  std::sort(settings.quantiles.begin(), settings.quantiles.end());
  settings.targets = static_cast<int>(options.targets.size());
  settings.known = static_cast<int>(options.known.size());
  if (settings.targets + settings.known == std::ssize(dataset.features)) settings.targets = 0;
  for (const Sequence& sequence : dataset.sequences) {
    for (std::size_t i = 0; i < sequence.graphs.size(); ++i)
      settings.edge_types = std::max(settings.edge_types, sequence.graphs.size_of(i).types);
  }
  const auto fitted = [&](ModelSettings some) {
    if (const auto& fit = find_model(some.name).fit_to_data) fit(some, dataset);
    if (no_season) some.season.clear();
    return with_defaults(some);
  };
  if (!settings.idle && few_are_active(dataset, settings.size)) {
    ModelSettings sparing = settings;
    sparing.idle = dataset.sequences[0].readings.unlisted();
    if (!settings.carry_state && !traits_of(fitted(sparing)).knows_nodes) settings = sparing;
    tell(options.job,
         settings.idle
             ? fmt::format("Nodes come and go, so a window holds only those that are active in it. "
                           "The others are forecast as {}.",
                           *settings.idle == 0 ? "0" : "their last reading")
             : "Nodes come and go, but a model that carries state or learns about each node needs "
               "all of them in every window, which takes longer. A node that first moves after "
               "the training part is then forecast only as its last reading.");
  }
  settings = fitted(settings);
  if (traits_of(settings).knows_nodes && settings.idle)
    throw OptionError("idle", "must be unset, since " + settings.name + " learns about each node");
  if (traits_of(settings).knows_nodes && dataset.independent) {
    throw Error(settings.name +
                " learns about each node of one series, but the data has independent sequences");
  }
  settings.extra.lags = lags_for(settings);
  if (options.model.season.empty() && !settings.extra.lags.empty()) {
    tell(options.job,
         fmt::format("The data repeats every {} steps, so the model looks back over such seasons.",
                     fmt::join(settings.extra.lags, " and ")));
  }
  return settings;
}

/// Throws for any option that was given, and is not the earlier model's.
void require_like(const TrainedModel& earlier, const TrainOptions& options) {
  const ModelSettings& theirs = earlier.settings;
  ModelSettings asked = options.model;
  const auto require = [](const std::string& option, bool same) {
    if (!same) throw OptionError(option, "differs from that of the model in `from`: leave it out");
  };
  const auto compare = [&]<class T>(const char* option, T ModelSettings::*field) {
    require(option, asked.*field == ModelSettings().*field || asked.*field == theirs.*field);
  };
  std::ranges::sort(asked.quantiles);
  std::ranges::sort(asked.season);
  compare("model", &ModelSettings::name);
  compare("carry_state", &ModelSettings::carry_state);
  compare("quantiles", &ModelSettings::quantiles);
  compare("loss", &ModelSettings::loss);
  require("season", asked.season.empty() || asked.season == theirs.season ||
                        (asked.season == std::vector{0} && theirs.extra.lags.empty()));
  require("members", asked.members == 0 || asked.members == std::max(theirs.members, 1));
  require("window", asked.size.window == 0 || asked.size.window == theirs.size.window);
  require("horizon", asked.size.horizon == 0 || asked.size.horizon == theirs.size.horizon);
  const OptionValues had = theirs.all_options();
  for (const auto& [name, value] : asked.all_options())
    require(name, had.contains(name) && format_value(had.at(name)) == format_value(value));
  require("targets", options.targets.empty() ||
                         std::ranges::is_permutation(options.targets, earlier.targets()));
  for (const std::string& name : options.known) {
    const auto is_it = [&](const Encoding& one) { return one.known && one.name == name; };
    const bool unused = std::ranges::count(earlier.data.covariates, name, &Attribute::name) >
                        std::ranges::count(theirs.extra.covariates, name, &Encoding::name);
    require("known", unused || std::ranges::count(earlier.known(), name) > 0 ||
                         std::ranges::any_of(theirs.extra.covariates, is_it));
  }
}

Setup set_up_from(const TrainedModel& earlier, const Dataset& given, const TrainOptions& options) {
  require_like(earlier, options);
  Setup setup{conform(earlier, given), earlier.settings};
  setup.dataset.split = given.split;
  if (options.model.bounds) setup.settings.bounds = options.model.bounds;
  std::ignore = fit_window_size(setup.dataset, setup.settings.size);
  tell_of_nodes(earlier, setup.dataset, options.job);
  return setup;
}

}  // namespace

Setup set_up(const Dataset& given, TrainOptions options) {
  if (options.from) return set_up_from(*options.from, given, options);
  require_known_names(given, options.known);
  if (options.model.own_units)
    options.model.extra = attributes_for(given, options.known, options.job);
  std::erase_if(options.known, [&](const std::string& name) {
    return std::ranges::count(given.features, name) == 0 &&
           std::ranges::count(given.covariates, name, &Attribute::name) > 0;
  });
  if (options.model.own_units) options.targets = choose_targets(given, options);
  Dataset dataset = with_roles(given, options);
  ModelSettings settings = settings_for(dataset, options);
  return {std::move(dataset), std::move(settings)};
}

}  // namespace halograph
