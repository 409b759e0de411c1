#pragma once

#include <halograph/graph/csr.hpp>
#include <halograph/graph/shard.hpp>

namespace halograph {

/// A shard's `edge_index`, as `Shard` numbers its rows.
class EdgeEnds {
 public:
  explicit EdgeEnds(const Shard& shard) : source(shard.source), target(shard.target) {}
  /// Of a partition with one shard, which needs no `Shard`.
  EdgeEnds(const Snapshot& snapshot, const Partition& partition);

  std::span<const LocalId> source;
  std::span<const LocalId> target;

 private:
  HostArray<LocalId> rows_;
};

/// The indices that layers on edges use. Each is a matrix without weights, and a plain list is a
/// matrix of one row, so the tables of a union are joined as its other matrices are.
struct EdgeTables {
  enum Table {
    sources,
    targets,
    edges_out,  ///< For each source, its edges.
    edges_in,
    neighbours_out,  ///< For each source, the targets of those edges.
    neighbours_in,
    sorted_targets,  ///< The target of each entry of `edges_in`.
    entry_in,        ///< For each edge, its entry in `edges_in`.
    tables
  };
  /// What a table's rows and columns count.
  enum class Axis { one, edges, sources, targets };
  static constexpr std::array<std::pair<Axis, Axis>, tables> axes = {
      {{Axis::one, Axis::sources},
       {Axis::one, Axis::targets},
       {Axis::sources, Axis::edges},
       {Axis::targets, Axis::edges},
       {Axis::sources, Axis::targets},
       {Axis::targets, Axis::sources},
       {Axis::one, Axis::targets},
       {Axis::edges, Axis::edges}}};

  std::int64_t edges = 0;
  std::int64_t source_rows = 0;  ///< With those of the halo.
  std::int64_t target_rows = 0;

  [[nodiscard]] std::int64_t extent(Axis axis) const;
  [[nodiscard]] std::vector<CsrRoom> rooms() const;
  /// Builds the tables one after another in `memory`.
  [[nodiscard]] std::vector<HostCsr> build(const EdgeEnds& ends, std::byte* memory) const;
};

}  // namespace halograph
