#pragma once

#include <span>

#include <halograph/kernels/ops.hpp>

#include "cuda/runtime.hpp"

/// Queues one op's kernels on the current device.
namespace halograph::kernels::cuda {

void launch(const Map& op, Queue queue);
void launch(const MapGradient& op, Queue queue);
void launch(const MapProgram& op, Queue queue);

void launch(const NormaliseRows& op, Queue queue);
void launch(const NormaliseRowsGradient& op, Queue queue);
void launch(const Copies& op, Queue queue);
void launch(const Attend& op, Queue queue);
void launch(const AttendGradient& op, Queue queue);
void launch(const SortKeys& op, Queue queue);

void launch(const Reduce& op, Queue queue);
void launch(const ColumnSum& op, Queue queue);
void launch(const MaskedLoss& op, Queue queue);

void launch(const ManyGemms& op, Queue queue);
/// Whether `launch_small` should take a GemmList's products, where TF32 is allowed.
bool are_small(std::span<const ManyGemms> products, Queue queue);
void launch_small(std::span<const ManyGemms> products, const Destination& column_sums, Queue queue);
void launch(const SampledProduct& op, Queue queue);

void launch(const SparseProduct& op, Queue queue);
void launch(const PackHalo& op, Queue queue);
void launch(const UnpackHalo& op, Queue queue);
/// The rest of a SparseProduct whose bare product `op.matrix * in` is already in `op.in`.
void finish_product(const SparseProduct& op, Queue queue);

void launch(const TileHop& op, Queue queue);
void launch(const PackGates& op, Queue queue);
void launch(const TileProduct& op, Queue queue);
void launch(const GateBackward& op, Queue queue);
void launch(const CellMap& op, Queue queue);
void launch(const SumGateParts& op, Queue queue);
/// Whether the device has the instructions for the tile ops, and this build has code that uses
/// them.
bool has_tile_kernels(KernelLimits& kernels);
/// The shared memory that a GateBackward can run in.
std::size_t least_backward_bytes(const GateShape& shape, bool bf16);

/// Ops that a ResidentRun has admitted.
void launch(std::span<const ResidentProduct> ops, Queue queue);
void launch(const SumPieces& op, Queue queue);
int most_resident_nodes(KernelLimits& kernels);

/// Any of the ops of elements.hpp.
void launch_elements(const Op& any, Queue queue);
void launch(const Dropout& op, Queue queue);
void launch(const Update& op, Queue queue);

}  // namespace halograph::kernels::cuda
