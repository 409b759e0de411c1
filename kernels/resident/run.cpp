#include "resident/run.hpp"

#include <utility>

#include "cuda/launchers.hpp"
#include "cuda/profiler_range.hpp"

namespace halograph::kernels::cuda {

void ResidentRun::add(const ResidentProduct& op, Queue queue) {
  const std::vector<Extent> extents = extents_of(op);
  if (!admits(op, extents)) launch(queue);
  ops_.push_back(op);
  for (const Extent& extent : extents) {
    if (std::ranges::find(extents_, extent) == extents_.end()) extents_.push_back(extent);
  }
}

void ResidentRun::launch(Queue queue) {
  if (ops_.empty()) return;
  const ProfilerRange range(ResidentProduct::name);
  extents_.clear();
  cuda::launch(std::exchange(ops_, {}), queue);
}

void ResidentRun::clear() {
  ops_.clear();
  extents_.clear();
}

std::vector<ResidentRun::Extent> ResidentRun::extents_of(const ResidentProduct& op) {
  std::vector<Extent> all;
  const auto add = [&](const void* first, std::int64_t bytes, std::int64_t row_bytes = 0) {
    const auto begin = reinterpret_cast<std::uintptr_t>(first);
    if (first != nullptr) all.push_back({begin, begin + bytes, row_bytes});
  };
  const std::int64_t rows = std::int64_t{op.terms.rows.owned} * op.terms.rows.batch;
  const auto add_rows = [&](const void* first, std::int64_t columns, std::int64_t stride,
                            std::int64_t bytes) {
    add(first, ((rows - 1) * stride + columns) * bytes, stride * bytes);
  };
  constexpr std::int64_t real = sizeof(float);
  const std::int64_t stored = op.terms.bf16 ? 2 : real;
  const std::int64_t width = op.transposed ? op.shape.channels : op.shape.hidden;
  const CellArrays& a = op.arrays;
  for (const TileTerm& term : op.terms.each) {
    for (const std::byte* array : {term.source, term.addend})
      add_rows(array, op.terms.channels, op.terms.channels, stored);
  }
  add_rows(op.inputs, op.shape.inputs, op.shape.inputs, real);
  add_rows(op.addend.data, op.addend.cols, op.addend.stride, real);
  for (const Real* array : std::initializer_list<const Real*>{a.before, a.after, a.d_before,
                                                              a.memory.before, a.memory.after})
    add_rows(array, width, width, real);
  for (const std::byte* array : {a.stored_before, a.stored_after, a.carried, a.earlier_before})
    add_rows(array, width, width, stored);
  for (std::size_t gate = 0; gate < a.gates.size(); ++gate)
    add_rows(a.gates.at(gate), width, a.gate_strides.at(gate), stored);
  add_rows(a.earlier_update, width, a.earlier_strides[0], stored);
  add_rows(a.earlier_candidate, width, a.earlier_strides[1], stored);
  add(op.pieces, op.counts.bytes(), -op.counts.each());
  add(op.packed, op.shape.packed_size() * real);
  add(a.presence, op.terms.rows.owned * real);
  add(a.memory.peepholes, 3 * width * real);
  return all;
}

/// Memory that one op is done with may hold another array by the next. Unless its rows are then the
/// same, a sample that runs ahead would write to those of one that lags.
bool ResidentRun::admits(const ResidentProduct& op, const std::vector<Extent>& extents) const {
  if (ops_.empty()) return true;
  const ResidentProduct& last = ops_.back();
  TileRows rows = last.terms.rows;
  // An op without a matrix names none, but the tables of those before it must outlast the launch.
  if (rows.tiles == nullptr || op.stage == Stage::inputs_back) rows.tiles = op.terms.rows.tiles;
  if (ops_.size() == most || rows != op.terms.rows || last.stage == Stage::inputs_back ||
      last.terms.bf16 != op.terms.bf16 || last.shape.chunk() != op.shape.chunk())
    return false;
  for (const Extent& a : extents) {
    for (const Extent& b : extents_) {
      if (a.end <= b.begin || b.end <= a.begin || a == b) continue;
      const auto apart =
          static_cast<std::int64_t>(std::max(a.begin, b.begin) - std::min(a.begin, b.begin));
      if (a.row_bytes != b.row_bytes || apart >= a.row_bytes) return false;
    }
  }
  return true;
}

}  // namespace halograph::kernels::cuda
