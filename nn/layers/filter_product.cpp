#include "layers/filter_product.hpp"

#include <fmt/format.h>

#include <halograph/core/ops.hpp>
#include <halograph/parallel/rows.hpp>

#include "layers/filter_terms.hpp"
#include "layers/fused_filter.hpp"

namespace halograph {
namespace {

using kernels::Copies;
using kernels::Gemm;
using kernels::Transposed;
using kernels::View;

/// Products are fastest on rows of whole runs.
constexpr std::int64_t run_length = 8;

View last_columns(const View& view, std::int64_t count) {
  return view.columns(view.cols - count, count);
}

View last_rows(const View& view, std::int64_t count) {
  return view.some_rows(view.rows - count, count);
}

/// The bias is the row of a column of ones, so that it takes no kernel of its own.
FilterProduct product_for(Filter filter, const Tensor& weight, const Tensor& bias) {
  Context& ctx = weight.context();
  const std::int64_t channels = weight.dim(0) / filter.terms();
  std::vector<Tensor> rows = {weight};
  std::int64_t count = rows[0].dim(0);
  if (bias.defined()) {
    rows.push_back(unsqueeze(bias, 0));
    ++count;
  }
  if (count % run_length != 0)
    rows.push_back(Tensor::zeros(ctx, {run_length - count % run_length, weight.dim(1)}));
  return {{filter, channels}, rows.size() == 1 ? dense(rows[0]) : concat(rows)};
}

bool is_in_whole_runs(const View& x) {
  return x.cols % run_length == 0 && reinterpret_cast<std::uintptr_t>(x.data) % 16 == 0;
}

/// `x` itself, or a copy with zeros after each row.
StoredMatrix in_whole_runs(Context& ctx, const View& x, std::int64_t channels) {
  StoredMatrix rows;
  rows.view = x;
  if (is_in_whole_runs(x)) return rows;
  rows = {ctx, x.rows, channels, false};
  ctx.run(Copies()
              .add(x, {rows.view.columns(0, x.cols)})
              .add({}, {rows.view.columns(x.cols, channels - x.cols)}));
  return rows;
}

kernels::TileProduct written_to(const kernels::Destination& to) {
  return {.arrays = {.d_before = kernels::as_reals(to.view), .accumulate = to.accumulate}};
}

/// The weights have zeros that fill x and the product to whole runs.
std::shared_ptr<FusedFilter> fused_for(Filter filter, const Tensor& weight, const Tensor& bias) {
  const auto terms = static_cast<std::int32_t>(filter.terms());
  const auto channels = static_cast<std::int32_t>(
      run_length * kernels::groups_for(weight.dim(0) / terms, run_length));
  const Tensor state = dense(with_terms_padded(with_whole_runs(weight, 1), terms, channels));
  const kernels::GateShape shape{1, static_cast<std::int32_t>(state.dim(1)), terms,
                                 bias.defined() ? std::int32_t{run_length} : 0, channels};
  return FusedFilter::of(
      {filter, shape},
      {.state = state, .bias = bias.defined() ? dense(with_whole_runs(bias, 0)) : bias});
}

/// For features `[nodes, batch, channels]`.
Tensor fused_product(const DeviceGraph& graph, const Tensor& x,
                     const std::shared_ptr<FusedFilter>& filter, const View& addend = {}) {
  Context& ctx = graph.context();
  const kernels::GateShape& shape = filter->shape();
  const std::int64_t batch = x.dim(1);
  Result result("filter", {x, filter->weights().state, filter->weights().bias},
                {x.dim(0), batch, shape.hidden});
  const StoredMatrix whole = in_whole_runs(ctx, x.view(), shape.channels);
  kernels::TileProduct product = written_to({result.view()});
  product.addend = addend;
  const StoredMatrix operand =
      filter->forward({graph, batch}, whole.view.data, false, ctx.tape().recording, product);
  return result.with_backward([=, &ctx, d_x = Gradient(x)](View upstream) {
    const auto back = [&](const kernels::TileProduct& product) {
      filter->backward({graph, batch}, operand, false, upstream, product);
    };
    if (!d_x.wanted()) return back({.stage = kernels::Stage::inputs_back});
    const kernels::Destination to = d_x.destination();
    if (is_in_whole_runs(to.view)) return back(written_to(to));
    const StoredMatrix found(ctx, upstream.rows, filter->shape().channels, false);
    back(written_to({found.view}));
    ctx.run(Copies().add(found.view.columns(0, to.view.cols), to));
  });
}

}  // namespace

FilterProduct::FilterProduct(const Options& options, const Tensor& weight)
    : options_(options),
      weight_(weight),
      d_weight_(weight),
      extra_(weight.dim(0) - term_columns() + (options.has_own ? 0 : options.channels)) {
  stored_.view = weight.view();
  if (!options.bf16) return;
  stored_ = {weight.context(), weight.dim(0), weight.dim(1), true};
  weight.context().run(Copies().add(weight.view(), {stored_.view}));
}

StoredMatrix FilterProduct::operand(const GraphRows& rows, const std::optional<View>& x,
                                    const View& extra) const {
  Context& ctx = weight_.context();
  StoredMatrix all(ctx, rows.count(), (x ? term_columns() : 0) + extra_, options_.bf16);
  Copies copies;
  copies.add(extra, {last_columns(all.view, extra_)}, 1);
  if (x) copies.add(*x, {all.view.columns(0, options_.channels)});
  ctx.run(copies);
  if (!x) return all;
  const View terms = all.view.columns(0, term_columns());
  expand_in_place(rows.graph, options_.filter, side_by_side(terms, options_.filter), rows.batch);
  return all;
}

void FilterProduct::multiply(const View& operand, std::int64_t first, const View& out) const {
  const std::int64_t depth = std::min(operand.cols, weight_.dim(0));
  weight_.context().run(Gemm{last_columns(operand, depth),
                             last_rows(stored_.view, depth).columns(first, out.cols),
                             {out}});
}

StoredMatrix FilterProduct::multiply_back(const GraphRows& rows, const View& operand,
                                          std::int64_t first, const View& upstream, bool to_x,
                                          const Gradient& d_extra) const {
  Context& ctx = weight_.context();
  const std::int64_t depth = std::min(operand.cols, weight_.dim(0));
  if (d_weight_.wanted()) {
    const View sums = last_rows(d_weight_.accumulator(), depth).columns(first, upstream.cols);
    ctx.run(Gemm{last_columns(operand, depth), upstream, {sums, true}, Transposed::a});
  }
  if (!to_x && !d_extra.wanted()) return {};

  // Rows that end within a run would slow the product more than a few idle columns do.
  const std::int64_t extra = d_extra.wanted() || term_columns() % 4 != 0 ? extra_ : 0;
  const std::int64_t found = (to_x ? depth - extra_ : 0) + extra;
  StoredMatrix all(ctx, operand.rows, (to_x ? term_columns() : 0) + extra, options_.bf16);
  const View weights = stored_.view.some_rows(weight_.dim(0) - extra_ + extra - found, found);
  ctx.run(Gemm{upstream,
               weights.columns(first, upstream.cols),
               {last_columns(all.view, found)},
               Transposed::b});
  if (d_extra.wanted()) ctx.run(Copies().add(last_columns(all.view, extra), d_extra.destination()));
  if (!to_x) return {};

  const Filter filter = options_.filter;
  const View terms = all.view.columns(0, term_columns());
  contract_in_place(rows.graph, filter, side_by_side(terms, filter), rows.batch, options_.has_own);
  all.view = all.view.columns(0, options_.channels);
  return all;
}

Tensor with_whole_runs(const Tensor& x, int axis) {
  return x.dim(axis) % run_length == 0 ? x : pad(x, axis, 0, run_length - x.dim(axis) % run_length);
}

Tensor with_terms_padded(const Tensor& weight, std::int64_t terms, std::int64_t width) {
  const std::int64_t channels = weight.dim(0) / terms;
  if (channels == width) return weight;
  return flatten(pad(unflatten(weight, 0, {terms, channels}), 1, 0, width - channels), 0, 1);
}

void require_inputs(std::string_view layer, const DeviceGraph& graph, const Tensor& x,
                    std::int64_t channels) {
  graph.placement().require_features(layer, x);
  if (x.dim(-1) == channels) return;
  throw Error(fmt::format("{}: takes {} input channels, but got shape {}", layer, channels,
                          to_string(x.shape())));
}

bool fuses_hops(const DeviceGraph& graph, Filter filter, std::int64_t channels) {
  // The tile ops' backward pass filters the product's gradient, so a narrow x is better without.
  return hops_in_tiles(graph, filter) && filter.terms() <= kernels::most_terms &&
         channels >= 2 * run_length;
}

Tensor fused_filter_values(const DeviceGraph& graph, Filter filter, const Tensor& x,
                           const Tensor& weight, const Tensor& bias, const Tensor& addend) {
  const auto made = once_a_pass({weight}, {static_cast<int>(filter.basis), filter.hops},
                                [&] { return fused_for(filter, weight.detach(), bias.detach()); });
  return fused_product(graph, x.detach(), made, addend.view());
}

Tensor filter_product(const DeviceGraph& graph, Filter filter, const Tensor& x, const Tensor& key,
                      const std::function<std::array<Tensor, 2>()>& parts) {
  const std::vector<std::intptr_t> options = {static_cast<int>(filter.basis), filter.hops};
  if (fuses_hops(graph, filter, x.dim(-1))) {
    const auto made = once_a_pass({key}, options, [&] {
      const auto [weight, bias] = parts();
      return std::pair(fused_for(filter, weight, bias), weight.dim(1));
    });
    const Tensor y =
        on_rows(x, [&](const Tensor& own) { return fused_product(graph, own, made.first); });
    return y.dim(-1) == made.second ? y : slice_channels(y, 0, made.second);
  }
  const auto product = once_a_pass({key}, options, [&] {
    const auto [weight, bias] = parts();
    return std::make_shared<const FilterProduct>(product_for(filter, weight, bias));
  });
  return on_rows(x, [&](const Tensor& own) {
    const std::int64_t batch = own.dim(1);
    Result result("filter", {own, product->weight()},
                  {own.dim(0), batch, product->weight().dim(1)});
    const StoredMatrix operand = product->operand({graph, batch}, own.view(), {});
    product->multiply(operand.view, 0, result.view());
    return result.with_backward(
        [graph, product, operand, batch, d_x = Gradient(own)](View upstream) {
          const StoredMatrix found =
              product->multiply_back({graph, batch}, operand.view, 0, upstream, d_x.wanted(), {});
          if (d_x.wanted()) graph.context().run(Copies().add(found.view, d_x.destination()));
        });
  });
}

}  // namespace halograph
