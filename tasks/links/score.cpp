#include <algorithm>
#include <cmath>

#include <halograph/core/ops.hpp>

#include <halograph/tasks/links/network.hpp>
#include "forecast/run_facts.hpp"
#include "links/channels.hpp"
#include "ranking.hpp"
#include "saved_model.hpp"

namespace halograph {
namespace {

/// How many pairs a replica scores at once.
constexpr std::int64_t pairs_at_once = 1 << 16;

/// It comes before any use of the model's times, which mean nothing in data of another step.
void require_same_step(const LinkModel& model, const Dataset& dataset) {
  if (dataset.cadence.describe() == model.step) return;
  throw Error(fmt::format("the data's step is {}, but the model's is {}",
                          dataset.cadence.describe(), model.step));
}

/// The model on one rank.
class Scorer {
 public:
  Scorer(Context& ctx, const LinkModel& model, const Dataset& dataset, JobOptions job)
      : ctx_(ctx), settings_(model.settings), job_(std::move(job)), network_(ctx, model.settings) {
    require_same_data(ctx, dataset);
    require_same_weights(ctx, model.trained.weights);
    write_weights(network_, model.trained.weights);
    job_.batch_size = ctx.grid().replicas;
  }

  /// Calls `take(index, the frame of its pairs, their logits)` for `count` results of `frames`, in
  /// order. Collective.
  template <class MakeFrames, class Take>
  void run(std::int64_t count, const MakeFrames& frames, const Take& take) const {
    const Predictor predict = [&](const Batch& batch) {
      std::vector<Tensor> outputs;
      outputs.reserve(batch.targets.size());
      for (const Target& target : batch.targets) outputs.push_back(target.values);
      outputs.back() = network_(batch);
      return outputs;
    };
    for (std::int64_t first = 0; first < count; first += job_.batch_size) {
      std::vector<std::vector<Frame>> batch(std::min<std::int64_t>(job_.batch_size, count - first));
      for (std::int64_t i = 0; i < std::ssize(batch); ++i) batch[i] = frames(first + i);
      const auto lend = [&](std::int64_t i) { return SequenceSource::Frames::lent(batch[i]); };
      const SequenceLoader::Outputs logits =
          link_loader(ctx_, settings_, job_, std::ssize(batch), lend).predict(predict);
      for (std::int64_t i = 0; i < std::ssize(batch); ++i) {
        if (!std::ranges::all_of(logits[i].back(),
                                 [](float logit) { return std::isfinite(logit); }))
          throw Error("the model gave NaN or infinity for a pair");
        take(first + i, batch[i].back(), logits[i].back());
      }
    }
  }

 private:
  Context& ctx_;
  LinkSettings settings_;
  JobOptions job_;
  LinkNetwork network_;
};

/// Some sources of one step, to be paired with all nodes.
struct Chunk {
  std::int64_t step = 0;
  std::vector<NodeId> sources{};
};

std::vector<Chunk> chunks_from(const LinkHistory& history, std::int64_t first) {
  std::vector<Chunk> chunks;
  for (std::int64_t step = first; step < history.steps(); ++step) {
    for (const NodePair& link : history.links(step)) {
      const bool started = !chunks.empty() && chunks.back().step == step;
      if (started && chunks.back().sources.back() == link.source) continue;
      if (!started || std::ssize(chunks.back().sources) * history.nodes() >= pairs_at_once)
        chunks.push_back({step});
      chunks.back().sources.push_back(link.source);
    }
  }
  return chunks;
}

/// A mean of the steps' means.
class MeanOfSteps {
 public:
  void add(std::int64_t step, std::optional<double> value) {
    if (!value) return;
    steps_[step].first += *value;
    ++steps_[step].second;
  }
  [[nodiscard]] double value() const {
    double sum = 0;
    for (const auto& [step, own] : steps_) sum += own.first / own.second;
    return steps_.empty() ? NAN : sum / static_cast<double>(steps_.size());
  }

 private:
  std::map<std::int64_t, std::pair<double, double>> steps_;
};

/// The second number breaks ties.
using Score = std::pair<float, float>;

/// Nodes with the same history should tie, but their sums are taken in orders that depend on the
/// grid. So a logit takes the value of the next lower one, if only rounding can have parted them.
void restore_ties(std::vector<Score>& logits) {
  constexpr float rounding = 4e-6F;
  std::vector<float*> order;
  order.reserve(logits.size());
  for (Score& logit : logits) order.push_back(&logit.first);
  std::ranges::sort(order, {}, [](const float* logit) { return *logit; });
  float lower = -HUGE_VALF;
  float shared = 0;
  for (float* logit : order) {
    // The network subtracts 5 last, so a logit near 0 has the error of a larger number.
    if (*logit - lower > rounding * (5 + std::abs(*logit))) shared = *logit;
    lower = std::exchange(*logit, shared);
  }
}

struct Tally {
  MeanOfSteps mrr;
  MeanOfSteps auc;

