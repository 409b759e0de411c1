#include <algorithm>
#include <cmath>

#include <halograph/graph/filter_tiles.hpp>

namespace halograph {
namespace {

using kernels::tile_rows;

/// Two hops as one matrix save a pass over memory, but gather more rows. These are the limits, for
/// each row and each tile, within which that pays.
constexpr std::int64_t most_paths = 160;
constexpr std::int64_t most_blocks = 16;

/// A tile with this many sources is not slow, however they lie.
constexpr std::int32_t few_sources = 256;

bool few_blocks(const HostTiles& tiles) { return tiles.blocks() <= most_blocks * tiles.count(); }

/// Its `entries` count from the start of the arrays.
kernels::Csr some_rows(kernels::Csr matrix, std::int32_t first, std::int32_t last) {
  if (matrix.rows == 0) return matrix;
  matrix.entries = matrix.offsets[last];
  matrix.offsets += first;
  matrix.rows = last - first;
  return matrix;
}

/// A warp takes a whole tile, so a hub's tile holds up all the others, and its neighbours' tiles
/// share few sources. The mean square of the degrees shows hubs, and also many nodes without edges.
bool even_degrees(std::span<const NodeId> ends, std::int32_t nodes) {
  const HostArray<std::int32_t> degrees(nodes);
  const auto each = [&](const auto& add) {
    for (const NodeId node : ends) add(number(node));
  };
  count_by_row(degrees, std::ssize(ends), each);
  double squares = 0;
  std::int32_t highest = 0;
  for (const std::int32_t degree : degrees) {
    squares += static_cast<double>(degree) * degree;
    highest = std::max(highest, degree);
  }
  const auto edges = static_cast<double>(ends.size());
  return squares * nodes <= 4 * edges * edges && highest <= few_sources + edges / 4096;
}

}  // namespace

bool suits_tiles(const Snapshot& snapshot) {
  return snapshot.nodes() <= few_sources ||
         (even_degrees(snapshot.edges().targets(), snapshot.nodes()) &&
          even_degrees(snapshot.edges().sources(), snapshot.nodes()));
}

bool tiles_pay(const Snapshot& snapshot, const Partition& partition) {
  return partition.made_for(snapshot) && suits_tiles(snapshot);
}

bool fits_tiles(const Snapshot& snapshot, Filter filter) {
  constexpr double largest = 65000 / kernels::half_weight_scale;
  const std::vector<double> weights = normalise(snapshot, filter.matrix(0)).edges;
  const auto sources = snapshot.edges().sources();
  const auto targets = snapshot.edges().targets();
  // A row's highest entry. Edges of several types add up, and lie side by side.
  std::vector<double> highest(snapshot.nodes());
  double entry = 0;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const bool repeats = i > 0 && sources[i] == sources[i - 1] && targets[i] == targets[i - 1];
    entry = (repeats ? entry : 0) + std::abs(weights[i]);
    highest[number(targets[i])] = std::max(highest[number(targets[i])], entry);
  }
  // Two hops may be one matrix: twice the square, less the identity. This bounds that for each row.
  std::vector<double> twice(snapshot.nodes());
  for (std::size_t i = 0; filter.hops == 2 && i < weights.size(); ++i)
    twice[number(targets[i])] += 2 * std::abs(weights[i]) * highest[number(sources[i])];
  const auto fits = [](double weight) { return weight <= largest; };
  return std::ranges::all_of(highest, fits) && std::ranges::all_of(twice, fits);
}

FilterTiles tile_filter(const std::function<ShardMatrix(Normalisation)>& matrix_of, Filter filter,
                        bool halves,
                        const std::function<const HaloPlan&(Normalisation)>& deep_halo_of) {
  const std::int32_t owned = matrix_of(filter.matrix(0)).owned();
  FilterTiles result{
      {}, filter.hops == 2, deep_halo_of != nullptr, std::vector<bool>(HostTiles{owned}.count())};
  const auto mark_readers = [&](const HostTiles& tiles) {
    for (std::int32_t tile = 0; tile < tiles.count(); ++tile) {
      if (tiles.reaches(tile, owned)) result.on_boundary[tile] = true;
    }
  };
  for (int index = 0; index < filter.chains(); ++index) {
    const ShardMatrix matrix = matrix_of(filter.matrix(index));
    const HaloPlan& gathered = matrix.gathered();
    const ShardMatrix::Merged merged =
        result.deep ? matrix.merged(deep_halo_of(filter.matrix(index))) : matrix.merged();
    const RowMatrix one_hop{some_rows(merged.own, 0, owned), halves, merged.own.rows - owned};

    FilterTiles::Chain& chain = result.chains.emplace_back();
    chain.one_hop = one_hop.tiles();
    chain.outgoing =
        RowMatrix{result.deep ? some_rows(merged.own, owned, merged.own.rows) : merged.outgoing,
                  halves}
            .tiles();
    for (std::size_t i = 0; !result.deep && i < gathered.shared.size(); ++i)
      result.on_boundary[number(gathered.shared[i]) / tile_rows] = true;
    for (const std::int32_t row : std::span(merged.outgoing.columns, merged.outgoing.entries))
      result.on_boundary[row / tile_rows] = true;
    result.composed = result.composed && few_blocks(chain.one_hop) &&
                      one_hop.two_hop_paths() <= most_paths * owned;
    if (!result.composed) continue;
    const auto received =
        static_cast<std::int32_t>(gathered.halo.size() + matrix.returned().shared.size());
    chain.two_hops = one_hop.two_hop_tiles(received, filter.recurs(2));
    result.composed = few_blocks(chain.two_hops);
  }
  for (FilterTiles::Chain& chain : result.chains) {
    if (!result.composed) chain.two_hops = {};
    if (result.composed && result.deep) chain.outgoing = {};
    mark_readers(chain.one_hop);
    mark_readers(chain.two_hops);
  }
  return result;
}

}  // namespace halograph
