#include <halograph/parallel/propagator.hpp>

namespace halograph {

DeviceHalo::DeviceHalo(Context& ctx, const HaloPlan& plan, std::int64_t owned)
    : routes(std::make_shared<const Routes>(plan.routes)),
      used(plan.used),
      shared(ctx, plan.shared, owned) {}

Propagator::Propagator(Context& ctx, ShardMatrix matrix, std::int64_t owned, const Halos& halos)
    : ctx_(ctx),
      halos_(halos),
      local_(SparseBlock::with_all_rows(ctx, std::move(matrix.local), owned)),
      incoming_(SparseBlock::with_used_rows(ctx, std::move(matrix.incoming))),
      outgoing_(SparseBlock::with_all_rows(ctx, std::move(matrix.outgoing),
                                           halos.returned.halo_rows())) {}

Propagator::Propagator(Context& ctx, const std::vector<const Propagator*>& parts,
                       const Renumbering& rows, const Halos& halos)
    : ctx_(ctx), halos_(halos) {
  const auto blocks = [&](SparseBlock Propagator::*block) {
    std::vector<const SparseBlock*> found;
    found.reserve(parts.size());
    for (const Propagator* part : parts) found.push_back(&(part->*block));
    return found;
  };
  local_ = SparseBlock::join(ctx, blocks(&Propagator::local_), rows, rows, false);
  incoming_ =
      SparseBlock::join(ctx, blocks(&Propagator::incoming_), rows, halos.gathered.slots, true);
  outgoing_ =
      SparseBlock::join(ctx, blocks(&Propagator::outgoing_), halos.returned.slots, rows, true);
}

void Propagator::multiply(const Product& product) const {
  const std::int64_t batch = product.batch;
  const kernels::SparseProduct local{local_.csr(),  batch,          product.in,  product.out,
                                     product.alpha, product.addend, product.beta};
  if (!halos_.used()) return ctx_.run(local);
  const DeviceHalo& gathered = halos_.gathered;
  const DeviceHalo& returned = halos_.returned;

  const auto buffer = [&](std::int64_t nodes) {
    return Tensor::empty(ctx_, {nodes, batch, product.in.cols});
  };
  const Tensor packed = buffer(gathered.shared.size());
  const Tensor halo = buffer(gathered.halo_rows());
  const Tensor sums_out = buffer(returned.halo_rows());
  const Tensor sums_in = buffer(returned.shared.size());
  const std::int64_t node_bytes = batch * product.in.cols * ctx_.element_bytes();

  BeginExchange exchange;
  if (gathered.used) {
    gathered.shared.pack(product.in, packed.view(), batch);
    exchange.transfers[0] = {gathered.routes, false, packed.view().data, halo.view().data,
                             node_bytes};
  }
  if (returned.used) {
    ctx_.run(kernels::SparseProduct{
        outgoing_.csr(), batch, product.in, {sums_out.view()}, product.alpha});
    exchange.transfers[1] = {returned.routes, true, sums_out.view().data, sums_in.view().data,
                             node_bytes};
  }
  ctx_.run(exchange);
  ctx_.run(local);
  ctx_.run(FinishExchange{});
  ctx_.run(kernels::SparseProduct{
      incoming_.csr(), batch, halo.view(), {product.out.view, true}, product.alpha});
  returned.shared.unpack(sums_in.view(), product.out.view, batch);
}

}  // namespace halograph
