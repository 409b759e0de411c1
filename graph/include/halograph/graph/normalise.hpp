#pragma once

#include <vector>

#include <halograph/graph/snapshot.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// How edge weights become a propagation matrix. For an edge (s, t, w), with weighted degrees, and
/// a factor of 0 wherever a degree is 0:
enum class Normalisation {
  none,  ///< y[t] += w x[s]
  gcn,   ///< y[t] += w / sqrt(out(s) in(t)) x[s], with a loop of 1 where a node has none
  scaled_laplacian,  ///< y[t] -= w / sqrt(out(s) in(t)) x[s], without loops
  walk_in,           ///< y[t] += w / in(t) x[s]
  walk_out,          ///< y[s] += w / out(s) x[t]
  spread_out,        ///< y[t] += w / out(s) x[s]: the transpose of `walk_out`
  spread_in,         ///< y[s] += w / in(t) x[t]: the transpose of `walk_in`
  mean_in,           ///< y[t] += w / n x[s], for the number n of edges into t
  pgt_laplacian,     ///< y[t] -= w / sqrt(out(s) out(t)) x[s], without loops
  pgt_gcn,           ///< y[t] += w / sqrt(in(s) in(t)) x[s], with the loops of `gcn`
};

/// Whether the matrix, or its transpose, sends messages from target to source.
[[nodiscard]] constexpr bool against_edges(Normalisation normalisation, bool transposed) {
  return (normalisation == Normalisation::walk_out || normalisation == Normalisation::spread_in) !=
         transposed;
}

struct Coefficients {
  std::vector<double> edges;  ///< One for each of the snapshot's edges.
  std::vector<double> loops;  ///< One for each node, or none: loops that the normalisation adds.
};

/// Degrees are those of the whole graph, so this comes before any split.
[[nodiscard]] Coefficients normalise(const Snapshot& snapshot, Normalisation normalisation);

}  // namespace halograph
