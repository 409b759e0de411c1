#include <fmt/format.h>

#include <bit>
#include <limits>
#include <map>

#include <halograph/parallel/pooling.hpp>
#include <halograph/parallel/rows.hpp>

#include "sharded/exchange_rows.hpp"

namespace halograph {

/// The plans behind one placement's pooling, each made at first use. Its tensors are this
/// rank's parts, with no sharding.
class Pooling {
 public:
  /// Groups of rows, whose best go on to the next round.
  struct Round {
    Buffer starts;
    std::int64_t groups = 0;
  };

  static Pooling& of(const Placement& placement) {
    std::shared_ptr<Pooling>& known = placement.pooling();
    if (!known) known = std::make_shared<Pooling>(placement);
    return *known;
  }

  explicit Pooling(const Placement& placement)
      : ctx_(placement.context()), shards_(ctx_.grid().shards) {
    std::vector<LocalId> graph_of;
    for (const Placement& part : placement.parts()) {
      if (placement.joined())
        graph_of.resize(graph_of.size() + part.rows(), LocalId{static_cast<int>(sizes_.size())});
      sizes_.push_back(part.rows());
    }
    if (placement.joined()) graph_of_.emplace(ctx_, graph_of, graphs());
    Routes to_first{{0}, {0}};
    Routes to_all{{0}, {0}};
    for (int peer = 0; peer < shards_; ++peer) {
      const auto add = [&](std::vector<std::int64_t>& starts, std::int64_t rows) {
        starts.push_back(starts.back() + (peer == ctx_.shard() ? 0 : rows));
      };
      add(to_first.send, peer == 0 ? graphs() : 0);
      add(to_first.receive, pooled_rows());
      add(to_all.send, placement.rows());
      add(to_all.receive, placement.joined() ? 0 : std::ssize(placement.partition().owned(peer)));
    }
    to_first_ = std::make_shared<Routes>(to_first);
    to_all_ = std::make_shared<Routes>(to_all);
  }

  [[nodiscard]] Tensor total(const Tensor& x) const {
    const Tensor own = graph_of_ ? graph_of_->sum_into_rows(x) : sum(x, 0, true);
    return shards_ == 1 ? own : sum(collect(own), 0);
  }

  /// A constant.
  [[nodiscard]] Tensor highest(const Tensor& x) const {
    const Tensor own =
        graph_of_ ? Tensor::full(ctx_, {graphs(), x.dim(1), x.dim(2)}, lowest, Sharding::whole())
                  : max(x, 0, true);
    if (graph_of_) graph_of_->raise(x, own);
    return shards_ == 1 ? own : max(collect(own), 0);
  }

  [[nodiscard]] Tensor spread(const Tensor& pooled) const {
    const Tensor all =
        shards_ == 1 ? pooled : concat({pooled, exchange_rows(to_first_, true, copies(pooled))});
    return graph_of_ ? graph_of_->gather(all)
                     : broadcast(all, {sizes_[0], all.dim(1), all.dim(2)}, Sharding::whole());
  }

  [[nodiscard]] Tensor all_nodes(const Tensor& x) const {
    return shards_ == 1 ? x : concat({x, exchange_rows(to_all_, false, copies(x))});
  }

  /// `[rows, 1, 1]`: above 0, and higher for a node that comes earlier in its graph's own order.
  [[nodiscard]] const Tensor& precedence(const Placement& placement) {
    if (precedence_.defined()) return precedence_;
    // Floats are ordered as their bits are, so this tells 2^30 nodes apart, and not only 2^24.
    constexpr auto least = std::bit_cast<std::int32_t>(0x1p-63F);
    std::vector<float> values;
    for (const Placement& part : placement.parts()) {
      for (const NodeId node : part.nodes())
        values.push_back(std::bit_cast<float>(least + part.partition().nodes() - number(node)));
    }
    return precedence_ = Tensor::from(ctx_, {placement.rows(), 1, 1}, values);
  }

  /// By the first channel and then the second: `[pooled rows * count, batch, channels]`.
  [[nodiscard]] Tensor top(Tensor x, std::int64_t count) {
    std::vector<Round>& rounds = rounds_[count];
    if (rounds.empty()) rounds = plan_rounds(count);
    for (const Round& round : std::span(rounds).first(rounds.size() - 1))
      x = best_of(x, round, count);
    if (shards_ == 1) return x;
    const Tensor finalists =
        transpose(collect(x.reshape({graphs(), count * x.dim(1), x.dim(2)})), 0, 1);
    return best_of(dense(finalists.reshape({pooled_rows() * shards_ * count, x.dim(1), x.dim(2)})),
                   rounds.back(), count);
  }

  /// The score of a row that is none.
  static constexpr double lowest = -std::numeric_limits<double>::infinity();

 private:
  [[nodiscard]] std::int64_t graphs() const { return std::ssize(sizes_); }
  [[nodiscard]] std::int64_t pooled_rows() const { return ctx_.shard() == 0 ? graphs() : 0; }

  /// One for each peer.
  [[nodiscard]] Tensor copies(const Tensor& x) const {
    return flatten(broadcast(x, {shards_ - 1, x.dim(0), x.dim(1), x.dim(2)}, Sharding::whole()), 0,
                   1);
  }

  /// Each shard's `[graphs, batch, channels]`, as `[shards, pooled rows, batch, channels]`.
  [[nodiscard]] Tensor collect(const Tensor& own) const {
    return concat({slice(own, 0, pooled_rows()),
                   exchange_rows(to_first_, false,
                                 slice(own, pooled_rows(), graphs() - pooled_rows()))})
        .reshape({shards_, pooled_rows(), own.dim(1), own.dim(2)});
  }

