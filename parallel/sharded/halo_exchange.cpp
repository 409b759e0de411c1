#include <fmt/format.h>

#include <halograph/core/autograd.hpp>
#include <halograph/core/ops.hpp>
#include <halograph/parallel/halo_exchange.hpp>

#include "sharded/exchange_rows.hpp"

namespace halograph {
namespace {

void transfer(Context& ctx, const std::shared_ptr<const Routes>& routes, bool reversed,
              kernels::View send, kernels::View receive, std::int64_t batch) {
  const std::int64_t node_bytes = batch * send.cols * ctx.element_bytes();
  ctx.run(BeginExchange{{Transfer{routes, reversed, send.data, receive.data, node_bytes}}});
  ctx.run(FinishExchange{});
}

}  // namespace

Tensor exchange_rows(const std::shared_ptr<const Routes>& routes, bool reversed, const Tensor& x) {
  Context& ctx = x.context();
  const std::int64_t rows = (reversed ? routes->send : routes->receive).back();
  Result result("halo exchange", {x}, {rows, x.dim(1), x.dim(2)});
  transfer(ctx, routes, reversed, x.view(), result.view(), x.dim(1));
  return result.with_backward(
      [&ctx, routes, reversed, d_x = Gradient(x), shape = x.shape()](kernels::View upstream) {
        const Tensor returned = Tensor::empty(ctx, shape);
        transfer(ctx, routes, !reversed, upstream, returned.view(), shape[1]);
        ctx.run(kernels::copy(returned.view(), d_x.destination()));
      });
}

Tensor with_halo(const DeviceHalo& halo, const Tensor& x) {
  return halo.used ? concat({x, exchange_rows(halo.routes, false, halo.shared.gather(x))}) : x;
}

Tensor halo_exchange(const DeviceGraph& graph, const Tensor& x) {
  graph.placement().require_features("halo_exchange", x, 3);
  return with_halo(graph.source_halo(), x);
}

Tensor halo_sum(const DeviceGraph& graph, const Tensor& partial_sums) {
  require_context("halo_sum", graph.context(), partial_sums);
  const DeviceHalo& halo = graph.target_halo();
  const std::int64_t owned = graph.placement().rows();
  if (partial_sums.shape().size() != 3 || partial_sums.dim(0) != owned + halo.halo_rows()) {
    throw Error(fmt::format("halo_sum: needs [{} owned + {} remote, batch, channels], but got {}",
                            owned, halo.halo_rows(), to_string(partial_sums.shape())));
  }
  if (!halo.used) return partial_sums;
  const Tensor arrived =
      exchange_rows(halo.routes, true, slice(partial_sums, owned, halo.halo_rows()));
  return slice(partial_sums, 0, owned) + halo.shared.sum_into_rows(arrived);
}

}  // namespace halograph
