#include <fmt/format.h>

#include <halograph/kernels/chain_ops.hpp>
#include <halograph/nn/activations.hpp>
#include <halograph/nn/dropout.hpp>
#include <halograph/nn/residual_mlp.hpp>

#include "layers/fused_parts.hpp"

namespace halograph {
namespace {

using kernels::ResidualBlocks;

bool fits_chain(std::int64_t channels) {
  return channels % 4 == 0 && channels <= ResidualBlocks::widest;
}

/// A part's elements as contiguous reals, with those that a broadcast repeats only once.
Tensor stored_once(const Tensor& part) {
  Tensor stored = local(part.detach());
  for (int axis = 0; part.ndim() == 3 && axis < 2; ++axis) {
    if (part.dim(axis) > 1 && part.strides()[axis] == 0) stored = slice(stored, axis, 0, 1);
  }
  stored = dense(stored);
  if (is_in_runs(stored)) return stored;
  Tensor aligned = Tensor::empty(stored.context(), stored.shape());
  copy_into(stored, aligned);
  return aligned;
}

/// Whether the op can read them side by side, and `concat_channels` would take them as they are.
bool lie_in_chunks(const std::vector<Tensor>& parts) {
  return std::ranges::all_of(parts, [&](const Tensor& part) {
    return part.dim(-1) > 0 && part.dim(-1) % 16 == 0 && part.ndim() == parts[0].ndim() &&
           std::equal(part.shape().begin(), part.shape().end() - 1, parts[0].shape().begin());
  });
}

/// Layers that wait to run as one op.
class MlpChain {
 public:
  MlpChain(const Placement& rows, const std::vector<Tensor>& parts)
      : rows_(rows),
        parts_(std::ssize(parts)),
        tensors_(parts),
        like_(parts[0].detach().with_sharding(joint_sharding("ResidualMlp", parts))) {}

  [[nodiscard]] bool can_end_with(const Linear& head) const {
    const Tensor& weight = head.parameters()[0].value;
    return weight.dim(0) == op_.layers[0].inputs && fits_chain(weight.dim(1));
  }
  /// Not if it has that block already, since two sums for one gradient would race.
  [[nodiscard]] bool has_room_for(const Linear& inner) const {
    const float* weight = floats_of(inner.parameters()[0].value);
    return std::ssize(dropouts_) < ResidualBlocks::most &&
           std::ranges::count(op_.layers, weight, &ResidualBlocks::Layer::weight) == 0;
  }

  void add(const Linear& layer) {
    const Tensor& weight = layer.parameters()[0].value;
    const Tensor& bias = layer.parameters()[1].value;
    op_.layers.at(op_.count++) = {floats_of(weight), floats_of(bias),
                                  static_cast<std::int32_t>(weight.dim(0)),
                                  static_cast<std::int32_t>(weight.dim(1))};
    tensors_.insert(tensors_.end(), {weight, bias});
  }
  void add(const Linear& inner, const Linear& outer, double rate) {
    const FusedDropout& dropping = dropouts_.emplace_back(rows_, like_, rate);
    op_.rates.at(op_.count / 2) = dropping.rate;
    op_.keys.at(op_.count / 2) = dropping.draw.keys;
    add(inner);
    add(outer);
  }

  [[nodiscard]] Tensor run() {
    Context& ctx = like_.context();
    Shape shape = like_.shape();
    shape.back() = tensors_.back().size();
    Result result("ResidualMlp", tensors_, shape);
    op_.rows = static_cast<std::int32_t>(result.view().rows);
    op_.batch = like_.dim(-2);
    std::vector<Tensor> stored(parts_);
    for (std::int64_t i = 0; i < parts_; ++i) {
      const Tensor& own = stored[i] = stored_once(tensors_[i]);
      const auto cols = static_cast<std::int32_t>(own.dim(-1));
      op_.x.at(i) = {floats_of(own), own.dim(-3) < like_.dim(-3) ? 0 : own.dim(-2) * cols,
                     own.dim(-2) < like_.dim(-2) ? 0 : cols, cols};
    }
    const Buffer packed(ctx, op_.packed_size());
    const Buffer saved(ctx, ctx.tape().recording ? op_.saved_size() : 0);
    op_.y = floats_of(result.values());
    op_.packed = packed.data();
    op_.saved = saved.data();
    ctx.run(kernels::as_kernel(op_));
    return result
        .with_backward([op = op_, packed, saved,
                        gradients = std::vector<Gradient>(tensors_.begin(), tensors_.end())](
                           const Tensor& upstream) { backward(op, gradients, upstream); })
        .with_sharding(like_.sharding());
  }