  /// Until each graph is one group, and then a last round among the shards.
  [[nodiscard]] std::vector<Round> plan_rounds(std::int64_t count) const {
    std::vector<Round> rounds;
    const auto add_round = [&](std::vector<std::int64_t>& sizes, std::int64_t most) {
      std::vector<std::int32_t> starts = {0};
      for (std::int64_t& size : sizes) {
        const std::int64_t groups = std::max<std::int64_t>((size + most - 1) / most, 1);
        for (std::int64_t i = 0; i < groups; ++i)
          starts.push_back(starts.back() + static_cast<int>(std::min(most, size - i * most)));
        size = groups * count;
      }
      rounds.push_back({ctx_.upload(starts), std::ssize(starts) - 1});
    };
    std::vector<std::int64_t> sizes = sizes_;
    while (rounds.empty() || rounds.back().groups > graphs())
      add_round(sizes, std::max<std::int64_t>(256, 4 * count));
    sizes.assign(pooled_rows(), shards_ * count);
    add_round(sizes, shards_ * count);
    return rounds;
  }

  [[nodiscard]] Tensor best_of(const Tensor& x, const Round& round, std::int64_t count) const {
    Result result("pool_top", {x}, {round.groups * count, x.dim(1), x.dim(2)});
    ctx_.run(kernels::fill(result.view(), 0));
    ctx_.run(kernels::fill(result.view().columns(0, 1), lowest));
    const kernels::TopRows op{
        x.view(), round.starts.as<std::int32_t>(), round.groups, x.dim(1), count, result.view()};
    ctx_.run(op);
    return result.with_backward([x, round, op, d_x = Gradient(x)](kernels::View upstream) {
      x.context().run(kernels::TopRows{op.in, op.starts, round.groups, op.batch, op.count, upstream,
                                       d_x.destination()});
    });
  }

  Context& ctx_;
  int shards_;
  std::vector<std::int64_t> sizes_;  ///< This shard's rows of each graph.
  std::optional<RowIndex> graph_of_;
  std::shared_ptr<const Routes> to_first_;
  std::shared_ptr<const Routes> to_all_;
  std::map<std::int64_t, std::vector<Round>> rounds_;
  Tensor precedence_;
};

namespace {

/// Of this rank's part, which has three axes.
Tensor if_present(const DeviceGraph& graph, const Tensor& x, double otherwise) {
  if (!graph.presence().defined()) return x;
  return where(unsqueeze(local(graph.presence()), -1), x, otherwise);
}

}  // namespace

Tensor pool_sum(const DeviceGraph& graph, const Tensor& x) {
  graph.placement().require_features("pool_sum", x);
  return on_rows(x, [&](const Tensor& own) {
    return Pooling::of(graph.placement()).total(if_present(graph, own, 0));
  });
}

Tensor pool_mean(const DeviceGraph& graph, const Tensor& x) {
  const Tensor sums = pool_sum(graph, x);
  return mean_of(sums, pool_sum(graph, Tensor::full(graph.context(), {x.dim(-3), 1, 1}, 1,
                                                    Sharding::nodes())));
}

Tensor pool_max(const DeviceGraph& graph, const Tensor& x) {
  graph.placement().require_features("pool_max", x);
  const Tensor highest = on_rows(x.detach(), [&](const Tensor& own) {
    return Pooling::of(graph.placement()).highest(if_present(graph, own, Pooling::lowest));
  });
  return mean_of_highest(x, highest, unpool(graph, highest),
                         [&](const Tensor& y) { return pool_sum(graph, y); });
}

Tensor pool_top(const DeviceGraph& graph, const Tensor& x, const Tensor& scores,
                std::int64_t count) {
  graph.placement().require_features("pool_top", x);
  graph.placement().require_features("pool_top", scores);
  if (count < 1 || scores.dim(-1) != 1) {
    throw Error(
        fmt::format("pool_top: needs a positive count and one score a row, but got {} and {}",
                    count, to_string(scores.shape())));
  }
  Pooling& pooling = Pooling::of(graph.placement());
  const std::int64_t channels = x.dim(-1);
  return on_rows(concat_channels({scores.detach(), x}), [&](const Tensor& own) {
    const Tensor score = if_present(graph, slice_channels(own, 0, 1), Pooling::lowest);
    const Tensor precedence = broadcast_like(pooling.precedence(graph.placement()), score);
    const Tensor rest =
        if_present(graph, concat_channels({precedence, slice_channels(own, 1, channels)}), 0);
    const Tensor top =
        slice_channels(pooling.top(concat_channels({score, rest}), count), 2, channels);
    // From [graphs, count, batch] to [graphs, batch, count].
    return flatten(transpose(unflatten(top, 0, {top.dim(0) / count, count}), 1, 2), 2, 3);
  });
}

Tensor unpool(const DeviceGraph& graph, const Tensor& pooled) {
  graph.placement().pooled().require_features("unpool", pooled);
  return on_rows(pooled,
                 [&](const Tensor& own) { return Pooling::of(graph.placement()).spread(own); });
}

Tensor all_nodes(const Placement& placement, const Tensor& x) {
  if (placement.joined()) throw Error("all_nodes: needs one graph, not a union of several");
  placement.require_features("all_nodes", x);
  return on_rows(x, [&](const Tensor& own) { return Pooling::of(placement).all_nodes(own); });
}

}  // namespace halograph
