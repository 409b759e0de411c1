#include <halograph/graph/shard_matrix.hpp>
#include <halograph/parallel/lone_rank.hpp>
#include <halograph/parallel/sparse_block.hpp>

#include "support/samples.hpp"

namespace halograph::test {
namespace {

/// Runs `work` with that many host threads.
auto with_threads(int count, const auto& work) {
  const int before = host_threads();
  set_host_threads(count);
  auto result = work();
  set_host_threads(before);
  return result;
}

TEST(HostMatrices, DoNotDependOnTheThreads) {
  const Snapshot graph = random_graph(30'000, 280'000, 1);
  const auto build = [&] {
    const Partition partition = Partition::quick({graph}, 1);
    const ShardMatrix matrix{graph, partition, 0, nullptr, Normalisation::gcn, true};
    const ShardMatrix::Merged built = matrix.merged();
    const kernels::Csr& csr = built.own;
    const auto* weights = reinterpret_cast<const float*>(csr.weights);
    return std::tuple(std::vector(partition.owned(0).begin(), partition.owned(0).end()),
                      std::vector(csr.offsets, csr.offsets + csr.rows + 1),
                      std::vector(csr.columns, csr.columns + csr.entries),
                      std::vector(weights, weights + csr.entries));
  };
  EXPECT_TRUE(with_threads(1, build) == with_threads(3, build));
}

TEST(Ordering, InPiecesKeepsNeighboursInOneTile) {
  // A chain with scattered numbers, just long enough to be cut in two.
  constexpr std::int64_t nodes = (1 << 20) + 7;
  std::vector<std::int64_t> index(2 * (nodes - 1));
  for (std::int64_t i = 0; i + 1 < nodes; ++i) {
    index[i] = i * 4099 % nodes;
    index[nodes - 1 + i] = (i + 1) * 4099 % nodes;
  }
  const Snapshot chain = Snapshot::from_edge_index(nodes, index);
  const Partition partition = Partition::quick({chain}, 1);
  std::int64_t misplaced = 0;
  for (std::int32_t node = 0; node < nodes; ++node)
    misplaced += partition.original(partition.global(NodeId{node})) != NodeId{node} ? 1 : 0;
  EXPECT_EQ(misplaced, 0);
  const auto tile = [&](NodeId node) { return number(partition.global(node)) / 16; };
  std::int64_t cut = 0;
  for (const Edge& edge : chain.edges()) cut += tile(edge.source) != tile(edge.target) ? 1 : 0;
  EXPECT_LE(cut, nodes / 16 + 8);
}

TEST(JoinedMatrices, ListTheirLongRows) {
  const auto ctx = make_lone_rank(kernels::make_backend({}), {});
  const auto with_long_row = [&](int row, int length) {
    const CsrRoom room{100, length, sizeof(float)};
    const Slab slab(*ctx, room.bytes());
    SparseBlock block(slab, build_csr(room, slab.host(), [&](const auto& add) {
                        for (int i = 0; i < length; ++i) add(row, i % 100, unit_weight);
                      }));
    slab.upload();
    return block;
  };
  const std::array parts = {with_long_row(5, 40), with_long_row(6, 32), with_long_row(7, 300)};
  const Renumbering shifts{{0, 100, 200}};
  const SparseBlock joined =
      SparseBlock::join(*ctx, {&parts[0], &parts[1], &parts[2]}, shifts, shifts, false);
  const kernels::Csr& csr = joined.csr();
  EXPECT_EQ(std::vector(csr.long_rows, csr.long_rows + csr.long_count), (std::vector{207, 5}));
  EXPECT_EQ(csr.longest_count, 1);
}

}  // namespace
}  // namespace halograph::test
