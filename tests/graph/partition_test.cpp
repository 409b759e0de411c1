#include <numeric>

#include <halograph/datasets/prepare.hpp>
#include <halograph/graph/batching.hpp>

#include "support/files.hpp"
#include "support/samples.hpp"

namespace halograph::test {
namespace {

NodeId original(const Partition& partition, int shard, const HaloPlan& plan, LocalId row) {
  const auto owned = partition.owned(shard);
  const std::size_t index = number(row);
  return index < owned.size() ? owned[index]
                              : partition.original(plan.halo.at(index - owned.size()));
}

/// What `from` sends to `to` is, node for node, what `to` expects from it.
void expect_mirrored(const Partition& partition, const HaloPlan& sender, int from,
                     const HaloPlan& receiver, int to) {
  std::vector<NodeId> sent;
  std::vector<NodeId> expected;
  for (auto i = sender.routes.send[to]; i < sender.routes.send[to + 1]; ++i) {
    sent.push_back(partition.owned(from)[number(sender.shared[i])]);
  }
  for (auto i = receiver.routes.receive[from]; i < receiver.routes.receive[from + 1]; ++i) {
    expected.push_back(partition.original(receiver.halo[i]));
  }
  EXPECT_EQ(sent, expected);
}

void expect_exact_cover(const Snapshot& graph, int count, PartitionBy by) {
  const Partition partition = Partition::balanced({graph}, count, by);
  std::vector<int> node_owners(graph.nodes());
  std::vector<int> edge_owners(graph.edges().size());
  std::vector<Shard> shards;
  for (int index = 0; index < count; ++index) {
    const Shard& shard = shards.emplace_back(make_shard(graph, partition, index));
    for (const NodeId node : partition.owned(index)) ++node_owners[number(node)];
    for (std::size_t i = 0; i < shard.edges.size(); ++i) {
      const Edge& edge = graph.edges()[shard.edges[i]];
      ++edge_owners[shard.edges[i]];
      EXPECT_EQ(original(partition, index, shard.sources, shard.source[i]), edge.source);
      EXPECT_EQ(original(partition, index, shard.targets, shard.target[i]), edge.target);
    }
  }
  EXPECT_EQ(node_owners, std::vector<int>(node_owners.size(), 1));
  EXPECT_EQ(edge_owners, std::vector<int>(edge_owners.size(), 1));
  for (int from = 0; from < count; ++from) {
    for (int to = 0; to < count; ++to) {
      expect_mirrored(partition, shards[from].sources, from, shards[to].sources, to);
      expect_mirrored(partition, shards[from].targets, from, shards[to].targets, to);
    }
  }
}

TEST(Partition, GivesEachNodeAndEdgeOneOwner) {
  const Snapshot chain = graph_of(6, {{0, 1, 1}, {1, 2, 1}, {2, 3, 1}, {3, 4, 1}, {2, 2, 1}});
  for (const Snapshot& graph : {chain, random_graph(300, 900, 1), Snapshot(40, {}), Snapshot()}) {
    for (const int shards : {1, 2, 8}) {
      expect_exact_cover(graph, shards, PartitionBy::nodes);
      expect_exact_cover(graph, shards, PartitionBy::edges);
    }
  }
}

TEST(Partition, Repeats) {
  const Snapshot graph = random_graph(500, 2000, 2);
  EXPECT_EQ(Partition::balanced({graph}, 4).owners(), Partition::balanced({graph}, 4).owners());
  EXPECT_EQ(Partition::balanced(std::vector(50, graph), 4).owners(),
            Partition::balanced({graph}, 4).owners());
}

TEST(Dealing, BalancesCostRatherThanCount) {
  const std::vector<std::int64_t> costs = {1, 1, 6, 1, 1, 1, 1};
  EXPECT_EQ(deal_by_cost(costs, 2), (std::vector<int>{1, 1, 0, 1, 1, 1, 1}));
}

struct Quality {
  ShardSize all;
  double edge_imbalance = 0;
};

Quality partition_into_eight(const std::string& file, PartitionBy by) {
  Notes notes;
  Dataset dataset = prepare({.edges = real_data(file)}, notes);
  Quality quality;
  std::int64_t largest = 0;
  for (const ShardSize& shard : partition_dataset(dataset, 8, by)) {
    quality.all += shard;
    largest = std::max(largest, shard.edges);
  }
  quality.edge_imbalance =
      8.0 * static_cast<double>(largest) / static_cast<double>(quality.all.edges);
  return quality;
}

TEST(Partition, SpreadsEnronsHubs) {
  HALOGRAPH_NEEDS_REAL_DATA();
  const Quality enron = partition_into_eight("graphs/email-Enron.txt.gz", PartitionBy::edges);
  EXPECT_EQ(enron.all.nodes, 36'692);
  EXPECT_EQ(enron.all.edges, 367'662);
  EXPECT_LE(enron.edge_imbalance, 1.08);
  EXPECT_LE(enron.all.halo, 18'400);
}

TEST(Partition, CutsFewRoads) {
  HALOGRAPH_NEEDS_REAL_DATA();
  const Quality roads = partition_into_eight("graphs/usroads.mtx.gz", PartitionBy::nodes);
  EXPECT_EQ(roads.all.nodes, 129'164);
  EXPECT_EQ(roads.all.edges, 330'870);
  EXPECT_LE(roads.all.halo, 720);
}

}  // namespace
}  // namespace halograph::test
