#include "loop/facts.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <set>

namespace halograph {
namespace {

constexpr const char* not_given = "not given";

std::string name_of(Precision precision) {
  constexpr std::array names = {"the default", "fp64", "fp32", "tf32", "bf16"};
  return names.at(static_cast<std::size_t>(precision));
}

std::string value_in(const Facts& facts, const std::string& name) {
  const auto found = std::ranges::find(facts, name, &Facts::value_type::first);
  return found == facts.end() ? not_given : found->second;
}

}  // namespace

// Model files hold the names of facts, so they must not change.
Facts facts_of_run(const Recipe& recipe, const LaunchOptions& launch) {
  return {{"`epochs`", fmt::to_string(recipe.epochs)},
          {"`learning_rate`", fmt::to_string(recipe.learning_rate)},
          {"`seed`", fmt::to_string(launch.seed)},
          {"`precision`", name_of(launch.precision)}};
}

void require_same_run(const std::filesystem::path& file, const SavedRun& then, const TaskInfo& now,
                      Device device) {
  const auto meant = [&](const std::string& value) {
    if (value != name_of(Precision::automatic)) return value;
    return name_of(device.is_gpu() ? Precision::tf32 : Precision::fp32);
  };
  constexpr std::size_t most_shown = 3;
  std::vector<std::string> differences;
  const auto compare = [&](const std::string& name, const std::string& before,
                           const std::string& after) {
    if (meant(before) != meant(after) && differences.size() < most_shown)
      differences.push_back(fmt::format("{} was {}, but is now {}", name, before, after));
  };
  compare("the task", then.best.task, now.name);
  std::set<std::string> compared;
  for (const Facts* facts : {&now.facts, &then.best.facts}) {
    for (const auto& [name, unused] : *facts) {
      const std::string before = value_in(then.best.facts, name);
      const std::string after = value_in(now.facts, name);
      // Version 1 has one list of facts for all models, so only those in both lists can be
      // compared.
      if (then.version == 1 && (before == not_given || after == not_given)) continue;
      if (compared.insert(name).second) compare(name, before, after);
    }
  }
  if (differences.empty()) return;
  throw Error(
      fmt::format("cannot resume from {}: {}. Give the same, or move it away to start again",
                  file.string(), fmt::join(differences, "; ")));
}

}  // namespace halograph
