#pragma once

#include <memory>
#include <string>

#include <halograph/core/tensor.hpp>

namespace halograph {

/// Follows a trained parameter until its first gradient, to catch one that would never train.
struct GradientWatch {
  /// The watch on a tensor from `with_gradient`. The first call starts it.
  [[nodiscard]] static std::shared_ptr<GradientWatch> on(const Tensor& parameter,
                                                         const std::string& name);

  /// Throws if a training pass has read a tensor that was computed from the parameter outside any
  /// pass, and no gradient has reached the parameter so far.
  void require_not_bypassed() const;

  std::string name;
  bool due = false;  ///< An optimiser has trained it from its first step on.
  bool reached = false;
  bool bypassed = false;
};

/// Throws if a parameter that was due a gradient has had none on any rank. A layer may be used in
/// only some steps, so this is known only when a launch ends. Collective.
void require_every_gradient(Context& ctx);

}  // namespace halograph
