#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include <halograph/datasets/scaler.hpp>
#include <halograph/models/network.hpp>
#include <halograph/train/job.hpp>
#include <halograph/train/sequence_loader.hpp>
#include <halograph/train/trainer.hpp>

/// Classifying nodes, edges, graphs or whole sequences. A frame's `y` has one number for each of
/// them: its class, counted from 0, or NaN for none. All processes of a job make these calls alike,
/// outside `launch`.
namespace HALOGRAPH_PUBLIC halograph {

/// The name of the task in its model files.
inline constexpr const char* classify_task = "classify";

struct ClassifierSettings {
  int inputs = 0;  ///< The channels of `x`.
  int classes = 2;
  TargetsOf targets = TargetsOf::sequences;
  int edge_inputs = 0;  ///< The channels of `edge_features`.
  int hidden = 32;
  int hops = 1;
  /// A network of your own, in place of the ready one. For each step of a batch it returns logits
  /// with the rows of that step's target, and a channel for each class.
  std::function<std::unique_ptr<Network>(Context&)> network{};
};

struct Classifier {
  ClassifierSettings settings;
  Scaler scaler{};  ///< It standardises the channels of `x`, and then those of `edge_features`.
  TrainedWeights trained{};
};

struct ClassifierOptions {
  ClassifierSettings model{};
  TrainerOptions trainer{};
  JobOptions job{};  ///< A batch is that many sequences, and 16 by default.
};

/// It keeps the epoch with the lowest cross-entropy on `validation`, or the last if that has no
/// label. Throws `FitStopped` as a `Trainer` does.
[[nodiscard]] Classifier train_classifier(const std::vector<std::vector<Frame>>& training,
                                          const std::vector<std::vector<Frame>>& validation,
                                          const ClassifierOptions& options);
/// From a model file, or from a checkpoint. Set `settings.network` again if it had your own.
[[nodiscard]] Classifier load_classifier(const std::filesystem::path& path);

/// `[sequence][step]`, each `[rows, classes]` of probabilities in the frame's order. A whole
/// sequence has one step. Labels are not read.
[[nodiscard]] SequenceLoader::Outputs classify(const Classifier& model,
                                               const std::vector<std::vector<Frame>>& sequences,
                                               const JobOptions& job = {});

struct ClassScores {
  std::int64_t count = 0;  ///< Of labels.
  double accuracy = 0;
  double commonest = 0;  ///< The accuracy of always giving the commonest of these labels.
  /// The mean over the classes that occur, each against the rest. None if only one does.
  std::optional<double> auc{};
  double cross_entropy = 0;
};

/// Throws if the sequences have no label.
[[nodiscard]] ClassScores evaluate(const Classifier& model,
                                   const std::vector<std::vector<Frame>>& sequences,
                                   const JobOptions& job = {});

/// For a network of your own: each step's mean of the pooled features up to that step. A batch's
/// sequences may end at different steps.
[[nodiscard]] std::vector<Tensor> running_means(const std::vector<Tensor>& pooled);

}  // namespace halograph
