#include <halograph/core/op.hpp>
#include <halograph/parallel/tiled_filter.hpp>

namespace halograph {
namespace {

kernels::TileHop hop_on(const kernels::TileRows& rows, Filter filter, const kernels::View& terms) {
  return {rows, static_cast<std::int32_t>(terms.cols / filter.terms()),
          static_cast<std::int32_t>(terms.stride), terms.is_bf16()};
}

}  // namespace

void TiledFilter::expand(kernels::View terms, std::int64_t batch) const {
  kernels::TileHop op = hop_on(all_rows(batch), filter_, terms);
  for (int hop = 1; hop <= filter_.hops; ++hop) {
    for (int index = 0; index < filter_.chains(); ++index) {
      const Chain& chain = chains_[index];
      const auto term = [&](int hops) {
        return terms.columns(std::int64_t{filter_.term(index, hops)} * op.hidden, 0).data;
      };
      if (composed_) {
        op.add({term(0), (hop == 1 ? chain.one_hop : chain.two_hops).tiles()}, 1, term(hop));
      } else {
        op.add({term(hop - 1), chain.one_hop.tiles(), nullptr,
                filter_.recurs(hop) ? term(hop - 2) : nullptr},
               1, term(hop));
      }
    }
    if (!composed_ || hop == filter_.hops)
      ctx_.run(std::exchange(op, hop_on(op.rows, filter_, terms)));
  }
}

void TiledFilter::contract(kernels::View terms, std::int64_t batch, bool has_own) const {
  for (int hop = composed_ ? 1 : filter_.hops; hop >= 1; --hop) {
    kernels::TileHop op = hop_on(all_rows(batch), filter_, terms);
    for (int index = 0; index < filter_.chains(); ++index) {
      const Chain& chain = chains_[index];
      const auto term = [&](int hops) {
        return terms.columns(std::int64_t{filter_.term(index, hops)} * op.hidden, 0).data;
      };
      // The chains meet in the first term.
      if (hop > 1 || (index == 0 && has_own)) op.add({term(hop - 1)});
      if (composed_) op.add({term(2), chain.two_hops.tiles()});
      if (!composed_ && filter_.recurs(hop + 1)) op.add({term(hop + 1)}, -1);
      op.add({term(hop), chain.one_hop.tiles()}, filter_.recurs(hop) ? 2 : 1,
             hop > 1 || index + 1 == filter_.chains() ? term(hop - 1) : nullptr);
    }
    ctx_.run(op);
  }
}

}  // namespace halograph
