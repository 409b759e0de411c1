#include <fmt/format.h>

#include <halograph/core/layer_ops.hpp>
#include <halograph/kernels/chain_ops.hpp>
#include <halograph/nn/dense_graph.hpp>
#include <halograph/parallel/pooling.hpp>
#include <halograph/parallel/rows.hpp>

#include "layers/stored_matrix.hpp"

namespace halograph {
namespace {

using kernels::DenseHops;
using kernels::JoinHalves;
using kernels::ToHalves;
using kernels::Transposed;
using kernels::View;

/// A matrix as scaled halves, with zeros that fill both sides to multiples of 8.
class Halves {
 public:
  /// It can then be multiplied with each of the partners.
  Halves(Context& ctx, const View& from, const Halves* first = nullptr,
         const Halves* second = nullptr)
      : stored_(ctx, 8 * kernels::groups_for(from.rows, 8), 8 * kernels::groups_for(from.cols, 8),
                true),
        factors_(ctx, sizeof(float) * 3 * ToHalves::group) {
    const auto of = [](const Halves* other) {
      return other != nullptr ? other->factors_.as<float>() : nullptr;
    };
    ctx.run(kernels::as_kernel(
        ToHalves{from, stored_.view, factors_.as<float>(), {of(first), of(second)}}));
  }

  [[nodiscard]] const View& view() const { return stored_.view; }
  [[nodiscard]] const float* factors_with(std::ptrdiff_t partner) const {
    return factors_.as<float>() + (1 + partner) * ToHalves::group;
  }

 private:
  StoredMatrix stored_;
  Buffer factors_;
};

void multiply(Context& ctx, const kernels::Gemm& op, const float* factors) {
  ctx.run(kernels::as_kernel(kernels::HalfProduct{op.a, op.b, op.out.view, factors, op.transposed,
                                                  op.out.accumulate ? 1 : 0}));
}

/// Where a pass adds up the gradient of a graph's weights. The library is slow to write rows that
/// end within 16 bytes, so those are summed in longer ones, and copied at the end.
class WeightsGradient {
 public:
  static std::shared_ptr<WeightsGradient> of(const Tensor& weights) {
    if (!Gradient(weights).wanted()) return nullptr;
    return once_a_pass({weights}, {}, [&] {
      auto own = std::make_shared<WeightsGradient>(weights);
      // Recorded before the first product, so it runs after all of them.
      weights.context().tape().entries.emplace_back([own] { own->pass_on(); });
      return own;
    });
  }
  explicit WeightsGradient(const Tensor& weights)
      : ctx_(weights.context()), gradient_(weights), shape_(weights.view()) {}

  [[nodiscard]] kernels::Destination destination() {
    if (shape_.cols % 8 == 0) return gradient_.destination();
    const bool begun = sums_.memory.defined();
    if (!begun) sums_ = {ctx_, shape_.rows, 8 * kernels::groups_for(shape_.cols, 8), false};
    return {sums_.view, begun};
  }

  /// Adds `upstream features'`. Reading and writing the sums takes longer than a product of few
  /// columns, so those wait to be multiplied together.
  void add(const Halves& upstream, const Halves& features) {
    waiting_.emplace_back(upstream, features);
    columns_ += features.view().cols;
    if (features.view().cols >= shape_.cols / 2 || columns_ >= 2 * shape_.cols ||
        std::ssize(waiting_) == JoinHalves::most)
      multiply_waiting();
  }

 private:
  void multiply_waiting() {
    const auto products = std::exchange(waiting_, {});
    const std::int64_t cols = std::exchange(columns_, 0);
    if (products.empty()) return;
    const auto& [upstream, features] = products[0];
    if (products.size() == 1) {
      return multiply(ctx_,
                      {upstream.view().some_rows(0, shape_.rows), features.view(), destination(),
                       Transposed::b},
                      upstream.factors_with(1));
    }
    const StoredMatrix left(ctx_, shape_.rows, cols, true);
    const StoredMatrix right(ctx_, features.view().rows, cols, true);
    const Buffer factors(ctx_, sizeof(float) * ToHalves::group);
    JoinHalves join{.to = {left.view, right.view}, .factors = factors.as<float>()};
    for (const auto& [a, b] : products)
      join.products.at(join.count++) = {
          {a.view().data, b.view().data}, a.view().cols, a.factors_with(1)};
    ctx_.run(kernels::as_kernel(join));
    multiply(ctx_, {left.view, right.view, destination(), Transposed::b}, join.factors);
  }

