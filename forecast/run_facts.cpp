#include "run_facts.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "checksum.hpp"

namespace halograph {
namespace {

/// A sum over the nodes, so that each shard reads its own alone.
Checksum checksum_of_readings(Context& ctx, const Dataset& dataset, const Windows& windows) {
  std::uint64_t mine = 0;
  for (std::size_t i = 0; ctx.replica() == 0 && i < dataset.sequences.size(); ++i) {
    const std::span<const NodeId> nodes = windows.placement(i).nodes();
    std::vector<Checksum> each;
    for (const NodeId node : nodes) each.push_back({kernels::mix(i, number(node))});
    const std::vector<float> values = dataset.sequences[i].readings.read(nodes);
    for (auto value = values.begin(); value != values.end();) {
      for (Checksum& sum : each) {
        for (std::size_t k = 0; k < dataset.features.size(); ++k) sum.add_real(*value++);
      }
    }
    for (const Checksum& sum : each) mine += sum.bits;
  }
  Checksum all;
  for (const auto& theirs : ctx.all_gather(std::vector{mine})) all.bits += theirs[0];
  return all;
}

void add_graph(Checksum& sum, const Snapshot& graph) {
  sum.add(std::ssize(graph.edges()));
  for (const Edge& edge : graph.edges()) {
    for (const int part : {number(edge.source), number(edge.target), edge.type}) sum.add(part);
    sum.add_real(edge.weight);
  }
  for (const std::uint8_t present : graph.present()) sum.add(present);
}

std::string name_of(Precision precision) {
  constexpr std::array names = {"the default", "fp64", "fp32", "tf32", "bf16"};
  return names.at(static_cast<std::size_t>(precision));
}

template <class T>
std::string listed(const std::vector<T>& values) {
  return values.empty() ? "none" : fmt::to_string(fmt::join(values, ","));
}

}  // namespace

Facts facts_of_data(Context& ctx, const Dataset& dataset, const Windows& windows) {
  std::int64_t steps = 0;
  Checksum ids;
  Checksum times;
  Checksum edges;
  times.add_text(dataset.cadence.zone);
  for (const std::string& type : dataset.edge_types) edges.add_text(type);
  for (const Sequence& sequence : dataset.sequences) {
    steps += sequence.steps();
    times.add(sequence.start);
    for (const std::string& id : sequence.node_ids) ids.add_text(id);
    for (const Snapshot& graph : sequence.graphs) add_graph(edges, graph);
  }
  return {
      {"the data's number of nodes", fmt::to_string(dataset.nodes())},
      {"the data's number of steps", fmt::to_string(steps)},
      {"the data's step", dataset.cadence.describe()},
      {"the data's list of features", listed(dataset.features)},
      {"the checksum of the data's node ids", ids.text()},
      {"the checksum of the data's times", times.text()},
      {"the checksum of the data's edges", edges.text()},
      {"the checksum of the data's readings", checksum_of_readings(ctx, dataset, windows).text()}};
}

Facts facts_of_settings(const ModelSettings& settings, const Recipe& recipe, int batch_size,
                        const LaunchOptions& launch) {
  using fmt::to_string;
  return {{"--model", settings.name},
          {"--hidden", to_string(settings.hidden)},
          {"--hops", to_string(settings.hops)},
          {"--layers", to_string(settings.layers)},
          {"--members", to_string(std::max(settings.members, 1))},
          {"--window", to_string(settings.size.window)},
          {"--horizon", to_string(settings.size.horizon)},
          {"--carry-state", settings.carry_state ? "on" : "off"},
          {"--quantiles", listed(settings.quantiles)},
          {"the number of --targets", to_string(settings.targets)},
          {"the number of --known", to_string(settings.known)},
          {"--batch-size", to_string(batch_size)},
          {"--epochs", to_string(recipe.epochs)},
          {"--learning-rate", to_string(recipe.learning_rate)},
          {"--seed", to_string(launch.seed)},
          {"--precision", name_of(launch.precision)}};
}

void require_same_run(const std::filesystem::path& file, const Facts& then, const Facts& now,
                      Device device) {
  const auto meant = [&](const std::string& value) {
    if (value != name_of(Precision::automatic)) return value;
    return name_of(device.is_gpu() ? Precision::tf32 : Precision::fp32);
  };
  constexpr std::size_t most_shown = 3;
  std::vector<std::string> differences;
  for (const auto& [name, value] : then) {
    for (const auto& [own_name, own_value] : now) {
      if (own_name != name || meant(own_value) == meant(value) || differences.size() == most_shown)
        continue;
      differences.push_back(fmt::format("{} was {}, but is now {}", name, value, own_value));
    }
  }
  if (differences.empty()) return;
  throw Error(
      fmt::format("cannot resume from {}: {}. Give the same, or move it away to start again",
                  file.string(), fmt::join(differences, "; ")));
}

}  // namespace halograph
