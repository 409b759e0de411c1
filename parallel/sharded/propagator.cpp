#include "sharded/halo_round.hpp"

namespace halograph {

DeviceHalo::DeviceHalo(Context& ctx, const HaloPlan& plan, std::int64_t owned)
    : routes(std::make_shared<const Routes>(plan.routes)),
      used(plan.used),
      shared(ctx, plan.shared, owned) {}

Propagator::Propagator(Context& ctx, const std::vector<const ShardBlocks*>& parts,
                       const Renumbering& rows, const Halos& halos)
    : ctx_(ctx), halos_(halos) {
  const auto join = [&](ShardMatrix::Block block, const Renumbering& to, const Renumbering& from) {
    std::vector<const SparseBlock*> each;
    each.reserve(parts.size());
    for (const ShardBlocks* part : parts) each.push_back(&(*part)[block]);
    return SparseBlock::join(ctx, each, to, from, block != ShardMatrix::local);
  };
  local_ = join(ShardMatrix::local, rows, rows);
  if (!halos.used()) return;
  incoming_ = join(ShardMatrix::incoming, rows, halos.gathered.slots);
  outgoing_ = join(ShardMatrix::outgoing, halos.returned.slots, rows);
}

void Propagator::multiply(const Product& product) const {
  const std::int64_t batch = product.batch;
  const kernels::SparseProduct local{local_.csr(),  batch,          product.in,  product.out,
                                     product.alpha, product.addend, product.beta};
  if (!halos_.used()) return ctx_.run(local);

  const auto room_for = [&](const DeviceHalo& rows, Buffer& room) {
    const std::int64_t cols = product.in.cols;
    room = Buffer(ctx_, rows.halo_rows() * batch * cols * product.in.element_bytes);
    return kernels::View{room.data(), rows.halo_rows() * batch, cols, cols,
                         product.in.element_bytes};
  };
  std::array<Buffer, 2> held;
  const kernels::View halo = room_for(halos_.gathered, held[0]);
  const kernels::View sums = room_for(halos_.returned, held[1]);
  HaloRound round(ctx_, batch);
  round.fetch(halos_.gathered, product.in, halo.data);
  if (halos_.returned.used)
    ctx_.run(kernels::SparseProduct{outgoing_.csr(), batch, product.in, {sums}, product.alpha});
  round.add_at_owners(halos_.returned, sums, product.out.view);
  round.begin();
  ctx_.run(local);
  round.finish();
  ctx_.run(kernels::SparseProduct{
      incoming_.csr(), batch, halo, {product.out.view, true}, product.alpha});
}

}  // namespace halograph
