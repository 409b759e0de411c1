#pragma once

#include <cmath>

#include <halograph/datasets/prepare.hpp>

#include "support/compare.hpp"
#include "support/files.hpp"

namespace halograph::test {

using Floats = std::vector<float>;
using Ids = std::vector<std::string>;

class Reading : public testing::Test {
 protected:
  Dataset read(const std::string& signals, const std::string& edges, Sources sources = {}) {
    sources.signals = folder.write("signals.csv", signals);
    sources.edges = folder.write("edges.csv", edges);
    return prepare(sources, notes);
  }

  /// With `graph` as that kind of source, and without signals if there are none.
  Dataset with(std::filesystem::path Sources::*kind, const std::string& graph,
               const std::string& signals = "", Sources sources = {}) {
    if (!signals.empty()) sources.signals = folder.write("signals.csv", signals);
    sources.*kind = folder.write("graph", graph);
    return prepare(sources, notes);
  }

  /// Signals with no edges.
  Dataset read_alone(const std::string& signals, const TableLayout& layout = {}) {
    Sources sources;
    sources.layout = layout;
    return read(signals, "source,target\n", sources);
  }

  /// Such as "3 of 5min from 2024-01-31T23:55:00".
  static std::string span_of(const Dataset& dataset) {
    const Sequence& sequence = dataset.sequences.at(0);
    return std::to_string(sequence.steps()) + " of " + dataset.cadence.describe() + " from " +
           dataset.cadence.format(sequence.start);
  }

  testing::AssertionResult noted(const std::string& part) const {
    return mentions(testing::PrintToString(notes), {part});
  }

  static testing::AssertionResult described(const Dataset& dataset, const std::string& part) {
    return mentions(testing::PrintToString(dataset.schemas), {part});
  }

  /// The readings, with -1 for one that is missing.
  static std::vector<float> values(const Dataset& dataset, std::size_t sequence = 0) {
    std::vector<float> all = dataset.sequences.at(sequence).readings.read_all();
    for (float& value : all) value = std::isnan(value) ? -1 : value;
    return all;
  }

  /// Such as "a>b:2 b>a:1 | a>b:1" for two snapshots.
  static std::string edges_of(const Dataset& dataset, std::size_t index = 0) {
    const Sequence& sequence = dataset.sequences.at(index);
    std::ostringstream text;
    for (const Snapshot& graph : sequence.graphs) {
      if (&graph != sequence.graphs.data()) text << "| ";
      for (const auto& [source, target, weight, type] : graph.edges()) {
        text << sequence.node_ids[number(source)] << '>' << sequence.node_ids[number(target)] << ':'
             << weight << (dataset.edge_types.empty() ? "" : ":" + dataset.edge_types[type]) << ' ';
      }
    }
    return text.str();
  }

  Folder folder;
  Notes notes;
};

}  // namespace halograph::test
