#include "ops/products.hpp"

#include <algorithm>

#include <halograph/core/layer_ops.hpp>

namespace halograph {
namespace {

using kernels::Destination;
using kernels::GemmList;
using kernels::ManyGemms;
using kernels::Transposed;
using kernels::View;

/// One matrix for each product of a batch.
struct Matrices {
  Matrices(const View& all, Batching batching) : first(all) {
    first.rows /= std::max<std::int64_t>(batching.count, 1);
    if (first.size() == 0 || batching.count == 1) return;
    apart = batching.interleaved ? first.cols : first.size();
    if (batching.interleaved) first.stride *= batching.count;
  }

  [[nodiscard]] Matrices some_rows(std::int64_t from, std::int64_t count) const {
    Matrices part = *this;
    part.first = first.some_rows(first.data == nullptr ? 0 : from, count);
    return part;
  }

  View first;
  std::int64_t apart = 0;
};

ManyGemms product_of(const Matrices& a, const Matrices& b, const Matrices& out, bool accumulate,
                     Transposed transposed, std::int64_t count) {
  return {{a.first, b.first, {out.first, accumulate}, transposed},
          count,
          {a.apart, b.apart, out.apart}};
}

/// The gradient of an operand that a pass may use many times, as a cell does its weights. Where a
/// list of products takes one launch, those of all uses wait and then run together.
class SharedGradient {
 public:
  SharedGradient(Context& ctx, Gradient own, Gradient bias)
      : ctx_(ctx), own_(std::move(own)), bias_(std::move(bias)) {}

  /// The one for all uses of `operand` with the same `bias` and `layout`.
  static std::shared_ptr<SharedGradient> of(const Tensor& operand, const Gradient& bias,
                                            std::vector<std::intptr_t> layout) {
    Context& ctx = operand.context();
    const Gradient own(operand);
    if (!own.wanted()) return nullptr;
    if (!ctx.uses_tiles()) return std::make_shared<SharedGradient>(ctx, own, bias);
    layout.insert(layout.end(), {operand.dim(-1), bias.identity()});
    return once_a_pass({operand}, std::move(layout), [&] {
      auto shared = std::make_shared<SharedGradient>(ctx, own, bias);
      // Recorded before the first use, so it runs after all of them.
      ctx.tape().entries.emplace_back([shared] { shared->flush(); });
      return shared;
    });
  }

  /// `product` has the shape of its result, which lies `first` elements into the gradient.
  void add(std::int64_t first, const ManyGemms& product, const Tensor& factor) {
    waiting_.emplace_back(first, product);
    kept_.push_back(factor);
  }

  /// After a use's products.
  void end_use(const Tensor& upstream) {
    constexpr std::int64_t most_bytes = std::int64_t{192} << 20;
    kept_.push_back(upstream);
    bytes_ += upstream.size() * ctx_.element_bytes();
    if (!ctx_.uses_tiles() || bytes_ > most_bytes) flush();
  }

 private:
  void flush() {
    if (waiting_.empty()) return;
    std::ranges::stable_sort(waiting_, {}, &std::pair<std::int64_t, ManyGemms>::first);
    const Destination to = own_.destination();
    GemmList list{.column_sums = bias_.destination()};
    list.products.reserve(waiting_.size());
    std::int64_t before = -1;
    for (auto& [first, product] : waiting_) {
      Destination& out = product.first.out;
      out.view.data = to.view.data + first * to.view.element_bytes;
      out.accumulate = std::exchange(before, first) == first || to.accumulate;
      list.products.push_back(product);
    }
    ctx_.run(std::move(list));
    waiting_.clear();
    kept_.clear();
    bytes_ = 0;
  }

  Context& ctx_;
  Gradient own_;
  Gradient bias_;
  std::vector<std::pair<std::int64_t, ManyGemms>> waiting_;
  std::vector<Tensor> kept_;
  std::int64_t bytes_ = 0;  ///< Of the upstream gradients among those.
};

/// The backward pass of `multiply`.
class ProductGradients {
 public:
  ProductGradients(std::vector<Tensor> parts, Tensor weight, const Tensor& bias, Batching batching)
      : parts_(std::move(parts)), weight_(std::move(weight)), batching_(batching), d_bias_(bias) {
    std::vector<std::intptr_t> layout;
    layout.reserve(parts_.size() + 8);
    layout.push_back(batching.count);
    d_parts_.reserve(parts_.size());
    for (const Tensor& part : parts_) {
      d_parts_.emplace_back(part);
      layout.push_back(part.dim(-1));
    }
    d_weight_ = SharedGradient::of(weight_, d_bias_, std::move(layout));
    // A graph's matrix is on the left.
    if (batching.count == 1 && parts_.size() == 1 && parts_[0].size() < weight_.size())
      d_left_ = SharedGradient::of(parts_[0], {}, {});
  }