  /// One source's links, and its score for each node.
  void add(std::int64_t step, std::span<const NodePair> links, std::vector<Score> scores) {
    std::vector<Score> positives;
    positives.reserve(links.size());
    for (const NodePair& link : links) positives.push_back(scores[number(link.target)]);
    // From the last, so that no link moves into another's place.
    for (std::size_t left = links.size(); left > 0; --left) {
      scores[number(links[left - 1].target)] = scores.back();
      scores.pop_back();
    }
    std::ranges::sort(scores);
    std::ranges::sort(positives);
    const auto nodes = static_cast<double>(scores.size() + positives.size());
    double sum = 0;
    for (const Score& own : positives)
      sum += 1 / (nodes + 0.5 - count_below(scores, own) - count_below(positives, own));
    mrr.add(step, sum / static_cast<double>(positives.size()));
    auc.add(step, area_under_roc(positives, scores));
  }
  [[nodiscard]] LinkScores scores() const { return {mrr.value(), auc.value()}; }
};

/// Of the model, recency and reply, for one of a frame's pairs.
std::array<Score, 3> scores_of(const Frame& frame, std::int64_t pair, std::int64_t target,
                               float logit) {
  using namespace link_channels;
  const float* own = &frame.edge_features[pair * LinkHistory::pair_channels];
  const float popularity = frame.x[target * LinkHistory::node_channels + received + 2];
  return {{{logit, 0},
           {std::expm1(own[sent + 1]) + std::expm1(own[received + 1]), popularity},
           {own[unanswered] * own[last_received], popularity}}};
}

}  // namespace

std::vector<float> score_links(const LinkModel& model, const Dataset& dataset,
                               const std::vector<NodePair>& pairs, const JobOptions& job,
                               std::optional<std::int64_t> step) {
  const LinkHistory history(dataset);
  require_same_step(model, dataset);
  return result_of_ranks(job.launch, [&](Context& ctx) {
    const auto frames = [&](std::int64_t index) {
      const auto first = pairs.begin() + index * pairs_at_once;
      return history.frames(
          step.value_or(history.steps()), model.settings.window,
          {.pairs = {first, first + std::min(pairs_at_once, pairs.end() - first)}});
    };
    std::vector<float> probabilities;
    probabilities.reserve(pairs.size());
    Scorer(ctx, model, dataset, job)
        .run((std::ssize(pairs) + pairs_at_once - 1) / pairs_at_once, frames,
             [&](std::int64_t /*index*/, const Frame& /*frame*/, const std::vector<float>& logits) {
               for (const float logit : logits) probabilities.push_back(1 / (1 + std::exp(-logit)));
             });
    return probabilities;
  });
}

LinkEvaluation evaluate(const LinkModel& model, const Dataset& dataset, const JobOptions& job) {
  const LinkHistory history(dataset);
  require_same_step(model, dataset);
  const std::int32_t nodes = history.nodes();
  const std::vector<Chunk> chunks =
      chunks_from(history, steps_before(with_steps(dataset), 0, model.seen_until));
  if (chunks.empty()) {
    throw Error(
        fmt::format("the data has no link from {} on, which follows what the model was trained or "
                    "validated on: give later data, or train with another `split`",
                    dataset.cadence.format(model.seen_until)));
  }
  const auto frames = [&](std::int64_t index) {
    LinkHistory::Sample all;
    for (const NodeId source : chunks[index].sources) {
      for (std::int32_t target = 0; target < nodes; ++target)
        all.pairs.push_back({source, NodeId{target}});
    }
    return history.frames(chunks[index].step, model.settings.window, all);
  };
  // TF32 would part equal logits by more than `restore_ties` allows.
  LaunchOptions launch = job.launch;
  if (launch.precision == Precision::automatic) launch.precision = Precision::fp32;
  return result_of_ranks(launch, [&](Context& ctx) {
    LinkEvaluation evaluation;
    std::array<Tally, 3> tallies;
    const auto take = [&](std::int64_t index, const Frame& frame,
                          const std::vector<float>& logits) {
      const auto& [step, sources] = chunks[index];
      if (index == 0 || chunks[index - 1].step != step) ++evaluation.steps;
      for (std::int64_t pair = 0; const NodeId source : sources) {
        std::array<std::vector<Score>, 3> scores;
        for (std::int32_t target = 0; target < nodes; ++target, ++pair) {
          const std::array<Score, 3> each = scores_of(frame, pair, target, logits[pair]);
          for (std::size_t k = 0; k < each.size(); ++k) scores[k].push_back(each[k]);
        }
        restore_ties(scores[0]);
        const std::vector<NodePair>& all = history.links(step);
        const std::span links(std::ranges::lower_bound(all, source, {}, &NodePair::source),
                              std::ranges::upper_bound(all, source, {}, &NodePair::source));
        evaluation.links += std::ssize(links);
        for (std::size_t k = 0; k < scores.size(); ++k)
          tallies[k].add(step, links, std::move(scores[k]));
      }
    };
    Scorer(ctx, model, dataset, job).run(std::ssize(chunks), frames, take);
    return LinkEvaluation{tallies[0].scores(), tallies[1].scores(), tallies[2].scores(),
                          evaluation.steps, evaluation.links};
  });
}

}  // namespace halograph
