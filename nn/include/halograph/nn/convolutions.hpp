#pragma once

#include <halograph/nn/filter.hpp>
#include <halograph/nn/linear.hpp>

/// Graph convolutions on `[nodes, batch, inputs]`. Calls are collective over a replica's shards.
namespace HALOGRAPH_PUBLIC halograph {

/// y = A x W + b, with A from `normalisation`.
class GcnConv : public Module {
 public:
  struct Options {
    std::int64_t inputs = 0;
    std::int64_t outputs = 0;
    std::string name{};
    Normalisation normalisation = Normalisation::gcn;
  };

  GcnConv(Context& ctx, const Options& options);
  [[nodiscard]] Tensor operator()(const DeviceGraph& graph, const Tensor& x) const;

 private:
  Normalisation normalisation_;
  Linear linear_;
};

/// y = expand(x) W + b. The weight is `[terms * inputs, outputs]`.
class FilterConv : public Module {
 public:
  struct Options {
    std::int64_t inputs = 0;
    std::int64_t outputs = 0;
    int hops = 2;
    std::string name{};
  };

  FilterConv(Context& ctx, Basis basis, const Options& options);
  [[nodiscard]] Tensor operator()(const DeviceGraph& graph, const Tensor& x) const;
  /// That plus an optional `addend`, which a GPU may add in the same kernel.
  [[nodiscard]] Tensor operator()(const DeviceGraph& graph, const Tensor& x,
                                  const Tensor& addend) const;

 private:
  static Linear make_linear(Context& ctx, Filter filter, const Options& options);

  Filter filter_;
  Linear linear_;
};

class ChebConv : public FilterConv {
 public:
  ChebConv(Context& ctx, const Options& options) : FilterConv(ctx, Basis::chebyshev, options) {}
};

class DiffusionConv : public FilterConv {
 public:
  DiffusionConv(Context& ctx, const Options& options)
      : FilterConv(ctx, Basis::diffusion, options) {}
};

}  // namespace halograph
