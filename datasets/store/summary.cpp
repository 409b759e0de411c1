#include <algorithm>
#include <cmath>
#include <numeric>

#include <halograph/datasets/dataset.hpp>
#include <halograph/datasets/moments.hpp>

namespace halograph {
namespace {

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

DatasetSummary summarise(const Dataset& dataset) {
  DatasetSummary summary{.sequences = std::ssize(dataset.sequences), .nodes = dataset.nodes()};
  Snapshot largest;
  std::vector<Moments> moments(dataset.features.size());
  for (const Sequence& sequence : dataset.sequences) {
    summary.steps += sequence.steps();
    summary.changing_graph = summary.changing_graph || sequence.graphs.size() > 1;
    std::vector<bool> linked(sequence.nodes());
    auto isolated = linked.begin();
    sequence.graphs.each([&](const Snapshot& graph) {
      if (graph.edges().size() > largest.edges().size()) largest = graph;
      isolated = std::find(isolated, linked.end(), false);
      if (isolated == linked.end()) return;
      for (const auto& [source, target, weight, type] : graph.edges()) {
        if (source != target) linked[number(source)] = linked[number(target)] = true;
      }
    });
    summary.isolated += std::count(linked.begin(), linked.end(), false);
    summary.cells += sequence.steps() * sequence.nodes() * std::ssize(moments);
    add_readings(moments, sequence.readings, {0, sequence.steps()});
  }
  summary.edges = std::ssize(largest.edges());
  count_degrees(largest, summary);
  for (const Moments& feature : moments) {
    summary.observed += feature.count;
    summary.mean.push_back(feature.count > 0 ? feature.mean : std::nan(""));
  }
  return summary;
}

}  // namespace halograph
