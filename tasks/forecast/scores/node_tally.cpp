#include "forecast/scores/node_tally.hpp"

#include <algorithm>
#include <cmath>

namespace halograph {
namespace {

/// Up to two nodes from the middle of the ranking, then up to two from its top.
std::vector<Trace> choose_traces(const std::vector<NodeScore>& ranked) {
  const std::size_t each = std::min<std::size_t>(2, (ranked.size() + 1) / 3);
  std::vector<Trace> traces;
  for (std::size_t i = 0; i < std::max<std::size_t>(each, ranked.empty() ? 0 : 1); ++i) {
    traces.push_back({.of = ranked[ranked.size() / 2 + i]});
  }
  for (std::size_t i = 0; i < each; ++i) traces.push_back({.of = ranked[i], .worst = true});
  return traces;
}

struct NodeSums {
  std::int32_t sequence = 0;
  std::int32_t node = 0;
  NodeTally::Sums sums;
};

/// Adds up each node's parts.
std::vector<NodeScore> ranked(std::vector<NodeSums> parts) {
  const auto key = [](const NodeSums& part) { return std::pair(part.sequence, part.node); };
  std::ranges::stable_sort(parts, {}, key);
  std::vector<NodeScore> scores;
  for (auto first = parts.begin(); first != parts.end();) {
    NodeSums all = *first;
    while (++first != parts.end() && key(*first) == key(all)) all.sums.merge(first->sums);
    const auto mean = [&](double sum) { return sum / static_cast<double>(all.sums.count); };
    NodeScore& score = scores.emplace_back(
        NodeScore{all.sequence, all.node, all.sums.count, mean(all.sums.error)});
    std::ranges::transform(all.sums.baseline_errors, score.baseline_maes.begin(), mean);
    score.baseline_mae = score.baseline_maes[0];
    score.coverage = mean(static_cast<double>(all.sums.covered));
    if (!std::isfinite(score.mae)) throw Error("the model's forecast is not a finite number");
  }
  std::ranges::stable_sort(scores, std::greater(), &NodeScore::mae);
  return scores;
}

}  // namespace

NodeTally::NodeTally(const Dataset& dataset, Part part, std::int64_t targets)
    : targets_(targets), starts_{0} {
  starts_.reserve(dataset.sequences.size() + 1);
  for (std::size_t i = 0; i < dataset.sequences.size(); ++i) {
    const bool scored = steps_in(dataset, i, part).size() > 0;
    starts_.push_back(starts_.back() + (scored ? dataset.sequences[i].nodes() : 0));
  }
  sums_.resize(starts_.back() * targets);
}

void NodeTally::Sums::merge(const Sums& other) {
  count += other.count;
  error += other.error;
  covered += other.covered;
  std::ranges::transform(baseline_errors, other.baseline_errors, baseline_errors.begin(),
                         std::plus());
}

void NodeTally::merge(const NodeTally& other) {
  for (std::size_t i = 0; i < sums_.size(); ++i) sums_[i].merge(other.sums_[i]);
}

std::vector<NodeScore> join_scores(const std::vector<NodeScore>& parts) {
  std::vector<NodeSums> sums;
  sums.reserve(parts.size());
  for (const NodeScore& part : parts) {
    const auto count = static_cast<double>(part.count);
    NodeSums& own = sums.emplace_back(
        NodeSums{part.sequence,
                 part.node,
                 {part.count, part.mae * count, std::llround(part.coverage * count)}});
    std::ranges::transform(part.baseline_maes, own.sums.baseline_errors.begin(),
                           [count](double mae) { return mae * count; });
  }
  return ranked(std::move(sums));
}

std::vector<NodeScore> NodeTally::rank_nodes(Context& ctx, std::int64_t target) const {
  std::vector<NodeSums> mine;
  for (std::int32_t sequence = 0; sequence + 1 < std::ssize(starts_); ++sequence) {
    for (std::int32_t node = 0; node < starts_[sequence + 1] - starts_[sequence]; ++node) {
      const Sums& own = sums_[(starts_[sequence] + node) * targets_ + target];
      if (own.count > 0 || own.error != 0 || own.covered > 0) mine.push_back({sequence, node, own});
    }
  }
  std::vector<NodeSums> parts;
  for (const auto& theirs : ctx.all_gather(mine))
    parts.insert(parts.end(), theirs.begin(), theirs.end());
  return ranked(std::move(parts));
}

std::vector<FeatureDetail> NodeTally::gather(Context& ctx) const {
  std::vector<FeatureDetail> details(targets_);
  for (std::int64_t target = 0; target < targets_; ++target) {
    details[target].nodes = rank_nodes(ctx, target);
    details[target].traces = choose_traces(details[target].nodes);
  }
  return details;
}

}  // namespace halograph
