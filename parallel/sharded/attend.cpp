#include <halograph/parallel/attend.hpp>
#include <halograph/parallel/edges.hpp>
#include <halograph/parallel/halo_exchange.hpp>
#include <halograph/parallel/propagator.hpp>
#include <halograph/parallel/rows.hpp>

#include "sharded/edge_lists.hpp"

namespace halograph {
namespace {

using kernels::View;

/// Where the parts of a row lie.
struct Columns {
  std::int64_t heads;
  std::int64_t width;

  [[nodiscard]] auto values(const auto& cut) const { return cut(0, width); }
  [[nodiscard]] auto own(const auto& cut) const { return cut(width, width); }
  [[nodiscard]] auto as_source(const auto& cut) const { return cut(2 * width, heads); }
  [[nodiscard]] auto as_target(const auto& cut) const { return cut(2 * width + heads, heads); }
  [[nodiscard]] std::int64_t used() const { return 2 * (width + heads); }
};

/// The same from ops on edges, for a partition that spreads one target's edges over shards.
Tensor attend_by_edges(const DeviceGraph& graph, const Tensor& rows, Columns in, double slope) {
  const auto cut = [&](std::int64_t first, std::int64_t count) {
    return slice_channels(rows, first, count);
  };
  const Tensor scores = at_sources(graph, in.as_source(cut)) + at_targets(graph, in.as_target(cut));
  const Tensor shares =
      edge_softmax(graph, elementwise("attend", kernels::Formula::leaky_relu, {scores}, slope));
  const Tensor messages =
      unflatten(at_sources(graph, in.values(cut)), -1, {in.heads, in.width / in.heads});
  return sum_at_targets(graph, flatten(messages * unsqueeze(shares, -1), -2)) + in.own(cut);
}

/// `all` has the rows of the halo too.
Tensor attend_locally(const DeviceGraph& graph, const Tensor& all, Columns in, double slope) {
  Context& ctx = graph.context();
  const std::int64_t owned = graph.placement().rows();
  const std::int64_t batch = all.dim(1);
  const auto cutter = [](View view) {
    return [view](std::int64_t first, std::int64_t count) { return view.columns(first, count); };
  };
  Result result("attend", {all}, {owned, batch, in.width});
  const Tensor log_sums = Tensor::empty(ctx, {owned * batch, in.heads});
  const auto cut = cutter(all.view());
  const kernels::Attention of{batch,
                              static_cast<std::int32_t>(in.heads),
                              slope,
                              in.values(cut),
                              in.as_source(cut),
                              in.as_target(cut),
                              in.own(cut),
                              result.view(),
                              log_sums.view()};
  ctx.run(kernels::Attend{graph.edge_lists().by_target.block.csr(), of});

  return result.with_backward([=, &ctx, d_all = Gradient(all)](View upstream) {
    const EdgeLists& lists = graph.edge_lists();
    const Tensor means = Tensor::empty(ctx, log_sums.shape());
    const Tensor gradient = Tensor::empty(ctx, all.shape());
    const View view = gradient.view();
    const auto to = cutter(view);
    ctx.run(
        kernels::Copies()
            .add({}, {view.some_rows(owned * batch, view.rows - owned * batch)})
            .add({}, {view.some_rows(0, owned * batch).columns(in.used(), view.cols - in.used())}));
    ctx.run(kernels::AttendGradient{lists.by_target.block.csr(), lists.by_source.block.csr(), of,
                                    upstream, means.view(), in.values(to), in.as_source(to),
                                    in.as_target(to), in.own(to)});
    d_all.give(gradient);
  });
}

}  // namespace

Tensor attend(const DeviceGraph& graph, const Tensor& rows, std::int64_t heads,
              std::int64_t channels, double slope) {
  const Columns in{heads, heads * channels};
  if (graph.target_halo().used) return attend_by_edges(graph, rows, in, slope);
  return on_rows(halo_exchange(graph, rows),
                 [&](const Tensor& all) { return attend_locally(graph, all, in, slope); });
}

}  // namespace halograph