  void pass_on() {
    multiply_waiting();
    if (!sums_.memory.defined()) return;
    ctx_.run(kernels::Copies().add(sums_.view.columns(0, shape_.cols), gradient_.destination()));
    sums_ = {};
  }

  Context& ctx_;
  Gradient gradient_;
  View shape_;
  StoredMatrix sums_;
  std::vector<std::pair<Halves, Halves>> waiting_;
  std::int64_t columns_ = 0;  ///< Of those.
};

/// Whether halves repay the two passes over x that make them.
bool takes_halves(const Tensor& weights, const Tensor& x) {
  return has_layer_ops(x.context()) && x.dim(0) >= 128 && x.dim(1) >= 128 && x.dim(1) % 8 == 0 &&
         weights.size() * x.dim(1) >= 250'000'000;
}

/// `weights x`, of contiguous reals.
Tensor product_of_halves(const Tensor& weights, const Tensor& x) {
  Context& ctx = x.context();
  const std::int64_t targets = weights.view().rows;
  const std::int64_t sources = x.dim(0);
  const Halves links = once_a_pass({weights}, {}, [&] { return Halves(ctx, weights.view()); });
  // The library is slow to transpose rows that end within 16 bytes. A copy has the same scale.
  std::optional<Halves> turned;
  if (sources % 8 != 0 && Gradient(x).wanted()) {
    turned = once_a_pass({weights}, {}, [&] {
      const Tensor copy = dense(transpose(weights.detach().reshape({targets, sources})));
      return Halves(ctx, copy.view());
    });
  }
  const Halves features(ctx, x.view(), &links);
  Result result("DenseGraph", {weights, x}, {targets, x.dim(1)});
  const View own_links = links.view().some_rows(0, targets);
  multiply(ctx, {own_links, features.view(), {result.view()}}, features.factors_with(0));
  return result.with_backward(
      [=, &ctx, d_weights = WeightsGradient::of(weights), d_x = Gradient(x)](View upstream) {
        const Halves up(ctx, upstream, &links, &features);
        if (turned) {
          multiply(ctx, {turned->view().some_rows(0, sources), up.view(), d_x.destination()},
                   up.factors_with(0));
        } else if (d_x.wanted()) {
          multiply(ctx, {links.view(), up.view(), d_x.destination(), Transposed::a},
                   up.factors_with(0));
        }
        if (d_weights) d_weights->add(up, features);
      });
}

/// Of contiguous reals, or nothing if `DenseHops` cannot take them.
Tensor dense_hops(const Tensor& links, const Tensor& x, const Tensor& weight) {
  Context& ctx = x.context();
  if (!has_layer_ops(ctx) || x.size() == 0 || weight.size() == 0 || !is_in_runs(x) ||
      std::max(x.dim(1), weight.size()) > 1 << 16)
    return {};
  DenseHops op{.links = {floats_of(links), x.dim(0)},
               .batch = static_cast<std::int32_t>(x.dim(1)),
               .hops = static_cast<std::int32_t>(weight.dim(0) / x.dim(2)),
               .inputs = static_cast<std::int32_t>(x.dim(2)),
               .outputs = static_cast<std::int32_t>(weight.dim(1)),
               .x = floats_of(x),
               .weight = floats_of(weight)};
  if (!op.fits(ctx.device().gpu)) return {};
  Result result("DenseGraph", {links, x, weight}, {x.dim(0), x.dim(1), weight.dim(1)});
  op.out = floats_of(result.values());
  const Buffer packed_links = once_a_pass({links}, {}, [&] {
    Buffer room(ctx, 2 * op.links.size());
    ctx.run(kernels::as_kernel(kernels::PackLinks{op.links.weights, op.links.nodes, room.data()}));
    return room;
  });
  const auto d_links = WeightsGradient::of(links);
  const Buffer packed(ctx, op.packed_size());
  const Buffer saved(ctx, d_links ? op.saved_size() : 0);
  op.links.packed = packed_links.data();
  op.packed = packed.data();
  op.saved = saved.data();
  ctx.run(kernels::as_kernel(op));
  return result.with_backward([&ctx, op, d_links, x, kept = std::array{packed_links, packed, saved},
                               d_x = Gradient(x), d_weight = Gradient(weight)](View upstream) {
    const Buffer factors(ctx, d_links ? op.saved_size() : 0);
    const kernels::Destination to = d_x.destination();
    DenseHops back = op;
    back.upstream = upstream.row<float>(0);
    back.out = reinterpret_cast<float*>(to.view.data);
    back.accumulate = to.accumulate ? 1 : 0;
    back.factors = factors.data();
    back.d_weight = {d_weight.destination(), std::int64_t{op.hops} * op.inputs * op.outputs};
    if (d_links) {
      const kernels::Destination sums = d_links->destination();
      back.d_links = {sums, sums.view.size()};
    }
    ctx.run(kernels::as_kernel(back));
  });
}

}  // namespace

DenseGraph::DenseGraph(Placement nodes, const Tensor& a, const Tensor& b,
                       const std::function<Tensor(const Tensor&)>& weigh)
    : nodes_(std::move(nodes)) {
  // Each shard has all nodes in an order of its own, which only its own weights meet.
  const Tensor all = squeeze(local(all_nodes(nodes_, b)), 1);
  weights_ = weigh(matmul(a, transpose(all)));
}

Tensor DenseGraph::propagate(const Tensor& x) const {
  return on_rows(all_nodes(nodes_, x), [&](const Tensor& all) {
    const Tensor columns = flatten(all, 1, 2);
    return (takes_halves(weights_, columns) ? product_of_halves(dense(local(weights_)), columns)
                                            : matmul(local(weights_), columns))
        .reshape({nodes_.rows(), all.dim(1), all.dim(2)});
  });
}

Tensor DenseGraph::diffuse(const Tensor& x, const Tensor& weight) const {
  nodes_.require_features("DenseGraph", x);
  if (!weight.defined() || weight.ndim() != 2 || weight.dim(0) == 0 || x.dim(-1) == 0 ||
      weight.dim(0) % x.dim(-1) != 0) {
    throw Error(fmt::format("DenseGraph: the weight must be [hops * {}, outputs], but is {}",
                            x.dim(-1), weight.defined() ? to_string(weight.shape()) : "undefined"));
  }
  const auto hop_by_hop = [&](const Tensor& first) {
    std::vector<Tensor> hops = {propagate(first)};
    while (std::ssize(hops) * x.dim(-1) < weight.dim(0)) hops.push_back(propagate(hops.back()));
    return concat_matmul(hops, weight);
  };
  if (x.context().grid().shards > 1 || weight.is_split()) return hop_by_hop(x);
  return on_rows(x, [&](const Tensor& own) {
    const Tensor y = dense_hops(dense(local(weights_)), own, dense(weight));
    return y.defined() ? y : local(hop_by_hop(own.with_sharding(Sharding::features())));
  });
}

Tensor DenseGraph::as_samples(const Placement& rows, const Tensor& x) const {
  if (!rows.joined()) return x;
  const Tensor by_part = unflatten(local(x), -3, {std::ssize(rows.parts()), nodes_.rows()});
  return flatten(transpose(by_part, -4, -3), -3, -2).with_sharding(Sharding::features());
}

Tensor DenseGraph::as_one_graph(const Placement& rows, const Tensor& x,
                                const std::function<Tensor(const Tensor&)>& transform) const {
  if (!rows.joined()) return transform(x);
  const Tensor y = local(transform(as_samples(rows, x)));
  const Tensor by_part = unflatten(y, -2, {std::ssize(rows.parts()), x.dim(-2)});
  return flatten(transpose(by_part, -4, -3), -4, -3).with_sharding(x.sharding());
}

}  // namespace halograph
