#pragma once

#include <algorithm>
#include <cmath>
#include <fstream>

#include <halograph/datasets/dataset.hpp>

#include "support/compare.hpp"
#include "support/files.hpp"

namespace halograph::test {

/// Every NaN counts as the same.
inline bool same_bits(const std::vector<double>& a, const std::vector<double>& b) {
  return std::ranges::equal(
      a, b, [](double x, double y) { return x == y || (std::isnan(x) && std::isnan(y)); });
}

/// One series on a graph without edges.
inline Dataset series_with(const Readings& readings) {
  Dataset dataset{
      .sequences = {{.readings = readings, .graphs = {Snapshot(readings.nodes(), {})}}}};
  for (int i = 0; i < readings.features(); ++i) dataset.features.push_back(std::to_string(i));
  for (int i = 0; i < readings.nodes(); ++i)
    dataset.sequences[0].node_ids.push_back(std::to_string(i));
  return dataset;
}

/// Sparse readings of two features, in which some steps list nothing, and all their cells.
inline std::pair<Readings, std::vector<double>> churning_readings(int steps, int nodes,
                                                                  double unlisted) {
  std::vector<double> all(steps * nodes * 2, unlisted);
  std::vector<float> values;
  ListedReadings lists;
  for (int step = 0; step < steps; ++step) {
    for (int node = step; node < std::min(step + step % 7, nodes); ++node) {
      lists.nodes.push_back(NodeId{node});
      for (const int cell : {(step * nodes + node) * 2, (step * nodes + node) * 2 + 1})
        all[cell] = values.emplace_back(cell);
    }
    lists.offsets.push_back(std::ssize(lists.nodes));
  }
  lists.values = values;
  return {Readings::from_lists(nodes, 2, lists, unlisted), all};
}

/// By this process's calls to the system.
inline std::int64_t bytes_read_by(const std::function<void()>& work) {
  const auto so_far = [] {
    std::string label;
    std::int64_t bytes = 0;
    if (!(std::ifstream("/proc/self/io") >> label >> bytes)) ADD_FAILURE() << "no /proc/self/io";
    return bytes;
  };
  const std::int64_t before = so_far();
  work();
  return so_far() - before;
}

}  // namespace halograph::test