  void operator()(const Tensor& upstream) const {
    Context& ctx = upstream.context();
    const std::int64_t count = batching_.count;
    const Matrices up(upstream.view(), batching_);
    const Matrices weights(weight_.view(), {count});
    GemmList to_parts;
    std::int64_t row = 0;
    for (std::size_t i = 0; i < parts_.size(); row += parts_[i++].dim(-1)) {
      const Matrices part(parts_[i].view(), batching_);
      const Matrices rows = weights.some_rows(row, part.first.cols);
      if (d_weight_) {
        d_weight_->add(row * weight_.dim(-1),
                       product_of(part, up, rows, false, Transposed::a, count), parts_[i]);
      }
      if (d_left_) {
        d_left_->add(0, product_of(up, rows, part, false, Transposed::b, count), weight_);
      } else if (d_parts_[i].wanted()) {
        const Destination to = d_parts_[i].destination();
        to_parts.products.push_back(
            product_of(up, rows, {to.view, batching_}, to.accumulate, Transposed::b, count));
      }
    }
    if (!to_parts.products.empty()) ctx.run(std::move(to_parts));
    if (d_left_) d_left_->end_use(upstream);
    if (d_weight_) return d_weight_->end_use(upstream);
    if (d_bias_.wanted()) ctx.run(kernels::ColumnSum{upstream.view(), d_bias_.destination()});
  }

 private:
  std::vector<Tensor> parts_;
  Tensor weight_;
  Batching batching_;
  Gradient d_bias_;
  std::vector<Gradient> d_parts_;
  std::shared_ptr<SharedGradient> d_weight_;
  std::shared_ptr<SharedGradient> d_left_;  ///< If set, it stands for `d_parts_`.
};

/// The op for a product whose time goes into reading many rows, if there is one. With few rows, the
/// blocks' copies of the weight and of its gradient would cost more than it saves.
std::optional<kernels::NarrowProduct> as_narrow(const std::vector<Tensor>& parts, const View& out) {
  constexpr std::int64_t least_elements = 1 << 21;
  const auto count = std::ssize(parts);
  const std::int64_t cols = parts[0].dim(-1);
  if (out.rows * (count * cols + out.cols) < least_elements || out.rows > INT32_MAX / 2 ||
      count > kernels::Parts::most || cols == 0 || out.cols == 0 ||
      std::max(cols, out.cols) > INT16_MAX)
    return std::nullopt;
  std::vector<View> views;
  for (const Tensor& part : parts) {
    if (views.emplace_back(part.view()).cols != cols) return std::nullopt;
  }
  return {
      {.rows = static_cast<std::int32_t>(out.rows), .in = as_parts(views), .out = as_parts({out})}};
}

Tensor multiply_narrow(Result result, kernels::NarrowProduct op, const NarrowWeights& weights,
                       std::vector<Tensor> parts) {
  weights.run(op);
  std::vector<Gradient> d_parts(parts.begin(), parts.end());
  return result.with_backward(
      [op, weights, parts = std::move(parts), d_parts = std::move(d_parts)](View upstream) mutable {
        op.out = as_parts({upstream});
        for (int i = op.in.count - 1; i >= 0; --i) op.send_gradient(i, d_parts[i].destination());
        weights.run_backward(op);
      });
}

}  // namespace

Tensor multiply(std::vector<Tensor> parts, const Tensor& weight, const Tensor& bias,
                Batching batching) {
  Shape shape = parts[0].shape();
  shape.back() = weight.dim(-1);
  parts.insert(parts.end(), {weight, bias});
  Result result("matmul", parts, std::move(shape));
  parts.resize(parts.size() - 2);

  if (const auto op = batching.count == 1 ? as_narrow(parts, result.view()) : std::nullopt) {
    const NarrowWeights own({weight, bias});
    if (own.can_run(*op)) return multiply_narrow(std::move(result), *op, own, std::move(parts));
  }

  const Matrices out(result.view(), batching);
  const Matrices weights(weight.view(), {batching.count});
  GemmList list;
  list.products.reserve(parts.size());
  std::int64_t row = 0;
  for (const Tensor& part : parts) {
    list.products.push_back(
        product_of({part.view(), batching}, weights.some_rows(row, part.dim(-1)), out,
                   !list.products.empty(), Transposed::neither, batching.count));
    row += part.dim(-1);
  }
  list.products[0].first.bias = bias.view();
  result.context().run(std::move(list));
  return result.with_backward(ProductGradients(std::move(parts), weight, bias, batching));
}

}  // namespace halograph
