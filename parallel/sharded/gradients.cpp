#include <halograph/core/op.hpp>
#include <halograph/parallel/gradients.hpp>

namespace halograph {

Gradients::Gradients(std::vector<Tensor> weights) : weights_(std::move(weights)) {
  if (weights_.empty()) throw Error("there are no parameters to train");
  Context& ctx = weights_[0].context();
  // Dense products are fastest on aligned operands.
  constexpr std::int64_t alignment = 64;
  std::int64_t size = 0;
  bool sharded = false;
  offsets_.resize(weights_.size());
  for (const bool own : {false, true}) {
    whole_size_ = size;
    for (std::size_t i = 0; i < weights_.size(); ++i) {
      const Tensor& weight = weights_[i];
      require_context("Gradients", ctx, weight);
      if (!weight.is_contiguous() || weight.dtype() != Dtype::real)
        throw Error("Gradients: a weight must be contiguous reals");
      if (weight.sharding().replica_axes != 0) {
        throw Error("Gradients: a tensor of shape " + to_string(weight.shape()) +
                    " is split over the ranks, but a weight must be the same on each replica");
      }
      if (own != (weight.is_split() && ctx.grid().shards > 1)) continue;
      sharded = own;
      offsets_[i] = size;
      size += (weight.size() + alignment - 1) / alignment * alignment;
    }
  }
  flat_ = Tensor::zeros(ctx, {size});
  if (!sharded) return;
  const auto sizes = ctx.all_gather(std::vector{size - whole_size_});
  for (int shard = 0; shard < ctx.grid().shards; ++shard) shard_sizes_.push_back(sizes[shard][0]);
}

/// Sums run over all ranks, so each shard takes a turn while the others add zeros.
void Gradients::sum_over_replicas() const {
  Context& ctx = flat_.context();
  for (int shard = 0; ctx.grid().replicas > 1 && shard < std::ssize(shard_sizes_); ++shard) {
    const std::int64_t size = shard_sizes_[shard];
    const Tensor part =
        shard == ctx.shard() ? slice(flat_, whole_size_, size) : Tensor::zeros(ctx, {size});
    if (size > 0) ctx.run(AllReduce{part.view()});
  }
}

void Gradients::find_squared_norm(const Tensor& totals) const {
  Context& ctx = flat_.context();
  kernels::View counted = flat_.view();
  if (!shard_sizes_.empty()) {
    // Each number is counted by one rank.
    const std::int64_t first = ctx.is_main() ? 0 : whole_size_;
    counted = counted.columns(first, ctx.replica() == 0 ? flat_.size() - first : 0).flat();
  }
  ctx.run(kernels::MaskedLoss{{kernels::Penalty::squared, counted}, totals.view()});
  if (!shard_sizes_.empty()) ctx.run(AllReduce{totals.view()});
}

Tensor Gradients::compute(const std::function<Tensor()>& compute_loss) {
  Tensor loss;
  flat_.context().step([&] {
    loss = accumulate(compute_loss);
    pending_ = false;
    if (whole_size_ > 0)
      flat_.context().run(AllReduce{flat_.view().columns(0, whole_size_).flat()});
    sum_over_replicas();
  });
  return loss;
}

Tensor Gradients::accumulate(const std::function<Tensor()>& compute_loss) {
  Context& ctx = flat_.context();
  Tensor loss;
  ctx.step([&] {
    if (!pending_) ctx.run(kernels::fill(flat_.view(), 0));
    loss = backward(ctx, [&] {
      for (std::size_t i = 0; i < weights_.size(); ++i) {
        const Gradient gradient(weights_[i]);
        if (!gradient.wanted()) throw Error("Gradients: a weight is not from with_gradient()");
        gradient.bind(slice(flat_, offsets_[i], weights_[i].size()));
      }
      return compute_loss();
    });
  });
  pending_ = true;
  return loss;
}

}  // namespace halograph
