#pragma once

#include "resident/run.hpp"

namespace halograph::kernels::cuda {

/// The slabs of weights in each buffer of shared memory.
constexpr int buffer_slabs = 8;
constexpr int most_buffers = 6;

/// A row of a sample in shared memory. The padding spreads rows over the banks.
constexpr int padded_row_bytes(int chunk) { return 2 * chunk + 16; }
constexpr int tile_bytes(int chunk) { return tile_rows * padded_row_bytes(chunk); }
constexpr int buffer_bytes(int chunk) { return buffer_slabs * 16 * chunk * 2; }

/// Packed weights take half of their room. Then come their factor, the tops from which it was
/// found, and each panel's slabs for the inputs. Those are in TF32, since a reading can have any
/// size.
template <class Bytes>
constexpr Bytes* factor_in(Bytes* packed, const GateShape& shape) {
  return packed + shape.packed_size() * 2;
}
template <class Bytes>
constexpr Bytes* input_slabs_in(Bytes* packed, const GateShape& shape) {
  return factor_in(packed, shape) + 256;
}

/// Where a stage's panels of weights lie, in bytes from the first.
struct PanelPlaces {
  const std::byte* first;
  int gates_apart;
  int chunks_apart;

  [[nodiscard]] constexpr const std::byte* of(int gate, int chunk) const {
    const int offset = gate * gates_apart + chunk * chunks_apart;
    return first + offset;
  }
};

/// How a warp goes through an op. It finds `panels` panels of the product in each of its `passes`.
struct StagePlan {
  int gates;  ///< That the stage finishes.
  int out_chunks;
  int gate_chunks;
  int gate_of_chunk;  ///< Times a chunk that goes in, over 256, which is cheaper than dividing.
  int chunk_of_term;  ///< The same for the terms of all chunks in turn, over 65536.
  int chunks;         ///< That go in.
  int first_term;     ///< That has weights.
  int term_slabs;     ///< That a pass takes of each panel, as are the next.
  int input_slabs;
  int panels;
  int passes;
  unsigned shares;  ///< Bit k says that the source of term k is shared, for the hops from there on.
  PanelPlaces of_terms;
  PanelPlaces of_inputs;
  const float* factor;  ///< Of the terms' weights.
};

struct alignas(16) ResidentStage {
  StagePlan plan;
  ResidentProduct op;
};

/// A cluster of `blocks` takes one sample, or a lone block several. The first `warps` of a block
/// take a tile each, or that many are a team.
struct ResidentLaunch {
  int nodes;
  int batch;
  int tiles;
  int samples;
  int blocks;
  int warps;
  int buffers;
  int count;
  ResidentStage stages[ResidentRun::most];
};

bool has_clusters(KernelLimits& kernels);
/// Whether that many blocks for each sample get a multiprocessor each.
bool all_run_at_once(int blocks, int batch, const KernelLimits& kernels);
/// Or 0, where the GPU has too few warps to give each tile a team.
int teams_in_a_block(const ResidentProduct& op, KernelLimits& kernels);

// These fill in how the work is laid out.
void launch_warps(ResidentLaunch& all, Queue queue);
void launch_teams(ResidentLaunch& all, int teams, Queue queue);

}  // namespace halograph::kernels::cuda
