#pragma once

#include <halograph/nn/module.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// y = x W + b on the last axis. Parameters: `weight` `[inputs, outputs]` and `bias` `[outputs]`.
class Linear : public Module {
 public:
  Linear(Context& ctx, std::int64_t inputs, std::int64_t outputs, const std::string& name = "");

  [[nodiscard]] Tensor operator()(const Tensor& x) const;

 private:
  Tensor weight_;
  Tensor bias_;
};

}  // namespace halograph
