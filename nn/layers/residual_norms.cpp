#include <halograph/nn/dropout.hpp>
#include <halograph/nn/residual_norms.hpp>

#include "layers/fused_parts.hpp"

namespace halograph {
namespace {

using kernels::AddAndNorm;
using kernels::NormStage;

/// One use of `AddAndNorm`, through its stages.
class FusedNorm {
 public:
  struct Inputs {
    Tensor whole;     ///< Contiguous reals.
    Tensor residual;  ///< Its last steps.
    StoredSteps x;
  };

  /// A norm's parameters are its scale and its shift, and then any running moments.
  FusedNorm(const Module& norm, const Placement& rows, const Inputs& in, double rate)
      : dropping_(rows, in.residual, rate),
        scale_(norm.parameters()[0].value),
        shift_(norm.parameters()[1].value),
        z_(Tensor::empty(rows.context(), in.residual.shape(), in.residual.sharding())),
        kept_(rows.context(), z_.view().rows * AddAndNorm::words_a_row * sizeof(std::uint32_t)),
        op_{.cols = static_cast<std::int32_t>(z_.dim(-1)),
            .rows = z_.view().rows,
            .turned_steps = in.x.by_node ? static_cast<std::int32_t>(z_.dim(0)) : 0,
            .rate = dropping_.rate,
            .keys = dropping_.draw.keys,
            .scale = floats_of(scale_),
            .shift = floats_of(shift_),
            .z = floats_of(z_),
            .kept = kept_.as<std::uint32_t>()} {
    if (norm.parameters().size() == 2) return;
    moments_ = Tensor::empty(rows.context(), {3, z_.dim(-1)});
    op_.moments = floats_of(moments_);
    op_.running = {floats_of(norm.parameters()[2].value), floats_of(norm.parameters()[3].value)};
  }

  [[nodiscard]] Tensor operator()(const Inputs& in) const {
    const Tensor y = Tensor::empty(z_.context(), z_.shape(), z_.sharding());
    AddAndNorm op = op_;
    op.in = {floats_of(in.residual), floats_of(in.x.values)};
    op.out = {floats_of(y)};
    if (moments_.defined()) {
      const Tensor sums = sum_over_parts(totals_of(NormStage::batch_sums, op), z_.sharding());
      op.sums = floats_of(sums);
      const Tensor spread = sum_over_parts(totals_of(NormStage::batch_spread, op), z_.sharding());
      op.sums = floats_of(spread);
      run(NormStage::batch_values, op);
    } else {
      run(NormStage::layer_values, op);
    }
    return Result::of("add_and_norm", {in.whole, in.x.values, scale_}, y)
        .with_backward(
            [*this, sizes = std::array{in.whole.size(), in.residual.size()},
             gradients = std::vector{Gradient(in.whole), Gradient(in.x.values), Gradient(shift_),
                                     Gradient(scale_)}](const Tensor& upstream) {
              Context& ctx = z_.context();
              const Tensor d_residual = Tensor::empty(ctx, {sizes[0]});
              const Tensor d_x = Tensor::empty(ctx, {sizes[1]});
              const std::int64_t unread = sizes[0] - sizes[1];
              if (unread > 0) ctx.run(kernels::fill(d_residual.view().columns(0, unread), 0));
              AddAndNorm back = op_;
              back.in = {floats_of(upstream)};
              back.out = {floats_of(d_residual) + unread, floats_of(d_x)};
              backward(back, {gradients[2], gradients[3]});
              gradients[0].give(d_residual);
              gradients[1].give(d_x);
            });
  }

 private:
  void run(NormStage stage, AddAndNorm op) const {
    op.stage = stage;
    z_.context().run(kernels::as_kernel(op));
  }

  [[nodiscard]] Tensor totals_of(NormStage stage, AddAndNorm op) const {
    Tensor totals = Tensor::empty(z_.context(), {2 * z_.dim(-1) + 4});
    op.totals[0] = {{totals.view()}, totals.size()};
    run(stage, op);
    return totals;
  }

  /// `own` are the gradients of the shift and the scale.
  void backward(AddAndNorm op, const std::vector<Gradient>& own) const {
    if (!moments_.defined()) {
      op.totals = {{{own[0].destination(), op.cols}, {own[1].destination(), op.cols}, {{}, 4}}};
      return run(NormStage::layer_gradients, op);
    }
    const Tensor totals = totals_of(NormStage::batch_gradient_sums, op);
    hand_out(totals, own);
    const Tensor sums = sum_over_parts(totals, z_.sharding());
    op.sums = floats_of(sums);
    run(NormStage::batch_gradients, op);
  }

  FusedDropout dropping_;
  Tensor scale_;
  Tensor shift_;
  Tensor z_;
  Buffer kept_;
  Tensor moments_;  ///< Of a batch norm.
  AddAndNorm op_;
};

/// Of a residual that has more steps than x, the last ones.
Tensor ending(const Tensor& residual, const Tensor& x) {
  const bool longer = residual.ndim() == 4 && x.ndim() == 4 && residual.dim(0) > x.dim(0);
  return longer ? slice(residual, residual.dim(0) - x.dim(0), x.dim(0)) : residual;
}

/// Nothing unless the op can take them.
std::optional<FusedNorm::Inputs> fusable(const Module& norm, const DeviceGraph& graph,
                                         const Tensor& residual, const Tensor& x, double rate) {
  const Tensor last = ending(residual.detach(), x);
  require_same_shape("add_and_norm", last, x);
  require_rate("add_and_norm", rate);
  graph.placement().require_features("add_and_norm", x);
  const Sharding sharding = joint_sharding("add_and_norm", {last, x});
  if (!has_layer_ops(x.context()) || x.dim(-1) != norm.parameters()[0].value.size() ||
      x.dim(-1) > AddAndNorm::widest || sharding != x.sharding())
    return std::nullopt;
  const Tensor whole = dense(residual).with_sharding(sharding);
  FusedNorm::Inputs in{whole, ending(whole.detach(), x), StoredSteps(x)};
  return is_in_runs(in.residual) && is_in_runs(in.x.values) ? std::optional(std::move(in))
                                                            : std::nullopt;
}

}  // namespace

Tensor add_and_norm(const LayerNorm& norm, const DeviceGraph& graph, const Tensor& residual,
                    const Tensor& x, double dropout_rate) {
  const auto both = fusable(norm, graph, residual, x, dropout_rate);
  if (!both) return norm(ending(residual, x) + dropout(graph.placement(), x, dropout_rate));
  return FusedNorm(norm, graph.placement(), *both, dropout_rate)(*both);
}

Tensor add_and_norm(const BatchNorm& norm, const DeviceGraph& graph, const Tensor& residual,
                    const Tensor& x, double dropout_rate) {
  const auto both = fusable(norm, graph, residual, x, dropout_rate);
  // All ranks must choose alike, and only a union's may differ in whether any node is absent.
  if (!both || !is_training(x.context()) || graph.placement().joined() ||
      graph.presence().defined())
    return norm(graph, ending(residual, x) + dropout(graph.placement(), x, dropout_rate));
  return FusedNorm(norm, graph.placement(), *both, dropout_rate)(*both);
}

}  // namespace halograph
