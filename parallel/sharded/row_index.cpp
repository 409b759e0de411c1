#include <fmt/format.h>

#include <halograph/core/autograd.hpp>
#include <halograph/parallel/row_index.hpp>

namespace halograph {
namespace {

using kernels::View;

Shape with_rows(std::string_view op, const Tensor& x, std::int64_t before, std::int64_t after) {
  if (x.shape().size() != 3 || x.dim(0) != before) {
    throw Error(fmt::format("{}: needs [{}, batch, channels], but got {}", op, before,
                            to_string(x.shape())));
  }
  return {after, x.dim(1), x.dim(2)};
}

}  // namespace

RowIndex::RowIndex(Context& ctx, const std::vector<LocalId>& entries, std::int64_t rows)
    : size_(std::ssize(entries)), rows_(rows), entries_(ctx.upload(entries)) {
  Coordinates slots;
  for (std::int32_t i = 0; i < size_; ++i) {
    const std::int32_t row = number(entries[i]);
    if (row < 0 || row >= rows) {
      throw Error(fmt::format("RowIndex: entry {} is {}, but there are {} rows", i, row, rows));
    }
    slots.rows.push_back(row);
    slots.columns.push_back(i);
  }
  slots_ = SparseBlock::with_used_rows(ctx, std::move(slots));
}

void RowIndex::pack(View rows, View entries, std::int64_t batch) const {
  if (size_ == 0) return;
  entries_.context().run(kernels::PackHalo{entries_.as<std::int32_t>(), batch, rows, entries});
}

void RowIndex::unpack(View entries, View rows, std::int64_t batch) const {
  if (size_ == 0) return;
  entries_.context().run(kernels::UnpackHalo{slots_.csr(), batch, entries, rows});
}

void RowIndex::raise(const Tensor& x, const Tensor& rows) const {
  if (size_ == 0) return;
  entries_.context().run(kernels::RowMaximum{slots_.csr(), x.dim(1), x.view(), rows.view()});
}

Tensor RowIndex::gather(const Tensor& x) const {
  require_context("gather", entries_.context(), x);
  Result result("gather", {x}, with_rows("gather", x, rows_, size_));
  pack(x.view(), result.view(), x.dim(1));
  return result.with_backward([index = *this, d_x = Gradient(x), batch = x.dim(1)](View upstream) {
    index.unpack(upstream, d_x.accumulator(), batch);
  });
}

Tensor RowIndex::sum_into_rows(const Tensor& x) const {
  Context& ctx = entries_.context();
  require_context("sum_into_rows", ctx, x);
  Result result("sum_into_rows", {x}, with_rows("sum_into_rows", x, size_, rows_));
  ctx.run(kernels::fill(result.view(), 0));
  unpack(x.view(), result.view(), x.dim(1));
  return result.with_backward(
      [&ctx, index = *this, d_x = Gradient(x), shape = x.shape()](View upstream) {
        const Tensor packed = Tensor::empty(ctx, shape);
        index.pack(upstream, packed.view(), shape[1]);
        ctx.run(kernels::copy(packed.view(), d_x.destination()));
      });
}

}  // namespace halograph
