#include <algorithm>

#include <halograph/parallel/sparse_block.hpp>

namespace halograph {

SparseBlock::SparseBlock(const Slab& slab, HostCsr built)
    : csr_(built.csr), long_rows_(std::move(built.long_rows)), memory_(slab.buffer()) {
  for (const std::int32_t** array : {&csr_.offsets, &csr_.columns, &csr_.row_ids, &csr_.long_rows})
    *array = slab.on_device(*array);
  csr_.weights = slab.on_device(csr_.weights);
}

SparseBlock SparseBlock::join(Context& ctx, const std::vector<const SparseBlock*>& parts,
                              const Renumbering& rows, const Renumbering& columns,
                              bool keep_row_ids) {
  if (parts.size() == 1) return *parts[0];
  SparseBlock block;
  kernels::Csr& csr = block.csr_;
  std::vector<kernels::CsrSegment> segments;
  bool weighted = false;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const kernels::Csr& part = parts[i]->csr_;
    if (part.rows == 0) continue;
    segments.push_back({part, csr.rows, csr.entries, rows.shifts[i], columns.shifts[i]});
    csr.rows += part.rows;
    weighted = weighted || part.weights != nullptr;
    if (__builtin_add_overflow(csr.entries, part.entries, &csr.entries)) {
      throw Error("a rank's part of the batch has over 2 billion edges: use a smaller batch");
    }
  }
  if (csr.rows == 0) return block;
  const std::int32_t longest_short = longest_short_row(csr.rows, csr.entries);
  std::vector<LongRow> long_rows;
  for (std::int32_t first_row = 0; const SparseBlock* part : parts) {
    for (const auto& [row, length] : part->long_rows_) {
      if (length <= longest_short) break;
      long_rows.push_back({first_row + row, length});
    }
    first_row += part->csr_.rows;
  }

  // One block holds the table and the long rows, which come from the host, and then the matrix.
  std::size_t bytes = 0;
  const auto reserve = [&](std::size_t count, std::size_t each) {
    return std::exchange(bytes, bytes + (count * each + 15) / 16 * 16);
  };
  reserve(segments.size(), sizeof(kernels::CsrSegment));
  const std::size_t list = reserve(long_rows.size(), sizeof(std::int32_t));
  const HostArray<std::byte> head(bytes);
  const std::size_t offsets = reserve(csr.rows + 1, sizeof(std::int32_t));
  const std::size_t row_ids = reserve(keep_row_ids ? csr.rows : 0, sizeof(std::int32_t));
  const std::size_t ids = reserve(csr.entries, sizeof(std::int32_t));
  const std::size_t weights = reserve(weighted ? csr.entries : 0, ctx.element_bytes());
  block.memory_ = Buffer(ctx, bytes);
  std::ranges::copy(std::as_bytes(std::span(segments)), head.begin());
  list_long_rows(csr, long_rows, reinterpret_cast<std::int32_t*>(head.data() + list));
  ctx.upload(block.memory_.data(), head);

  const auto numbers = [&](std::size_t at) {
    return reinterpret_cast<std::int32_t*>(block.memory_.data() + at);
  };
  const kernels::ConcatCsr op{
      .segments = block.memory_.as<kernels::CsrSegment>(),
      .count = static_cast<std::int32_t>(segments.size()),
      .rows = csr.rows,
      .entries = csr.entries,
      .offsets = numbers(offsets),
      .columns = csr.entries > 0 ? numbers(ids) : nullptr,
      .weights = weighted && csr.entries > 0 ? block.memory_.data() + weights : nullptr,
      .row_ids = keep_row_ids ? numbers(row_ids) : nullptr,
      .row_map = rows.map.as<std::int32_t>(),
      .column_map = columns.map.as<std::int32_t>()};
  ctx.run(op);
  csr.offsets = op.offsets;
  csr.columns = op.columns;
  csr.weights = op.weights;
  csr.row_ids = op.row_ids;
  csr.long_rows = long_rows.empty() ? nullptr : numbers(list);
  return block;
}

}  // namespace halograph
