#include "forecast/scores/node_tally.hpp"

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

NodeTally::NodeTally(std::span<const NodeId> nodes, const LocalSeries& series, Range origins,
                     int horizon)
    : nodes_(nodes),
      series_(series),
      features_(series.features()),
      origins_(origins),
      horizon_(horizon),
      sums_(series.cells()),
      forecasts_(origins.size() * 2 * sums_.size(), std::nanf("")) {}

double NodeTally::offset(std::int64_t cell) const {
  const double last = series_.track(cell).last;
  return std::isnan(last) ? 0 : last;
}

void NodeTally::keep(std::int64_t origin, std::int64_t ahead, std::int64_t cell, double forecast) {
  const std::int64_t cells = std::ssize(sums_);
  const std::int64_t at = (origin - origins_.begin) * 2 * cells + cell;
  if (ahead == 0) forecasts_.at(at) = static_cast<float>(forecast - offset(cell));
  if (ahead == horizon_ - 1)
    forecasts_.at(at + cells) = static_cast<float>(forecast - offset(cell));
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

void NodeTally::fill(Context& ctx, std::int64_t feature, Trace& trace) const {
  const std::int64_t row =
      std::find(nodes_.begin(), nodes_.end(), NodeId{trace.of.node}) - nodes_.begin();
  const std::int64_t cell = row * features_ + feature;
  const std::int64_t length = origins_.size() + horizon_ - 1;
  // The three lists, one after another, from each rank that has the node.
  std::vector<double> mine(row < std::ssize(nodes_) ? 3 * length : 0, NAN);
  for (std::int64_t i = 0; !mine.empty() && i < length; ++i) {
    if (series_.observed(origins_.begin + i, cell))
      mine[i] = series_.latest(origins_.begin + i, cell);
    if (i >= origins_.size()) continue;
    mine[length + i] = offset(cell) + forecasts_[2 * i * sums_.size() + cell];
    mine[2 * length + i + horizon_ - 1] =
        offset(cell) + forecasts_[(2 * i + 1) * sums_.size() + cell];
  }
  trace.first_step = origins_.begin;
  trace.truth = trace.nearest = trace.furthest = std::vector<double>(length, NAN);
  const std::array lists = {&trace.truth, &trace.nearest, &trace.furthest};
  for (const std::vector<double>& theirs : ctx.all_gather(mine)) {
    for (std::int64_t i = 0; i < std::ssize(theirs); ++i) {
      if (!std::isnan(theirs[i])) (*lists.at(i / length))[i % length] = theirs[i];
    }
  }
}

std::vector<FeatureDetail> NodeTally::gather(Context& ctx, const std::vector<NodeTally>& tallies) {
  std::vector<FeatureDetail> details(tallies.at(0).series_.channels().targets);
  for (std::int64_t feature = 0; feature < std::ssize(details); ++feature) {
    FeatureDetail& detail = details[feature];
    detail.nodes = rank_nodes(ctx, tallies, feature);
    detail.traces = choose_traces(detail.nodes);
    for (Trace& trace : detail.traces) {
      tallies[trace.of.sequence].fill(ctx, feature, trace);
    }
  }
  return details;
}

}  // namespace halograph
