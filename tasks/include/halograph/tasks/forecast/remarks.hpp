#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include <halograph/graph/ids.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// What a node's forecast had to do without.
enum class Lack {
  silent,  ///< A target has no reading in the window.
  ended,   ///< The same, for longer than it has ever come back from. Its forecast is NaN.
  wild,    ///< A target's last reading lies so far from all others that it was left out.
  known,   ///< A feature that is known in advance has no value at some step ahead.
  flat,    ///< A target never moved in training, but has since. Its forecast is its last reading.
};

/// The nodes with each lack.
class Remarks {
 public:
  [[nodiscard]] const std::vector<NodeId>& nodes(Lack lack) const {
    return nodes_.at(static_cast<int>(lack));
  }

  void add(NodeId node, Lack lack) { nodes_.at(static_cast<int>(lack)).push_back(node); }
  /// Leaves each node once, in order.
  void sort() {
    for (std::vector<NodeId>& nodes : nodes_) {
      std::sort(nodes.begin(), nodes.end());
      nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
    }
  }

 private:
  std::array<std::vector<NodeId>, 5> nodes_;
};

}  // namespace halograph
