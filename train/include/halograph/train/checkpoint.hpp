#pragma once

#include <filesystem>

#include <halograph/datasets/hdf5_file.hpp>
#include <halograph/nn/optimisers.hpp>

/// Checkpoints for a training loop of your own. Both calls are collective.
namespace HALOGRAPH_PUBLIC halograph {

inline constexpr FileFormat checkpoint_format{"halograph checkpoint", 2};

/// Saves the parameters, the optimiser, the random state and the number of epochs done. A failure
/// leaves an existing file as it was.
void save_checkpoint(const std::filesystem::path& path, const Module& model,
                     const Optimiser& optimiser, int epochs);

/// Puts those back, on any grid, and returns the epochs: 0 if there is no such file yet. Throws if
/// it is of other parameters, another kind of optimiser or another seed.
[[nodiscard]] int load_checkpoint(const std::filesystem::path& path, const Module& model,
                                  Optimiser& optimiser);

}  // namespace halograph
