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

std::vector<NodeScore> NodeTally::rank_nodes(Context& ctx, std::int64_t target) const {
  // Until the end, the two means hold sums.
  std::vector<NodeScore> mine;
  for (std::int32_t sequence = 0; sequence + 1 < std::ssize(starts_); ++sequence) {
    for (std::int32_t node = 0; node < starts_[sequence + 1] - starts_[sequence]; ++node) {
      const auto& [count, error, baseline_error] =
          sums_[(starts_[sequence] + node) * targets_ + target];
      if (count > 0 || error != 0) mine.push_back({sequence, node, count, error, baseline_error});
    }
  }
  std::vector<NodeScore> parts;
  for (const auto& theirs : ctx.all_gather(mine))
    parts.insert(parts.end(), theirs.begin(), theirs.end());
  const auto key = [](const NodeScore& score) { return std::pair(score.sequence, score.node); };
  std::stable_sort(parts.begin(), parts.end(), [&](auto& a, auto& b) { return key(a) < key(b); });

  std::vector<NodeScore> scores;
  for (const NodeScore& part : parts) {
    if (scores.empty() || key(scores.back()) != key(part))
      scores.push_back({part.sequence, part.node});
    scores.back().count += part.count;
    scores.back().mae += part.mae;
    scores.back().baseline_mae += part.baseline_mae;
  }
  for (NodeScore& score : scores) {
    score.mae /= static_cast<double>(score.count);
    score.baseline_mae /= static_cast<double>(score.count);
    if (!std::isfinite(score.mae)) throw Error("the model's forecast is not a finite number");
  }
  std::stable_sort(scores.begin(), scores.end(), [](auto& a, auto& b) { return a.mae > b.mae; });
  return scores;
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
