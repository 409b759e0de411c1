#include <halograph/core/op.hpp>
#include <halograph/parallel/tiled_filter.hpp>

#include "sharded/halo_round.hpp"

namespace halograph {

/// One application of the filter, which holds the buffers between its hops.
class TiledFilter::Pass {
 public:
  Pass(const TiledFilter& filter, const kernels::View& x, std::int64_t batch)
      : of_(filter),
        ctx_(filter.ctx_),
        x_(x),
        all_(filter.all_rows(batch)),
        node_bytes_(batch * x.cols * x.element_bytes),
        sharded_(filter.chains_[0].halos.has_value()),
        terms_{kernels::TileTerm{x.data}},
        latest_{x.data, x.data} {}

  void run(bool has_own, const Consumer& consume) {
    const Filter filter = of_.filter_;
    for (int hop = 1; hop <= filter.hops; ++hop) {
      if (sharded_ && (hop == 1 || !of_.deep_)) begin_exchange(hop);
      for (int chain = 0; chain < filter.chains(); ++chain)
        terms_[filter.term(chain, hop)] = term(chain, hop);
      if (hop == filter.hops || (of_.composed_ && (!sharded_ || of_.deep_))) continue;
      write_out(hop);
      if (sharded_ && of_.deep_) hop_in_halo();
    }
    kernels::Terms terms = no_terms(all_);
    terms.paired = of_.composed_;
    for (int k = has_own ? 0 : 1; k < filter.terms(); ++k) terms.add(terms_.at(k));
    around_exchange([&](const kernels::TileRows& rows) {
      terms.rows = rows;
      consume(terms);
    });
  }

 private:
  /// To work during a round takes a second kernel, which costs about what a smaller round does.
  static constexpr std::int64_t least_bytes_to_hide = 1 << 20;
  /// Half of a large GPU runs so many tiles' samples at once, and would take twice as long for two
  /// kernels.
  static constexpr std::int64_t tasks_at_once = 768;

  std::byte* hold(std::int64_t nodes) {
    return held_.emplace_back(ctx_, nodes * node_bytes_).data();
  }

  [[nodiscard]] kernels::Terms no_terms(const kernels::TileRows& rows) const {
    return {rows, static_cast<std::int32_t>(x_.cols), x_.is_bf16()};
  }

  [[nodiscard]] kernels::TileTerm term(int index, int hop) const {
    const Chain& chain = of_.chains_[index];
    if (of_.composed_) {
      return {terms_[0].source, (hop == 1 ? chain.one_hop : chain.two_hops).tiles(),
              received_[index]};
    }
    const Filter filter = of_.filter_;
    return {latest_[index], chain.one_hop.tiles(), received_[index],
            filter.recurs(hop) ? terms_[filter.term(index, hop - 2)].source : nullptr};
  }

  void write_out(int hop) {
    kernels::TileHop op{no_terms({})};
    for (int chain = 0; chain < of_.filter_.chains(); ++chain) {
      kernels::TileTerm& own = terms_[of_.filter_.term(chain, hop)];
      op.terms.add(own);
      latest_[chain] = op.out.at(chain) = hold(all_.owned);
      if (!of_.composed_) own = {latest_[chain]};
    }
    const auto write = [&](const kernels::TileRows& rows) {
      op.terms.rows = rows;
      ctx_.run(op);
    };
    around_exchange(write, !of_.composed_);
  }

  /// The first hop for a deep halo's rows, which stands in for a second exchange.
  void hop_in_halo() {
    for (std::size_t index = 0; index < of_.chains_.size(); ++index) {
      const TileMatrix& halo = of_.chains_[index].outgoing;
      received_[index] = hop_with(halo, {terms_[0].source, halo.tiles(), received_[index]});
    }
  }

  /// Returns the rows that it writes.
  std::byte* hop_with(const TileMatrix& matrix, const kernels::TileTerm& term) {
    std::byte* written = hold(matrix.rows());
    kernels::TileHop op{no_terms({matrix.tiles(), nullptr, matrix.count(), all_.owned, all_.batch}),
                        {written}};
    op.terms.add(term);
    ctx_.run(op);
    return written;
  }

  template <class Work>
  void around_exchange(const Work& work, bool interior = true) {
    if (!std::exchange(under_way_, false)) return work(all_);
    const bool few_tasks = std::int64_t{all_.count} * all_.batch <= tasks_at_once;
    if (interior && (few_tasks || arriving_bytes_ < least_bytes_to_hide)) {
      rounds_.back().finish();
      return work(all_);
    }
    kernels::TileRows rows = all_;
    rows.chosen = of_.order_.as<std::int32_t>();
    rows.count = of_.interior_count_;
    if (interior) work(rows);
    rounds_.back().finish();
    rows.chosen += rows.count;
    rows.count = all_.count - rows.count;
    work(rows);
  }

  void begin_exchange(int hop) {
    arriving_bytes_ = 0;
    HaloRound& round = rounds_.emplace_back(ctx_, all_.batch);
    for (std::size_t index = 0; index < of_.chains_.size(); ++index) {
      const Chain& chain = of_.chains_[index];
      const Halos& halos = chain.halos.value();
      arriving_bytes_ += halos.received() * node_bytes_;
      if (hop == 1 || !of_.composed_)
        received_[index] = hold(halos.received() * (of_.composed_ && !of_.deep_ ? 2 : 1));
      std::byte* arriving =
          received_[index] + (of_.composed_ ? hop - 1 : 0) * halos.received() * node_bytes_;
      round.fetch(halos.gathered, rows_at(latest_[index], all_.owned), arriving);
      if (halos.returned.used) {
        const TileMatrix& outgoing = chain.outgoing;
        const std::byte* sums = hop_with(outgoing, {latest_[index], outgoing.tiles()});
        round.send_back(halos.returned, rows_at(sums, outgoing.rows()),
                        arriving + halos.gathered.halo_rows() * node_bytes_);
      }
    }
    round.begin();
    under_way_ = true;
  }

  [[nodiscard]] kernels::View rows_at(const std::byte* data, std::int64_t nodes) const {
    return {const_cast<std::byte*>(data), nodes * all_.batch, x_.cols, x_.cols, x_.element_bytes};
  }

  const TiledFilter& of_;
  Context& ctx_;
  kernels::View x_;
  kernels::TileRows all_;
  std::int64_t node_bytes_;
  bool sharded_;
  std::int64_t arriving_bytes_ = 0;
  bool under_way_ = false;  ///< Whether a round has begun and not finished.
  std::array<kernels::TileTerm, kernels::most_terms> terms_;
  std::array<const std::byte*, 2> latest_;  ///< Each chain's last term that was written out.
  std::array<std::byte*, 2> received_{};
  std::vector<Buffer> held_;
  std::vector<HaloRound> rounds_;
};

void TiledFilter::apply(const kernels::View& x, std::int64_t batch, bool has_own,
                        const Consumer& consume) const {
  Pass(*this, x, batch).run(has_own, consume);
}

}  // namespace halograph
