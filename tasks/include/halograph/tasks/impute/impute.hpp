#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <halograph/datasets/dataset.hpp>
#include <halograph/tasks/forecast/metrics.hpp>
#include <halograph/train/job.hpp>
#include <halograph/train/trainer.hpp>

/// Filling the gaps in readings. All processes of a job make these calls alike, outside `launch`.
namespace HALOGRAPH_PUBLIC halograph {

/// The name of the task in its model files.
inline constexpr const char* impute_task = "impute";

struct ImputerSettings {
  int window = 32;  ///< The steps that it reads at once, round a gap.
  int hidden = 0;   ///< Channels of a node's state. For training, 0 means as suits the data.
  int hops = 1;
  int layers = 1;  ///< Pairs of a forward and a backward cell.
};

/// The units in which an imputer sees readings: (x - centre) / scale.
struct ImputerUnits {
  /// `[nodes + 1, features]`. The last row serves any other node, and independent sequences have
  /// only that one.
  std::vector<double> centre{};
  std::vector<double> scale{};
  /// For each feature: the mean change in a step, in those units.
  std::vector<double> change{};
  /// For each feature: the lowest reading in training. If it is not negative, only a node with a
  /// negative reading can get a negative fill.
  std::vector<double> lowest{};
};

/// A trained model that fills gaps. It belongs to no device or grid.
struct Imputer {
  ImputerSettings settings;
  /// The training data without its readings. A sequence whose graph changes has no graph here.
  Dataset data{};
  ImputerUnits units{};
  /// Where the validation part ended: a time, or else a number of independent sequences.
  std::int64_t seen_until = 0;
  TrainedWeights trained{};

  /// Of the best epoch. It is in the data's units for one feature. None without validation.
  [[nodiscard]] std::optional<double> validation_mae() const;
};

struct ImputerOptions {
  ImputerSettings model{};
  TrainerOptions trainer{};
  JobOptions job{};
};

struct ImputerTraining {
  Imputer model;
  FitResult fit;  ///< Its weights have moved into `model`.
  int batch_size = 0;
};

/// Learns to restore readings that it hides in the training part. Throws `FitStopped` if it is
/// asked to stop, or if the loss becomes NaN.
[[nodiscard]] ImputerTraining train_imputer(const Dataset& dataset, const ImputerOptions& options);
/// From a model file, or from a checkpoint.
[[nodiscard]] Imputer load_imputer(const std::filesystem::path& path);

/// The same data with the gaps filled. Given readings keep their bits, and a node has no value in a
/// step from which it is absent. Nodes are matched by id, and some may be new or gone.
[[nodiscard]] Dataset impute(const Imputer& model, const Dataset& dataset,
                             const JobOptions& job = {});

/// A dataset file, or a table laid out like the training one, which gets the model's graph.
[[nodiscard]] Dataset load_data_for(const Imputer& model, const std::filesystem::path& path,
                                    Notes& notes, const TableLayout& spelling = {});

/// The errors on one kind of gap, in the data's units.
struct GapScores {
  struct Feature {
    std::string name;
    Errors model{};
    Errors interpolation{};  ///< Linear, between the nearest readings of the same node.
  };

  std::string gaps;  ///< `points`, `blocks` or `truth`.
  Feature all{};     ///< Pooled, whatever the features' units.
  std::vector<Feature> features{};
};

/// Hides readings in two ways, and scores those that lie past the model's validation part.
/// `points` hides 25% of the cells. `blocks` hides 5%, and starts a failure of 12 to 48 steps at a
/// cell with a probability of 0.0015. The launch's seed decides which.
[[nodiscard]] std::vector<GapScores> evaluate(const Imputer& model, const Dataset& dataset,
                                              const JobOptions& job = {});
/// Fills the gaps of `dataset`, and scores those for which `truth` has a reading. The two are
/// matched by sequence, time and node.
[[nodiscard]] GapScores evaluate_against(const Imputer& model, const Dataset& dataset,
                                         const Dataset& truth, const JobOptions& job = {});

}  // namespace halograph
