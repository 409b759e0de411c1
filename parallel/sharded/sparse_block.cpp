#include <algorithm>

#include <halograph/core/op.hpp>
#include <halograph/parallel/sparse_block.hpp>

namespace halograph {

namespace {

/// The device's sort waits for the stream, which costs more than sorting this few on the host.
constexpr std::int32_t most_sorted_on_host = 1024;

std::vector<std::int32_t> sort_on_host(Coordinates& entries, std::int32_t rows) {
  std::vector<std::int32_t> offsets(rows + 1);
  auto* weights = entries.weights.empty() ? nullptr : entries.weights.data();
  kernels::make_backend({.precision = Precision::fp64})
      ->run(kernels::BuildCsr{rows, static_cast<std::int32_t>(entries.rows.size()),
                              entries.rows.data(), entries.columns.data(),
                              reinterpret_cast<std::byte*>(weights), offsets.data()});
  return offsets;
}

}  // namespace

SparseBlock SparseBlock::with_all_rows(Context& ctx, Coordinates entries, std::int64_t rows) {
  SparseBlock block;
  if (rows == 0) return block;
  block.rows_ = static_cast<std::int32_t>(rows);
  block.entries_ = static_cast<std::int32_t>(entries.rows.size());
  block.longest_short_ =
      static_cast<std::int32_t>(std::max<std::int64_t>(32, 3 * (block.entries_ / rows)));
  std::vector<std::int32_t> lengths(rows);
  std::vector<std::int32_t> long_rows;
  for (const std::int32_t row : entries.rows) {
    if (lengths[row] == block.longest_short_) long_rows.push_back(row);
    if (lengths[row]++ == std::int64_t{6} * block.longest_short_) ++block.longest_count_;
  }
  // The longest first, since they take longest.
  std::stable_sort(long_rows.begin(), long_rows.end(),
                   [&](auto a, auto b) { return lengths[a] > lengths[b]; });
  block.long_count_ = static_cast<std::int32_t>(long_rows.size());
  block.long_rows_ = ctx.upload(long_rows);
  // A pattern is a list of rows, which batches make anew at every step.
  const bool on_host = block.entries_ <= most_sorted_on_host || entries.weights.empty();
  block.offsets_ = on_host ? ctx.upload(sort_on_host(entries, block.rows_))
                           : Buffer(ctx, (rows + 1) * sizeof(std::int32_t));
  block.columns_ = ctx.upload(entries.columns);
  block.weights_ = Tensor::from(ctx, {std::ssize(entries.weights)}, entries.weights);
  if (on_host) return block;

  const Buffer row_of = ctx.upload(entries.rows);
  ctx.run(kernels::BuildCsr{block.rows_, block.entries_, row_of.as<std::int32_t>(),
                            block.columns_.as<std::int32_t>(), block.weights_.view().data,
                            block.offsets_.as<std::int32_t>()});
  return block;
}

SparseBlock SparseBlock::join(Context& ctx, const std::vector<const SparseBlock*>& parts,
                              const Renumbering& rows, const Renumbering& columns,
                              bool keep_row_ids) {
  SparseBlock block;
  std::vector<kernels::CsrSegment> segments;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    segments.push_back(
        {parts[i]->csr(), block.rows_, block.entries_, rows.shifts[i], columns.shifts[i]});
    block.rows_ += parts[i]->rows_;
    if (__builtin_add_overflow(block.entries_, parts[i]->entries_, &block.entries_)) {
      throw Error("a rank's part of the batch has over 2 billion edges: use a smaller batch");
    }
  }
  if (block.rows_ == 0) return block;
  block.offsets_ = Buffer(ctx, (block.rows_ + 1) * sizeof(std::int32_t));
  block.columns_ = Buffer(ctx, block.entries_ * sizeof(std::int32_t));
  block.weights_ = Tensor::empty(ctx, {block.entries_});
  if (keep_row_ids) block.row_ids_ = Buffer(ctx, block.rows_ * sizeof(std::int32_t));
  const Buffer table = ctx.upload(segments);
  ctx.run(kernels::ConcatCsr{.segments = table.as<kernels::CsrSegment>(),
                             .count = static_cast<std::int32_t>(segments.size()),
                             .rows = block.rows_,
                             .entries = block.entries_,
                             .offsets = block.offsets_.as<std::int32_t>(),
                             .columns = block.columns_.as<std::int32_t>(),
                             .weights = block.weights_.view().data,
                             .row_ids = block.row_ids_.as<std::int32_t>(),
                             .row_map = rows.map.as<std::int32_t>(),
                             .column_map = columns.map.as<std::int32_t>()});
  return block;
}

SparseBlock SparseBlock::with_used_rows(Context& ctx, Coordinates entries) {
  std::vector<std::int32_t> used = entries.rows;
  std::sort(used.begin(), used.end());
  used.erase(std::unique(used.begin(), used.end()), used.end());
  for (std::int32_t& row : entries.rows) {
    row = static_cast<std::int32_t>(std::lower_bound(used.begin(), used.end(), row) - used.begin());
  }
  SparseBlock block = with_all_rows(ctx, std::move(entries), std::ssize(used));
  block.row_ids_ = ctx.upload(used);
  return block;
}

kernels::Csr SparseBlock::csr() const {
  return {.rows = rows_,
          .entries = entries_,
          .offsets = offsets_.as<std::int32_t>(),
          .columns = columns_.as<std::int32_t>(),
          .weights = weights_.view().data,
          .row_ids = row_ids_.as<std::int32_t>(),
          .long_rows = long_rows_.as<std::int32_t>(),
          .long_count = long_count_,
          .longest_count = longest_count_,
          .longest_short = longest_short_};
}

}  // namespace halograph
