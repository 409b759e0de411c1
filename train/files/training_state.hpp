#pragma once

#include <halograph/datasets/hdf5_file.hpp>
#include <halograph/nn/optimisers.hpp>
#include <halograph/nn/weights.hpp>

namespace halograph {

/// All that the next update depends on, besides its batch and learning rate. It belongs to no grid.
struct TrainingState {
  std::vector<Weight> weights;  ///< The model's, and then the optimiser's.
  std::int64_t updates = 0;
  std::int64_t passes = 0;  ///< With the seed, this decides every random draw.

  /// Only the main rank gets the rows of nodes and edges. Collective.
  [[nodiscard]] static TrainingState of(const Module& model, const Optimiser& optimiser);
  void restore(const Module& model, Optimiser& optimiser) const;

  /// The rows of nodes and edges stay in the file, until `restore` takes those of its rank.
  [[nodiscard]] static TrainingState read(const Hdf5File& file);
  void write(Hdf5File& file) const;
};

/// Throws unless all ranks resume after as many updates. Collective.
void require_same_start(Context& ctx, std::int64_t updates);

}  // namespace halograph
