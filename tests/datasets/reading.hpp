#pragma once

#include <cmath>

#include <halograph/datasets/prepare.hpp>

#include "support/compare.hpp"
#include "support/files.hpp"

namespace halograph::test {

class Reading : public testing::Test {
 protected:
  Dataset read(const std::string& signals, const std::string& edges, Sources sources = {}) {
    sources.signals = folder.write("signals.csv", signals);
    sources.edges = folder.write("edges.csv", edges);
    return prepare(sources, notes);
  }

  testing::AssertionResult noted(const std::string& part) const {
    return mentions(testing::PrintToString(notes), {part});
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
