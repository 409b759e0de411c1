#pragma once

#include <array>
#include <functional>

#include <halograph/graph/shard.hpp>

/// What one shard needs of a snapshot, so that its rank never holds the whole.
namespace halograph {

/// What all shards must agree on, and none can tell from its own part.
struct SplitFacts {
  bool sources_cross = false;  ///< `HaloPlan::used` of the two halos.
  bool targets_cross = false;
  bool tiles = false;       ///< As `tiles_pay`.
  bool deep_halos = false;  ///< As `deep_halos_pay`.
  std::int64_t halo = 0;    ///< The most rows that a shard receives in one hop.
};

/// What any normalisation asks of a node.
struct Degrees {
  // The sums of its edges' weights, with its loops and without.
  std::array<double, 2> out{};
  std::array<double, 2> in{};
  double edges_in = 0;
  double loops = 0;
};

struct OwnGraph {
  /// The edges at the shard's nodes, and for deep halos those at their neighbours too. Its nodes
  /// are numbered as in the whole graph. If any is absent, so are all but the shard's and the rim.
  Snapshot edges;
  /// Of each among the whole graph's `edges()`. A relation has none.
  std::vector<std::int32_t> positions{};
  std::vector<NodeId> rim{};  ///< The nodes that have only some of their edges here.
  /// `[1 + types, rim]`: theirs in the whole graph, and then in each of its relations.
  std::vector<Degrees> rim_degrees{};
  SplitFacts facts{};
  std::function<Snapshot()> whole{};  ///< For the few layers that need it.
};

/// The edges of one type alone, each with a weight of 1.
[[nodiscard]] Snapshot relation_of(const Snapshot& graph, int type);
[[nodiscard]] OwnGraph relation_of(const OwnGraph& graph, int type);
/// Its `positions`. For a relation's it reads the whole graph.
[[nodiscard]] std::vector<std::int32_t> positions_of(const OwnGraph& graph);

/// Cuts a graph into its shards' own.
class GraphSplitter {
 public:
  GraphSplitter(Snapshot whole, Partition partition);

  [[nodiscard]] const SplitFacts& facts() const { return facts_; }
  [[nodiscard]] OwnGraph own_graph(int shard) const;

 private:
  Snapshot whole_;
  Partition partition_;
  SplitFacts facts_;
  std::vector<Snapshot> relations_;
};

/// About the most rows that a shard receives in one hop, found without a partition. It is the halo
/// of a cut in two: more shards have shorter borders, but more of them.
[[nodiscard]] std::int64_t estimate_halo(const Snapshot& snapshot);

}  // namespace halograph
