#include "layers/fused_filter.hpp"

#include <algorithm>

#include <halograph/parallel/tiled_filter.hpp>

#include "layers/filter_terms.hpp"

namespace halograph {

using kernels::Terms;
using kernels::TileProduct;
using kernels::View;

/// Pieces are summed in large batches, but must not pile up where a pass recomputes to save memory.
constexpr std::int64_t most_held_bytes = 256 << 20;

std::shared_ptr<FusedFilter> FusedFilter::of(const Options& options, const Weights& weights) {
  auto own = std::make_shared<FusedFilter>(options, weights);
  // Recorded before the products, so it runs after all of theirs.
  Tape& tape = own->context().tape();
  if (tape.recording) tape.entries.emplace_back([own] { own->pass_on_sums(); });
  return own;
}

FusedFilter::FusedFilter(const Options& options, Weights weights)
    : options_(options),
      weights_(std::move(weights)),
      gradients_{Gradient(weights_.state), Gradient(weights_.input), Gradient(weights_.bias)},
      packed_(Tensor::empty(context(), {shape().packed_size()})) {
  context().run(kernels::PackGates{shape(), options.bf16, weights_.input.view(),
                                   weights_.state.view(), weights_.bias.view(), packed_.view().data,
                                   options.resident});
}

std::int64_t FusedFilter::kept(int gates) const {
  if (!options_.resident) return weights_.state.dim(0) + shape().inputs;
  return kernels::PieceCounts::of(shape(), gates, false, 1).each() * (options_.bf16 ? 16 : 8);
}

StoredMatrix FusedFilter::forward(const GraphRows& rows, const std::byte* x, bool zeros, bool keeps,
                                  TileProduct product) const {
  const std::int64_t channels = shape().channels;
  const kernels::PieceCounts counts = pieces_of(rows, product.gates.count, zeros);
  StoredMatrix operand;
  if (keeps && std::ranges::any_of(gradients_, &Gradient::wanted)) {
    if (options_.resident) {
      operand.memory = Buffer(context(), counts.bytes());
    } else {
      operand = {context(), rows.count(), (zeros ? 0 : shape().terms * channels) + shape().inputs,
                 options_.bf16};
    }
  }
  product.shape = shape();
  product.packed = packed();
  product.operand = operand.view;
  const View given{const_cast<std::byte*>(x), rows.count(), channels, channels,
                   options_.bf16 ? 2 : 4};
  with_terms(rows, given, zeros, false, [&](const Terms& terms) {
    product.terms = terms;
    run(product, operand, counts);
  });
  return operand;
}

void FusedFilter::backward(const GraphRows& rows, const StoredMatrix& operand, bool zeros,
                           const View& upstream, TileProduct product) {
  const bool to_weights = operand.memory.defined();
  const bool to_x = product.stage != kernels::Stage::inputs_back;
  if (to_weights && !options_.resident) {
    const View to = sums().some_rows(sums().rows - operand.view.cols, operand.view.cols);
    each_run_of_gates(product.gates, upstream, [&](std::int64_t first, const View& some) {
      context().run(kernels::Gemm{
          operand.view, some, {to.columns(first, some.cols), true}, kernels::Transposed::a});
    });
  }
  const bool has_pieces = to_weights && options_.resident;
  if (!to_x && !has_pieces) return;
  product.shape = shape();
  product.packed = packed();
  product.transposed = true;
  const kernels::PieceCounts counts = pieces_of(rows, product.gates.count, zeros);
  with_terms(rows, upstream, !to_x, true, [&](const Terms& terms) {
    product.terms = terms;
    if (!to_x) product.terms.add({upstream.data});
    run(product, operand, counts);
  });
  if (has_pieces) hold_pieces(operand, product.gates, counts);
}

kernels::PieceCounts FusedFilter::pieces_of(const GraphRows& rows, int gates, bool zeros) const {
  const std::int64_t tiles = kernels::groups_for(rows.graph.placement().rows(), kernels::tile_rows);
  return kernels::PieceCounts::of(shape(), gates, zeros, static_cast<int>(tiles * rows.batch));
}

void FusedFilter::run(const TileProduct& product, const StoredMatrix& operand,
                      const kernels::PieceCounts& counts) const {
  if (!options_.resident) return context().run(product);
  std::byte* pieces = operand.memory.defined() ? operand.memory.data() : nullptr;
  context().run(kernels::ResidentProduct{product, pieces, counts});
}

View FusedFilter::sums() {
  if (!sums_.defined())
    sums_ =
        Tensor::zeros(context(), {weights_.state.dim(0) + shape().inputs, weights_.state.dim(1)});
  return sums_.view();
}

void FusedFilter::hold_pieces(const StoredMatrix& operand, const kernels::Gates& gates,
                              const kernels::PieceCounts& counts) {
  auto alike = std::ranges::find_if(waiting_, [&](const kernels::SumPieces& op) {
    return op.gates == gates && op.counts == counts;
  });
  if (alike == waiting_.end()) alike = waiting_.insert(alike, {shape(), gates, counts});
  alike->pieces.at(alike->count++) = operand.memory.data();
  held_.push_back(operand.memory);
  held_bytes_ += counts.bytes();
  if (alike->count == kernels::SumPieces::most || held_bytes_ > most_held_bytes) sum_pieces();
}

void FusedFilter::sum_pieces() {
  for (kernels::SumPieces& op : waiting_) {
    op.sums = sums();
    context().run(op);
  }
  waiting_.clear();
  held_.clear();
  held_bytes_ = 0;
}

void FusedFilter::with_terms(const GraphRows& rows, const View& x, bool zeros, bool transposed,
                             const std::function<void(const Terms&)>& consume) const {
  const Filter filter = options_.filter;
  const bool has_own = options_.resident || shape().terms == filter.terms();
  const auto nodes = static_cast<std::int32_t>(rows.graph.placement().rows());
  Terms terms{{.count = kernels::groups_for(nodes, kernels::tile_rows),
               .owned = nodes,
               .batch = static_cast<std::int32_t>(rows.batch)},
              static_cast<std::int32_t>(x.cols),
              options_.bf16};
  if (zeros) return consume(terms);
  if (hops_in_tiles(rows.graph, filter))
    return rows.graph.tiled(filter, transposed).apply(x, rows.batch, has_own, consume);
  const StoredMatrix hops(context(), (filter.terms() - 1) * x.rows, x.cols, options_.bf16);
  const auto term = [&](int k) {
    return k == 0 ? x : hops.view.some_rows((k - 1) * x.rows, x.rows);
  };
  expand_in_place(rows.graph, filter, term, rows.batch, transposed);
  for (int k = has_own ? 0 : 1; k < filter.terms(); ++k) terms.add({term(k).data});
  consume(terms);
}

void FusedFilter::pass_on_sums() {
  sum_pieces();
  if (!sums_.defined()) return;
  kernels::Copies copies;
  std::int64_t row = 0;
  const std::array tensors = {&weights_.state, &weights_.input, &weights_.bias};
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const std::int64_t rows = tensors.at(i)->view().rows;
    copies.add(sums_.view().some_rows(row, rows), gradients_.at(i).destination());
    row += rows;
  }
  context().run(copies);
  sums_ = {};
}

}  // namespace halograph
