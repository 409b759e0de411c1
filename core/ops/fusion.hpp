#pragma once

#include <utility>

#include "layout.hpp"

namespace halograph {

/// The first axis of the columns, such that most operands can be read where they lie. They have one
/// shape.
[[nodiscard]] int best_split(std::span<const Tensor> operands);

/// Contiguous elements as a matrix with the shape of `like`.
[[nodiscard]] inline kernels::View shaped(std::byte* data, kernels::View like) {
  like.data = data;
  return like;
}

/// While it lives, elementwise ops run at once. It is for an op that reduces their results.
class Unfused {
 public:
  explicit Unfused(Context& ctx) : ctx_(ctx), fusion_(std::exchange(ctx.tape().fusion, nullptr)) {}
  Unfused(const Unfused&) = delete;
  Unfused& operator=(const Unfused&) = delete;
  ~Unfused() { ctx_.tape().fusion = fusion_; }

 private:
  Context& ctx_;
  Fusion* fusion_;
};

/// The elementwise ops of one `fuse`. For as long as it lives they are listed here, and their
/// results are *pending*: tensors with a shape and no elements.
class Fusion {
 public:
  explicit Fusion(Context& ctx);
  Fusion(const Fusion&) = delete;
  Fusion& operator=(const Fusion&) = delete;
  ~Fusion() { ctx_.tape().fusion = nullptr; }

  [[nodiscard]] Tensor add(kernels::MapStep step, const std::vector<Tensor>& operands, Shape shape,
                           Sharding sharding);
  /// Computes those that are pending.
  [[nodiscard]] std::vector<Tensor> finish(std::vector<Tensor> results) const;

 private:
  /// An input, or a step on earlier values.
  struct Value {
    Tensor tensor;
    std::optional<kernels::MapStep> step{};
    std::vector<int> operands{};
  };

  /// The index of a pending tensor or an input, or -1.
  [[nodiscard]] int find(const Tensor& x) const;
  /// Of values that have one shape, with one kernel.
  [[nodiscard]] std::vector<Tensor> compute(const std::vector<int>& wanted) const;

  Context& ctx_;
  std::vector<Value> values_;
};

}  // namespace halograph
