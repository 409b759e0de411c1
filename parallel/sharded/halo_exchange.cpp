#include <halograph/parallel/halo_exchange.hpp>
#include <halograph/parallel/rows.hpp>

#include "sharded/exchange_rows.hpp"
#include "sharded/halo_round.hpp"

namespace halograph {
namespace {

void transfer(Context& ctx, const std::shared_ptr<const Routes>& routes, bool reversed,
              kernels::View send, kernels::View receive, std::int64_t batch) {
  HaloRound round(ctx, batch);
  round.send(routes, reversed, send, receive.data);
  round.begin();
  round.finish();
}

/// `owned`, followed by the halo's rows.
Tensor extended(const DeviceHalo& halo, const Tensor& owned) {
  Context& ctx = owned.context();
  Tensor all = Tensor::empty(ctx, {owned.dim(0) + halo.halo_rows(), owned.dim(1), owned.dim(2)},
                             Sharding::whole());
  HaloRound round(ctx, owned.dim(1));
  round.fetch(halo, owned.view(), slice(all, owned.dim(0), halo.halo_rows()).view().data);
  round.begin();
  copy_into(owned, slice(all, 0, owned.dim(0)));
  round.finish();
  return all;
}

/// Its adjoint: the owned rows of `all`, plus what peers have for them in their halos.
Tensor folded(const DeviceHalo& halo, const Tensor& all) {
  Context& ctx = all.context();
  Tensor owned = Tensor::empty(ctx, {all.dim(0) - halo.halo_rows(), all.dim(1), all.dim(2)},
                               Sharding::whole());
  HaloRound round(ctx, all.dim(1));
  round.add_at_owners(halo, slice(all, owned.dim(0), halo.halo_rows()).view(), owned.view());
  round.begin();
  copy_into(slice(all, 0, owned.dim(0)), owned);
  round.finish();
  return owned;
}

using HaloOp = Tensor (*)(const DeviceHalo&, const Tensor&);

Tensor differentiably(HaloOp op, HaloOp adjoint, const DeviceHalo& halo, const Tensor& x) {
  if (!halo.used) return x;
  return on_rows(x, [&](const Tensor& own) {
    return Result::of("halo exchange", {own}, op(halo, own.detach()))
        .with_backward([adjoint, halo, d_x = Gradient(own)](const Tensor& upstream) {
          d_x.add(adjoint(halo, upstream));
        });
  });
}

}  // namespace

Tensor exchange_rows(const std::shared_ptr<const Routes>& routes, bool reversed,
                     const Tensor& given) {
  const Tensor x = dense(given);
  Context& ctx = x.context();
  const std::int64_t rows = (reversed ? routes->send : routes->receive).back();
  Result result("halo exchange", {x}, {rows, x.dim(1), x.dim(2)});
  transfer(ctx, routes, reversed, x.view(), result.view(), x.dim(1));
  return result.with_backward(
      [&ctx, routes, reversed, d_x = Gradient(x), shape = x.shape()](kernels::View upstream) {
        const Tensor returned = Tensor::empty(ctx, shape);
        transfer(ctx, routes, !reversed, upstream, returned.view(), shape[1]);
        d_x.add(returned);
      });
}

Tensor with_halo(const DeviceHalo& halo, const Tensor& x) {
  return differentiably(extended, folded, halo, x);
}

Tensor halo_exchange(const DeviceGraph& graph, const Tensor& x) {
  graph.placement().require_features("halo_exchange", x);
  return with_halo(graph.source_halo(), x);
}

Tensor halo_sum(const DeviceGraph& graph, const Tensor& partial_sums) {
  const DeviceHalo& halo = graph.target_halo();
  const std::int64_t owned = graph.placement().rows();
  require_rows("halo_sum", graph.context(), partial_sums, owned + halo.halo_rows(),
               "owned and remote targets");
  return differentiably(folded, extended, halo, partial_sums);
}

}  // namespace halograph
