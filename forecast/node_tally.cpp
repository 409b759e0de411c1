#include "node_tally.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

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

NodeTally::NodeTally(std::span<const NodeId> nodes, std::int64_t features, Range origins,
                     int horizon)
    : nodes_(nodes),
      features_(features),
      origins_(origins),
      horizon_(horizon),
      sums_(nodes.size() * features),
      forecasts_(origins.size() * 2 * sums_.size(), std::nanf("")) {}

void NodeTally::keep(std::int64_t origin, std::int64_t ahead, std::int64_t cell, double forecast) {
  const std::int64_t cells = std::ssize(sums_);
  const std::int64_t at = (origin - origins_.begin) * 2 * cells + cell;
  if (ahead == 0) forecasts_.at(at) = static_cast<float>(forecast);
  if (ahead == horizon_ - 1) forecasts_.at(at + cells) = static_cast<float>(forecast);
}

void NodeTally::add(std::int64_t cell, double error, double baseline_error) {
  ++sums_[cell].count;
  sums_[cell].error += std::abs(error);
  sums_[cell].baseline_error += std::abs(baseline_error);
}

std::vector<NodeScore> NodeTally::rank_nodes(Context& ctx, const std::vector<NodeTally>& tallies,
                                             std::int64_t feature) {
  // Until the end, the two means hold sums.
  std::vector<NodeScore> mine;
  for (std::int32_t sequence = 0; sequence < std::ssize(tallies); ++sequence) {
    const NodeTally& tally = tallies[sequence];
    for (std::size_t row = 0; row < tally.nodes_.size(); ++row) {
      const auto& [count, error, baseline_error] = tally.sums_[row * tally.features_ + feature];
      if (count > 0)
        mine.push_back({sequence, number(tally.nodes_[row]), count, error, baseline_error});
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

void NodeTally::fill(Context& ctx, const Sequence& sequence, std::int64_t feature,
                     Trace& trace) const {
  const NodeId node{trace.of.node};
  const std::int64_t row = std::find(nodes_.begin(), nodes_.end(), node) - nodes_.begin();
  std::vector<float> mine;
  for (std::int64_t i = 0; row < std::ssize(nodes_) && i < 2 * origins_.size(); ++i) {
    mine.push_back(forecasts_[i * sums_.size() + row * features_ + feature]);
  }
  trace.first_step = origins_.begin;
  const std::int64_t length = origins_.size() + horizon_ - 1;
  trace.truth = trace.nearest = trace.furthest = std::vector<float>(length, std::nanf(""));
  for (const std::vector<float>& theirs : ctx.all_gather(mine)) {
    for (std::size_t i = 0; i < theirs.size() / 2; ++i) {
      if (std::isnan(theirs[2 * i])) continue;
      trace.nearest[i] = theirs[2 * i];
      trace.furthest[i + horizon_ - 1] = theirs[2 * i + 1];
    }
  }
  const std::vector<float> readings = sequence.readings.read({&node, 1});
  for (std::int64_t i = 0; i < std::min(length, sequence.steps() - trace.first_step); ++i) {
    trace.truth[i] = readings[(trace.first_step + i) * features_ + feature];
  }
}

std::vector<FeatureDetail> NodeTally::gather(Context& ctx, const Dataset& dataset,
                                             const std::vector<NodeTally>& tallies) {
  std::vector<FeatureDetail> details(dataset.features.size());
  for (std::int64_t feature = 0; feature < std::ssize(details); ++feature) {
    FeatureDetail& detail = details[feature];
    detail.nodes = rank_nodes(ctx, tallies, feature);
    detail.traces = choose_traces(detail.nodes);
    for (Trace& trace : detail.traces) {
      tallies[trace.of.sequence].fill(ctx, dataset.sequences[trace.of.sequence], feature, trace);
    }
  }
  return details;
}

}  // namespace halograph
