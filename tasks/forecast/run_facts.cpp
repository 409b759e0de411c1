#include "forecast/run_facts.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include <halograph/parallel/agreement.hpp>
#include <halograph/train/checksum.hpp>

namespace halograph {
namespace {

/// `values` is `[steps, nodes, features]`. It is a sum over the nodes, so parts add up.
std::uint64_t checksum_of(const Reals& values, std::size_t sequence, std::span<const NodeId> nodes,
                          std::size_t features) {
  std::vector<Checksum> each;
  for (const NodeId node : nodes) each.push_back({kernels::mix(sequence, number(node))});
  const auto add = [&](const auto& all) {
    for (auto value = all.begin(); value != all.end();) {
      for (Checksum& sum : each) {
        for (std::size_t k = 0; k < features; ++k) sum.add_real(*value++);
      }
    }
  };
  std::visit(add, values);
  std::uint64_t bits = 0;
  for (const Checksum& sum : each) bits += sum.bits;
  return bits;
}

void add_graph(Checksum& sum, const Snapshot& graph) {
  sum.add(std::ssize(graph.edges()));
  for (const Edge& edge : graph.edges()) {
    for (const int part : {number(edge.source), number(edge.target), edge.type}) sum.add(part);
    sum.add_real(edge.weight);
  }
  for (std::int32_t node = 0; !graph.all_present() && node < graph.nodes(); ++node)
    sum.add(graph.is_present(NodeId{node}) ? 1 : 0);
}

template <class T>
std::string listed(const std::vector<T>& values) {
  return values.empty() ? "none" : fmt::to_string(fmt::join(values, ","));
}

// Model files hold the names of facts, so they must not change.

Facts facts_of(const Dataset& dataset, const Checksum& readings) {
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
  return {{"the data's number of nodes", fmt::to_string(dataset.nodes())},
          {"the data's number of steps", fmt::to_string(steps)},
          {"the data's step", dataset.cadence.describe()},
          {"the data's list of features", listed(dataset.features)},
          {"the checksum of the data's node ids", ids.text()},
          {"the checksum of the data's times", times.text()},
          {"the checksum of the data's edges", edges.text()},
          {"the checksum of the data's readings", readings.text()}};
}

}  // namespace

Facts facts_of_data(Context& ctx, const Dataset& dataset, const Windows& windows) {
  std::uint64_t mine = 0;
  for (std::size_t i = 0; ctx.replica() == 0 && i < dataset.sequences.size(); ++i) {
    const std::span<const NodeId> nodes = windows.placement(i).nodes();
    mine += checksum_of(dataset.sequences[i].readings.read_stored(nodes), i, nodes,
                        dataset.features.size());
  }
  Checksum all;
  for (const auto& theirs : ctx.all_gather(std::vector{mine})) all.bits += theirs[0];
  return facts_of(dataset, all);
}

void require_same_data(Context& ctx, const Dataset& dataset) {
  if (process_count() == 1 || ctx.grid().ranks() == 1) return;
  Checksum all;
  for (std::size_t i = 0; i < dataset.sequences.size(); ++i) {
    const Readings& readings = dataset.sequences[i].readings;
    readings.each_run([&](std::int64_t first, const Reals& run) {
      const std::int64_t values =
          std::visit([](const auto& some) { return std::ssize(some); }, run);
      std::vector<NodeId> nodes(values /
                                std::max<std::int64_t>(readings.steps() * readings.features(), 1));
      for (NodeId& node : nodes) node = NodeId{static_cast<std::int32_t>(first++)};
      all.bits += checksum_of(run, i, nodes, dataset.features.size());
      return true;
    });
  }
  require_same_on_all_ranks(ctx, facts_of(dataset, all));
}

void require_same_model(Context& ctx, const TrainedModel& model) {
  Checksum sum;
  for (const Weight& weight : model.weights) {
    for (const float value : weight.values) sum.add_real(value);
  }
  for (const double mean : model.scaler.mean) sum.add_real(mean);
  require_same_on_all_ranks(ctx, {{"the checksum of the model", sum.text()}});
}

Facts facts_of_settings(const ModelSettings& settings) {
  using fmt::to_string;
  Facts facts = {{"`model`", settings.name}};
  for (const auto& [name, value] : settings.all_options())
    facts.emplace_back(fmt::format("`{}`", name), format_value(value));
  facts.insert(facts.end(), {{"`members`", to_string(std::max(settings.members, 1))},
                             {"`window`", to_string(settings.size.window)},
                             {"`horizon`", to_string(settings.size.horizon)},
                             {"`carry_state`", settings.carry_state ? "on" : "off"},
                             {"`quantiles`", listed(settings.quantiles)},
                             {"the number of `targets`", to_string(settings.targets)},
                             {"the number of `known`", to_string(settings.known)}});
  if (settings.bounds)
    facts.emplace_back("`bounds`",
                       listed(std::vector{settings.bounds->low, settings.bounds->high}));
  return facts;
}

}  // namespace halograph
