#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include <halograph/tasks/links/history.hpp>
#include <halograph/train/job.hpp>
#include <halograph/train/trainer.hpp>

/// Predicting whom a node links to in the next step. The data is one series with a graph for each
/// step. All processes of a job make these calls alike, outside `launch`.
namespace HALOGRAPH_PUBLIC halograph {

/// The name of the task in its model files.
inline constexpr const char* links_task = "links";

struct LinkSettings {
  int window =
      2;  ///< The latest snapshots that its cell runs over. Counts reach back to the start.
  int hidden = 16;
  int hops = 1;
  /// For each step of an epoch, as in `LinkHistory::sample`.
  int sources = 64;
  int negatives = 48;
};

/// It has no parameter for any node, so it also serves new ones.
struct LinkModel {
  LinkSettings settings;
  std::int64_t seen_until = 0;  ///< The time at which the validation part ended.
  std::string step{};           ///< Of the data, such as "1d".
  TrainedWeights trained{};
};

struct LinkOptions {
  LinkSettings model{};
  TrainerOptions trainer{};
  JobOptions job{};  ///< A batch is that many steps, and 4 by default.
};

/// Trains on the parts that the dataset's `split` gives. Throws `FitStopped` as a `Trainer` does.
[[nodiscard]] LinkModel train_links(const Dataset& dataset, const LinkOptions& options);
/// From a model file, or from a checkpoint.
[[nodiscard]] LinkModel load_link_model(const std::filesystem::path& path);

/// For each pair, the probability of a link in `step`, given that its source makes any. It reads
/// only the steps before that one, which by default is the one after the data's last.
[[nodiscard]] std::vector<float> score_links(const LinkModel& model, const Dataset& dataset,
                                             const std::vector<NodePair>& pairs,
                                             const JobOptions& job = {},
                                             std::optional<std::int64_t> step = {});

/// Each is a mean over a source's links, then over a step's sources, and then over the steps.
struct LinkScores {
  double mrr = 0;  ///< Of 1 over a link's rank among all nodes. Equal scores share their mean rank.
  /// The chance that a link scores above a node that its source did not link to. NaN if none is.
  double auc = 0;
};

struct LinkEvaluation {
  LinkScores model{};
  /// Ranks by the pair's count in both directions, halved at each step, and then by popularity.
  LinkScores recency{};
  /// Puts first the nodes that have not been answered, the latest first, and then the popular ones.
  LinkScores reply{};
  std::int64_t steps = 0;
  std::int64_t links = 0;
};

/// Scores the steps past the model's validation part, each from all steps before it.
[[nodiscard]] LinkEvaluation evaluate(const LinkModel& model, const Dataset& dataset,
                                      const JobOptions& job = {});

}  // namespace halograph
