#pragma once

#include <halograph/core/gradient_watch.hpp>
#include <halograph/core/op.hpp>

#include "layout.hpp"

namespace halograph {

/// A tensor's gradient, shared by its copies and reshapes.
struct GradientSlot {
  Context* ctx = nullptr;
  bool leaf = false;
  /// A result takes part only in the pass that made it. A leaf's values date from this pass.
  std::int64_t pass = 0;
  Tensor values;
  /// A trained parameter's own watch. For a result made outside any pass, those of the parameters
  /// that it comes from and that have had no gradient yet.
  std::vector<std::shared_ptr<GradientWatch>> watches;

  /// See `Gradient::lies_in`.
  struct Slice {
    Gradient whole;
    std::int64_t first = 0;
    std::int64_t channels = 0;
  };
  Slice slice{};

  /// For the result of a `permute`. Views of it send their gradients past it, to its input.
  struct Turn {
    Tensor input;  ///< Without its elements.
    Gradient gradient;
    Shape shape;   ///< The input's.
    Layout place;  ///< Where the result's elements lie in the input's gradient.
  };
  std::optional<Turn> turn{};
};

}  // namespace halograph
