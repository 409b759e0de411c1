#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <tuple>
#include <unordered_map>

#include <halograph/datasets/scaler.hpp>

#include "readers/graphs.hpp"

namespace halograph {
namespace {

template <class Visit>
void each_snapshot(Drafts& drafts, const Visit& visit) {
  for (auto& sequence : drafts) std::for_each(sequence.begin(), sequence.end(), visit);
}

/// Of repeated edges, keeps the one with the least value. Returns how many it dropped.
std::int64_t drop_repeats(Drafts& drafts) {
  std::int64_t dropped = 0;
  each_snapshot(drafts, [&](std::vector<Edge>& edges) {
    const auto ends = [](const Edge& edge) {
      return std::tie(edge.target, edge.source, edge.type);
    };
    std::sort(edges.begin(), edges.end(), [&](auto& a, auto& b) {
      return ends(a) != ends(b) ? ends(a) < ends(b) : a.weight < b.weight;
    });
    const auto end = std::unique(edges.begin(), edges.end(),
                                 [&](auto& a, auto& b) { return ends(a) == ends(b); });
    dropped += edges.end() - end;
    edges.erase(end, edges.end());
  });
  return dropped;
}

/// The distances' standard deviation, as in DCRNN. Where they differ so little that this would cut
/// off most nodes, their mean.
double find_sigma(Drafts& drafts, double cutoff) {
  Moments all;
  Moments apart;
  std::unordered_map<NodeId, double> nearest;
  each_snapshot(drafts, [&](const std::vector<Edge>& edges) {
    for (const Edge& edge : edges) {
      all.merge({1, edge.weight});
      if (edge.source == edge.target) continue;
      apart.merge({1, edge.weight});
      for (const NodeId end : {edge.source, edge.target}) {
        double& least = nearest.try_emplace(end, edge.weight).first->second;
        least = std::min(least, edge.weight);
      }
    }
  });
  if (apart.mean == 0) return 1;
  const double deviation = std::sqrt(all.squares / static_cast<double>(all.count));
  if (!(deviation > 0) || std::isinf(deviation)) return apart.mean;
  const auto lost = std::count_if(nearest.begin(), nearest.end(), [&](auto& node) {
    return gaussian_weight(node.second, deviation) <= cutoff;
  });
  return 2 * lost > std::ssize(nearest) ? apart.mean : deviation;
}

void weigh_distances(Drafts& drafts, const Sources& sources, Notes& notes) {
  each_snapshot(drafts, [](std::vector<Edge>& edges) {
    std::erase_if(edges, [](const Edge& edge) { return std::isinf(edge.weight); });
  });
  note_count(notes, drop_repeats(drafts), "Merged {} repeated distance(s), keeping the shortest.");
  const double sigma = sources.sigma > 0 ? sources.sigma : find_sigma(drafts, sources.cutoff);
  std::size_t cut = 0;
  each_snapshot(drafts, [&](std::vector<Edge>& edges) {
    for (Edge& edge : edges) edge.weight = gaussian_weight(edge.weight, sigma);
    cut += std::erase_if(edges, [&](const Edge& edge) { return edge.weight < sources.cutoff; });
  });
  notes.push_back(
      fmt::format("A distance d weighs exp(-(d / {:.7g})^2). Dropped {} pair(s) that weigh less "
                  "than the --cutoff of {}.",
                  sigma, cut, sources.cutoff));
}

}  // namespace

double gaussian_weight(double distance, double sigma) {
  return std::exp(-std::pow(distance / sigma, 2));
}

void weigh_edges(Drafts& drafts, Measure measure, const Sources& sources, Notes& notes) {
  if (measure == Measure::distance) weigh_distances(drafts, sources, notes);
  if (!sources.unweighted) return;
  each_snapshot(drafts, [](std::vector<Edge>& edges) {
    for (Edge& edge : edges) edge.weight = 1;
  });
  note_count(notes, drop_repeats(drafts), "Merged {} repeated edge(s), which still weigh 1.");
}

}  // namespace halograph
