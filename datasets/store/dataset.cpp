#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include <halograph/core/tensor.hpp>
#include <halograph/datasets/dataset.hpp>
#include <halograph/datasets/scaler.hpp>

namespace halograph {
namespace {

/// An open-addressed table, since a million ids are checked each time that a dataset is used.
void require_distinct(const std::vector<std::string>& names, std::string_view what) {
  std::vector<const std::string*> slots(std::bit_ceil(2 * names.size()));
  for (const std::string& name : names) {
    std::size_t at = std::hash<std::string>()(name);
    for (; slots[at &= slots.size() - 1] != nullptr; ++at) {
      if (*slots[at] == name) throw Error(fmt::format("two {} are named '{}'", what, name));
    }
    slots[at] = &name;
  }
}

void validate_sequence(const Sequence& sequence, std::int64_t features, std::int64_t types) {
  const std::string name = sequence.name.empty() ? "the series" : "sequence " + sequence.name;
  const Readings& readings = sequence.readings;
  if (readings.nodes() != sequence.nodes() || readings.features() != features) {
    throw Error(fmt::format("{} has {} node ids and {} features, but readings for {} and {}", name,
                            sequence.nodes(), features, readings.nodes(), readings.features()));
  }
  const std::int64_t graphs = std::ssize(sequence.graphs);
  if (graphs == 0 || (graphs != 1 && features > 0 && graphs != sequence.steps())) {
    throw Error(fmt::format("{} has {} steps and {} graphs, but needs one graph or one a step",
                            name, sequence.steps(), graphs));
  }
  for (const Snapshot& graph : sequence.graphs) {
    if (types > 0 && graph.types() > types) {
      throw Error(
          fmt::format("{} has edges of {} types, but {} are named", name, graph.types(), types));
    }
    if (graph.nodes() == sequence.nodes()) continue;
    throw Error(fmt::format("{} has {} nodes, but one of its graphs has {}", name, sequence.nodes(),
                            graph.nodes()));
  }
  const std::int64_t located = std::ssize(sequence.locations.points);
  if (located != 0 && located != sequence.nodes()) {
    throw Error(fmt::format("{} has {} nodes, but {} locations", name, sequence.nodes(), located));
  }
  require_distinct(sequence.node_ids, "nodes");
}

void count_degrees(const Snapshot& graph, DatasetSummary& summary) {
  std::vector<std::int64_t> degrees(graph.nodes());
  for (const Edge& edge : graph.edges())
    degrees[number(edge.target)] += edge.source != edge.target ? 1 : 0;
  if (degrees.empty()) return;
  summary.least_degree = *std::min_element(degrees.begin(), degrees.end());
  summary.most_degree = *std::max_element(degrees.begin(), degrees.end());
  summary.mean_degree = std::accumulate(degrees.begin(), degrees.end(), 0.0) / graph.nodes();
}

}  // namespace

void TableLayout::respell(const TableLayout& other) {
  if (other.decimal != DecimalMark::automatic) decimal = other.decimal;
  if (other.date_order != DateOrder::automatic) date_order = other.date_order;
  if (other.header != Header::automatic) header = other.header;
  if (other.time_format != TimeFormat::automatic) time_format = other.time_format;
  if (!other.time_zone.empty()) time_zone = other.time_zone;
  if (!other.encoding.empty()) encoding = other.encoding;
  if (!other.step.empty()) step = other.step;
  if (other.absent != Absent::automatic) absent = other.absent;
  start = other.start;
}

Dataset with_features(Dataset dataset, const std::vector<std::string>& names) {
  if (dataset.features == names) return dataset;
  const std::vector<std::string> given = std::exchange(dataset.features, names);
  std::vector<std::size_t> order;
  for (const std::string& name : names) {
    order.push_back(std::find(given.begin(), given.end(), name) - given.begin());
    if (order.back() < given.size()) continue;
    throw Error(
        fmt::format("there is no feature '{}': the features are {}", name, fmt::join(given, ", ")));
  }
  for (Sequence& sequence : dataset.sequences)
    sequence.readings = sequence.readings.with_features(order);
  return dataset;
}

std::int64_t Dataset::nodes() const {
  std::int64_t count = 0;
  for (const Sequence& sequence : sequences) count += sequence.nodes();
  return count;
}

void Dataset::validate() const {
  if (sequences.empty()) throw Error("a dataset needs at least one sequence");
  if (sequences.size() > 1 && !independent) {
    throw Error("a dataset of several sequences must be marked as independent");
  }
  if (cadence.step < 1) throw Error("a dataset's step must be positive");
  require_distinct(features, "features");
  require_distinct(edge_types, "edge types");
  for (const Sequence& sequence : sequences) {
    validate_sequence(sequence, std::ssize(features), std::ssize(edge_types));
  }
}

bool Dataset::regular() const { return !independent && sequences.at(0).graphs.fixed(); }

std::vector<ShardSize> partition_dataset(Dataset& dataset, int shards, PartitionBy by) {
  std::vector<ShardSize> totals;
  for (Sequence& sequence : dataset.sequences) {
    const Partition partition = Partition::balanced(sequence.graphs, shards, by);
    const std::vector<ShardSize> sizes = shard_sizes(sequence.graphs, partition);
    totals.resize(shards);
    for (int shard = 0; shard < shards; ++shard) totals[shard] += sizes[shard];
    sequence.partition = partition;
  }
  return totals;
}

DatasetSummary summarise(const Dataset& dataset) {
  DatasetSummary summary{.sequences = std::ssize(dataset.sequences), .nodes = dataset.nodes()};
  const Snapshot* largest = nullptr;
  std::vector<Moments> moments(dataset.features.size());
  for (const Sequence& sequence : dataset.sequences) {
    summary.steps += sequence.steps();
    summary.changing_graph = summary.changing_graph || sequence.graphs.size() > 1;
    std::vector<bool> linked(sequence.nodes());
    for (const Snapshot& graph : sequence.graphs) {
      if (std::ssize(graph.edges()) > summary.edges) {
        summary.edges = std::ssize(graph.edges());
        largest = &graph;
      }
      for (const auto& [source, target, weight, type] : graph.edges()) {
        if (source != target) linked[number(source)] = linked[number(target)] = true;
      }
    }
    summary.isolated += std::count(linked.begin(), linked.end(), false);
    summary.cells += sequence.steps() * sequence.nodes() * std::ssize(moments);
    std::visit([&](const auto& values) { add_readings(moments, values); },
               *sequence.readings.share_all());
  }
  if (largest != nullptr) count_degrees(*largest, summary);
  for (const Moments& feature : moments) {
    summary.observed += feature.count;
    summary.mean.push_back(feature.count > 0 ? feature.mean : std::nan(""));
  }
  return summary;
}

}  // namespace halograph
