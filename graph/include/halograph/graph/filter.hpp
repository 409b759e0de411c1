#pragma once

#include <compare>
#include <cstdint>

#include <halograph/graph/normalise.hpp>

namespace HALOGRAPH_PUBLIC halograph {

enum class Basis {
  /// x, L x, then 2 L T(k-1) - T(k-2), with L from `Normalisation::scaled_laplacian`.
  chebyshev,
  /// x, then the powers of `Normalisation::walk_out` on x, then those of `walk_in`.
  diffusion,
  /// As `diffusion`, on `spread_out` and `spread_in`. DCRNN's authors' code has these.
  spreading,
  /// As `chebyshev`, on `Normalisation::pgt_laplacian`: for weights from PyTorch Geometric
  /// Temporal.
  /// It drops every edge into a node that has no edge out.
  pgt_chebyshev,
  /// x, then the powers of `Normalisation::gcn` on x.
  gcn,
};

/// The terms of a polynomial graph filter: x, then one or two chains. Each chain starts at x, and
/// applies one matrix again and again.
struct Filter {
  Basis basis = Basis::chebyshev;
  int hops = 2;

  [[nodiscard]] int chains() const {
    return basis == Basis::diffusion || basis == Basis::spreading ? 2 : 1;
  }
  [[nodiscard]] std::int64_t terms() const { return 1 + std::int64_t{chains()} * hops; }
  [[nodiscard]] int term(int chain, int hop) const { return hop == 0 ? 0 : chain * hops + hop; }
  [[nodiscard]] Normalisation matrix(int chain) const {
    if (basis == Basis::chebyshev) return Normalisation::scaled_laplacian;
    if (basis == Basis::gcn) return Normalisation::gcn;
    if (basis == Basis::pgt_chebyshev) return Normalisation::pgt_laplacian;
    if (basis == Basis::spreading)
      return chain == 0 ? Normalisation::spread_out : Normalisation::spread_in;
    return chain == 0 ? Normalisation::walk_out : Normalisation::walk_in;
  }
  /// Whether this hop is twice the matrix times the hop before, less the one before that.
  [[nodiscard]] bool recurs(int hop) const {
    return chains() == 1 && basis != Basis::gcn && hop >= 2 && hop <= hops;
  }

  auto operator<=>(const Filter&) const = default;
};

}  // namespace halograph
