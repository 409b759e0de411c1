#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include <halograph/datasets/scaler.hpp>

#include "import/graphs.hpp"

namespace halograph {
namespace {

constexpr double usual_cutoff = 0.1;

double gaussian_weight(double distance, double sigma) {
  return std::exp(-std::pow(distance / sigma, 2));
}

/// Whether a file lists direct links, such as roads, rather than the distances between all nodes
/// that are near each other: its nodes have up to ten neighbours on average, and not all others.
bool is_sparse(const EdgeList& list) {
  const std::size_t nodes = list.ids.size();
  std::unordered_set<std::size_t> pairs;
  for (const EdgeList::Entry& entry : list.entries) {
    if (entry.source == entry.target || std::isinf(entry.value)) continue;
    pairs.insert(std::min(entry.source, entry.target) * nodes +
                 std::max(entry.source, entry.target));
    if (pairs.size() > 5 * nodes) return false;
  }
  return pairs.size() < nodes * (nodes - 1) / 2;
}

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

/// The mean distance between two nodes that have an edge, or 1 if that is 0.
double mean_distance(Drafts& drafts) {
  Moments apart;
  each_snapshot(drafts, [&](const std::vector<Edge>& edges) {
    for (const Edge& edge : edges) {
      if (edge.source != edge.target) apart.merge({1, edge.weight});
    }
  });
  return apart.mean > 0 ? apart.mean : 1;
}

/// The distances' standard deviation, as in DCRNN. Where they differ so little that this would cut
/// off most nodes, their mean.
double find_sigma(Drafts& drafts, double cutoff) {
  Moments all;
  std::unordered_map<NodeId, double> nearest;
  each_snapshot(drafts, [&](const std::vector<Edge>& edges) {
    for (const Edge& edge : edges) {
      all.merge({1, edge.weight});
      if (edge.source == edge.target) continue;
      for (const NodeId end : {edge.source, edge.target}) {
        double& least = nearest.try_emplace(end, edge.weight).first->second;
        least = std::min(least, edge.weight);
      }
    }
  });
  const double deviation = std::sqrt(all.squares / static_cast<double>(all.count));
  if (!(deviation > 0) || std::isinf(deviation)) return mean_distance(drafts);
  const auto lost = std::count_if(nearest.begin(), nearest.end(), [&](auto& node) {
    return gaussian_weight(node.second, deviation) <= cutoff;
  });
  return 2 * lost > std::ssize(nearest) ? mean_distance(drafts) : deviation;
}

}  // namespace

double link_weight(double distance, double sigma) {
  return std::max(gaussian_weight(distance, sigma), 1e-6);
}

void weigh_distances(Drafts& drafts, const EdgeList& list, const Sources& sources, Notes& notes) {
  each_snapshot(drafts, [](std::vector<Edge>& edges) {
    std::erase_if(edges, [](const Edge& edge) { return std::isinf(edge.weight); });
  });
  note_count(notes, drop_repeats(drafts), "Merged {} repeated distance(s), keeping the shortest.");
  if (!sources.cutoff && sources.sigma == 0 && is_sparse(list)) {
    const double mean = mean_distance(drafts);
    each_snapshot(drafts, [&](std::vector<Edge>& edges) {
      for (Edge& edge : edges) edge.weight = link_weight(edge.weight, mean);
    });
    notes.push_back(
        fmt::format("The distances are those of direct links, so all were kept. A "
                    "distance d weighs exp(-(d / {:.7g})^2).",
                    mean));
    return;
  }
  const double cutoff = sources.cutoff.value_or(usual_cutoff);
  const double sigma = sources.sigma > 0 ? sources.sigma : find_sigma(drafts, cutoff);
  std::size_t cut = 0;
  each_snapshot(drafts, [&](std::vector<Edge>& edges) {
    for (Edge& edge : edges) edge.weight = gaussian_weight(edge.weight, sigma);
    cut += std::erase_if(edges, [&](const Edge& edge) { return edge.weight < cutoff; });
  });
  notes.push_back(
      fmt::format("A distance d weighs exp(-(d / {:.7g})^2). Dropped {} pair(s) that weigh less "
                  "than the --cutoff of {}.",
                  sigma, cut, cutoff));
}

void weigh_alike(Drafts& drafts, Notes& notes) {
  each_snapshot(drafts, [](std::vector<Edge>& edges) {
    for (Edge& edge : edges) edge.weight = 1;
  });
  note_count(notes, drop_repeats(drafts), "Merged {} repeated edge(s), which still weigh 1.");
}

}  // namespace halograph