 private:
  static void backward(ResidualBlocks op, const std::vector<Gradient>& gradients,
                       const Tensor& upstream) {
    Context& ctx = upstream.context();
    std::vector<Tensor> found(gradients.size() - std::size_t{2} * op.count);
    for (std::size_t i = 0; i < found.size(); ++i) {
      const std::int32_t cols = op.x.at(i).cols;
      if (gradients[i].wanted()) found[i] = Tensor::empty(ctx, {op.rows, cols});
      op.x.at(i) = {floats_of(found[i]), op.batch * cols, cols, cols};
    }
    for (int i = 0; i < 2 * op.count; ++i) {
      const ResidualBlocks::Layer& layer = op.layers.at(i / 2);
      op.totals.at(i) = {gradients[found.size() + i].destination(),
                         std::int64_t{i % 2 == 0 ? layer.inputs : 1} * layer.outputs};
    }
    const Buffer factors(ctx, op.factors_size());
    op.y = floats_of(upstream);
    op.factors = factors.data();
    ctx.run(kernels::as_kernel(op));
    for (std::size_t i = 0; i < found.size(); ++i) gradients[i].give(found[i]);
  }

  const Placement& rows_;
  std::int64_t parts_;
  std::vector<Tensor> tensors_;  ///< The parts, and then each layer's weight and bias.
  Tensor like_;                  ///< It has x's rows, and is split as x is.
  std::vector<FusedDropout> dropouts_;
  ResidualBlocks op_;
};

}  // namespace

ResidualMlp::ResidualMlp(Context& ctx, const Options& options)
    : name_(name_or(ctx, options.name, "mlp")),
      inner_(ctx, options.channels, options.hidden, name_ + ".inner"),
      outer_(ctx, options.hidden, options.channels, name_ + ".outer"),
      dropout_(options.dropout),
      fits_(has_layer_ops(ctx) && fits_chain(options.channels) && fits_chain(options.hidden) &&
            kernels::runs_chains(ctx.device().gpu)) {
  require_rate(name_, dropout_);
  include(Modules{inner_, outer_});
}

Tensor ResidualMlp::operator()(const Placement& rows, const Tensor& x) const {
  return chain(rows, {this, 1}, {x});
}

Tensor ResidualMlp::chain(const Placement& rows, std::span<const ResidualMlp> blocks,
                          std::vector<Tensor> parts, const Linear* head) {
  if (parts.empty()) throw Error("ResidualMlp: needs at least one tensor");
  Shape shape;
  std::int64_t channels = 0;
  for (const Tensor& part : parts) {
    rows.require_features(blocks.empty() ? "ResidualMlp" : blocks[0].name_, part);
    shape = part.shape();
    shape.back() = channels += part.dim(-1);
  }
  for (const ResidualMlp& block : blocks) {
    const std::int64_t inputs = block.parameters()[0].value.dim(0);
    if (inputs == channels) continue;
    throw Error(fmt::format("{}: takes {} channels, but got shape {}", block.name_, inputs,
                            to_string(shape)));
  }
  if (parts.size() > 1 && (blocks.empty() || !blocks[0].fits_ || !lie_in_chunks(parts)))
    parts = {concat_channels(parts)};

  std::optional<MlpChain> waiting;
  const auto finish = [&] {
    if (waiting) parts = {waiting->run()};
    waiting.reset();
  };
  for (const ResidualMlp& block : blocks) {
    if (waiting && (!block.fits_ || !waiting->has_room_for(block.inner_))) finish();
    if (block.fits_) {
      if (!waiting) waiting.emplace(rows, parts);
      waiting->add(block.inner_, block.outer_, block.dropout_);
      continue;
    }
    const Tensor h = dense(parts[0]);
    parts = {h + block.outer_(relu_and_dropout(rows, block.inner_(h), block.dropout_))};
  }
  if (head != nullptr && waiting && waiting->can_end_with(*head))
    waiting->add(*std::exchange(head, nullptr));
  finish();
  return head != nullptr ? (*head)(parts[0]) : parts[0];
}

}  // namespace halograph
