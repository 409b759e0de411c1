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

/// Where a stage's panels of weights lie, in bytes from the first.
struct PanelPlaces {
  const std::byte* first;
  int gates_apart;
  int chunks_apart;
};

/// How a warp goes through an op. It finds `panels` panels of the product in each of its `passes`.
struct StagePlan {
  int gates;  ///< That the stage finishes.
  int out_chunks;
  int gate_chunks;
  int gate_of_chunk;  ///< Times a chunk that goes in, over 256, which is cheaper than dividing.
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

/// A cluster of `blocks` takes one sample, or a lone block several. The first `warps` of a block
/// take a tile each.
struct ResidentLaunch {
  int nodes;
  int batch;
  int tiles;
  int samples;
  int blocks;
  int warps;
  int buffers;
  int count;
  StagePlan plans[ResidentRun::most];
  ResidentProduct ops[ResidentRun::most];
};

}  // namespace halograph::kernels::cuda
