#pragma once

#include <halograph/nn/module.hpp>
#include <halograph/parallel/device_graph.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// (x - mean) / sqrt(variance + 1e-5) times `scale` plus `shift`, with each row's own moments.
class LayerNorm : public Module {
 public:
  LayerNorm(Context& ctx, std::int64_t channels, const std::string& name = "");

  [[nodiscard]] Tensor operator()(const Tensor& x) const;

 private:
  Tensor scale_;
  Tensor shift_;
};

/// The same with each channel's moments. In training mode they are those of the present nodes of
/// all samples on all ranks, and the call is collective. `mean` and `variance` then move a tenth of
/// the way to them, and are used outside training.
class BatchNorm : public Module {
 public:
  BatchNorm(Context& ctx, std::int64_t channels, const std::string& name = "");

  [[nodiscard]] Tensor operator()(const DeviceGraph& graph, const Tensor& x) const;

 private:
  Tensor scale_;
  Tensor shift_;
  Tensor mean_;
  Tensor variance_;
};

}  // namespace halograph
