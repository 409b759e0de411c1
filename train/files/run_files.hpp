#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include <halograph/datasets/outputs.hpp>
#include <halograph/train/trained_weights.hpp>

#include "files/training_state.hpp"

namespace halograph {

/// A run of `Trainer`, at some moment.
struct SavedRun {
  TrainedWeights best;                   ///< The best so far, and the epochs that are over.
  std::optional<TrainingState> state{};  ///< None once the run has finished.
  std::int64_t batches = 0;              ///< Done in the epoch under way.
  double loss_sum = 0;                   ///< Over those.
  double seconds = 0;
  std::int64_t version = model_format.version;  ///< Of the file that it was read from.
};

/// Writes a task's own parts of a model file. It may be empty.
using WriteTask = std::function<void(Hdf5File&)>;

/// A run's model file, and the checkpoint beside it. Only the main process may change them.
class RunFiles {
 public:
  explicit RunFiles(std::filesystem::path output);

  [[nodiscard]] const std::filesystem::path& checkpoint() const { return checkpoint_; }
  /// The checkpoint if there is one, and else the model file.
  [[nodiscard]] std::filesystem::path latest() const;
  /// None if neither is there, or that is a model with no record of its run. Its weights are as
  /// from `open_stored_weights`.
  [[nodiscard]] std::optional<SavedRun> load() const;

  /// Claims them for this run. Throws if they cannot be written, if another run has them, or if a
  /// fresh run would replace much work.
  void prepare(bool resume);
  void save_checkpoint(const SavedRun& run, const WriteTask& write) const;
  /// Saves the model, and removes the checkpoint.
  void finish(const TrainedWeights& best, const WriteTask& write) const;
  /// Saves the best model of a run that failed, where it replaces no finished one.
  [[nodiscard]] std::filesystem::path rescue(TrainedWeights best, const WriteTask& write) const;

 private:
  std::filesystem::path output_;
  std::filesystem::path checkpoint_;
  std::vector<OutputClaim> claims_;
};

}  // namespace halograph
