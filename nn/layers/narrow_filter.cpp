#include "layers/narrow_filter.hpp"

#include <halograph/core/layer_ops.hpp>
#include <halograph/parallel/rows.hpp>
#include <halograph/parallel/tiled_filter.hpp>

#include "layers/filter_product.hpp"
#include "layers/filter_terms.hpp"

namespace halograph {
namespace {

using kernels::NarrowProduct;
using kernels::View;

/// A filter's terms: `first`, and room for the others, of which each is made when it is asked for.
class TermArrays {
 public:
  TermArrays(Context& ctx, Filter filter, const View& first) : ctx_(ctx), views_(filter.terms()) {
    views_[0] = first;
  }

  View operator()(int term) {
    if (term > 0 && views_[term].data == nullptr)
      views_[term] = held_.emplace_back(ctx_, views_[0].rows, views_[0].cols, false).view;
    return views_[term];
  }
  void borrow(int term, const std::byte* data) {
    views_[term] = views_[0];
    views_[term].data = const_cast<std::byte*>(data);
  }
  [[nodiscard]] kernels::Parts parts() {
    for (int term = 1; term < std::ssize(views_); ++term) (*this)(term);
    return as_parts(views_);
  }

 private:
  Context& ctx_;
  std::vector<View> views_;
  std::vector<StoredMatrix> held_;
};

/// Calls `use` with the terms of `upstream` over the transposed graph.
void with_terms_back(const GraphRows& rows, Filter filter, const View& upstream,
                     const std::function<void(const kernels::Parts&)>& use) {
  Context& ctx = rows.graph.context();
  TermArrays arrays(ctx, filter, upstream);
  if (!fuses_hops(rows.graph, filter, upstream.cols) || upstream.cols % 8 != 0) {
    expand_in_place(rows.graph, filter, std::ref(arrays), rows.batch, true);
    return use(arrays.parts());
  }
  // A hop treats all of a node's elements alike, and is fastest on 64 at a time.
  std::int64_t joined = 1;
  while (upstream.cols * joined < 64 && rows.batch % (2 * joined) == 0) joined *= 2;
  const std::int64_t cols = upstream.cols * joined;
  int calls = 0;
  const auto write_out = [&](const kernels::Terms& terms) {
    const kernels::TileHop empty{{terms.rows, terms.channels}};
    kernels::TileHop hop = empty;
    for (int k = 1; k < terms.count; ++k) {
      const kernels::TileTerm& term = terms.each.at(k);
      if (term.matrix == nullptr) {
        arrays.borrow(k, term.source);
      } else {
        hop.out.at(hop.terms.count) = arrays(k).data;
        hop.terms.add(term);
      }
      if (hop.terms.count == 2 || (hop.terms.count > 0 && k + 1 == terms.count))
        ctx.run(std::exchange(hop, empty));
    }
    // Chosen tiles come in two calls, and the earlier hops do not outlast the second.
    if (terms.rows.chosen == nullptr || ++calls == 2) use(arrays.parts());
  };
  rows.graph.tiled(filter, true)
      .apply({upstream.data, upstream.rows / joined, cols, cols, upstream.element_bytes},
             rows.batch / joined, true, write_out);
}

/// Each term's product, and then their sum by Horner's or Clenshaw's rule.
Tensor multiply_first(const DeviceGraph& graph, Filter filter, const Tensor& x,
                      const NarrowWeights& weights, NarrowProduct op) {
  Context& ctx = graph.context();
  Tensor y = Tensor::empty(ctx, {x.dim(0), x.dim(1), op.out.cols});
  TermArrays products(ctx, filter, y.view());
  op.out = products.parts();
  weights.run(op);
  graph.prepare(filter, ctx.tape().recording && !hops_in_tiles(graph, filter));
  contract_in_place(graph, filter, std::ref(products), x.dim(1), true, false);
  return y;
}

}  // namespace

Tensor narrow_filter(const DeviceGraph& graph, Filter filter, const Tensor& x, const Tensor& weight,
                     const Tensor& bias, const Tensor& addend) {
  const std::int64_t inputs = x.dim(-1);
  const std::int64_t outputs = weight.dim(1);
  if (filter.hops == 0 || filter.terms() > kernels::Parts::most || outputs > inputs ||
      inputs > INT16_MAX)
    return {};
  const bool narrows = 2 * outputs <= inputs;
  if (!narrows && (!fuses_hops(graph, filter, inputs) || outputs % 8 != 0 || x.ndim() != 3))
    return {};
  const NarrowWeights weights({weight, bias});
  NarrowProduct op{.in = {.count = 1, .cols = static_cast<std::int32_t>(inputs)},
                   .out = {.count = static_cast<std::int32_t>(filter.terms()),
                           .cols = static_cast<std::int32_t>(outputs)}};
  if (!weights.can_run(op)) return {};

  const Tensor added = narrows ? Tensor() : dense(addend);
  const Tensor y = on_rows(x, [&](const Tensor& own) {
    op.rows = static_cast<std::int32_t>(own.view().rows);
    op.in = as_parts({own.view()});
    const Tensor values = narrows ? multiply_first(graph, filter, own, weights, op)
                                  : fused_filter_values(graph, filter, own, weight, bias, added);
    return Result::of("filter", {own, weight, added}, values)
        .with_backward([graph, filter, op, weights, own, d_x = Gradient(own),
                        d_added = Gradient(added)](const Tensor& upstream) {
          NarrowProduct back = op;
          back.send_gradient(0, d_x.destination());
          with_terms_back({graph, own.dim(1)}, filter, upstream.view(),
                          [&](const kernels::Parts& terms) {
                            back.out = terms;
                            weights.run_backward(back);
                          });
          d_added.give(upstream);
        });
  });
  return narrows && addend.defined() ? y + addend : y;
}

}  // namespace halograph
