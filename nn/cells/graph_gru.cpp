#include <halograph/nn/graph_gru.hpp>

namespace halograph {

GraphGru::GraphGru(Context& ctx, Basis basis, const Options& options)
    : FilterCell(ctx, {Filter{basis}.chains() == 2 ? "dcrnn" : "gconv_gru", basis}, options) {}

std::vector<Tensor> GraphGru::unroll(const Steps& steps, const Tensor& state) const {
  State own = {state};
  return unroll(steps, own);
}

Tensor GraphGru::operator()(const DeviceGraph& graph, const Tensor& x, const Tensor& state) const {
  State own = {state};
  return step(graph, x, own);
}

}  // namespace halograph
