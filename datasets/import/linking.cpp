#include <numbers>

#include <unordered_map>
#include <unordered_set>

#include <halograph/datasets/scaler.hpp>
#include <halograph/datasets/split.hpp>
#include <halograph/graph/neighbours.hpp>

#include "import/graphs.hpp"
#include "import/signals.hpp"

// Edges and their weights, from distances, from places or from the signals themselves.
namespace halograph {
namespace {

constexpr int usual_neighbours = 8;
constexpr double earth_radius = 6371.0088;

double gaussian_weight(double distance, double sigma) {
  return std::exp(-std::pow(distance / sigma, 2));
}

void each_edge(auto& sets, const auto& visit) {
  for (auto& edges : sets) std::ranges::for_each(edges, visit);
}

/// The mean distance between two nodes that have an edge, or 1 if that is 0.
double mean_distance(const EdgeSets& sets) {
  Moments apart;
  each_edge(sets, [&](const Edge& edge) {
    if (edge.source != edge.target) apart.merge({1, edge.weight});
  });
  return apart.mean > 0 ? apart.mean : 1;
}

/// Weighs distances so that no link is cut. Returns sigma.
double weigh_links(EdgeSets& sets, double sigma) {
  if (sigma == 0) sigma = mean_distance(sets);
  each_edge(sets,
            [&](Edge& edge) { edge.weight = std::max(gaussian_weight(edge.weight, sigma), 1e-6); });
  return sigma;
}

/// Whether a file lists direct links, such as roads, rather than the distances between all nodes
/// that are near each other: its nodes have up to ten neighbours on average, and not all others.
bool is_sparse(const EdgeList& list) {
  const std::size_t nodes = list.ids.size();
  std::unordered_set<std::size_t> pairs;
  for (std::uint32_t row = 0; row < list.count && pairs.size() <= 5 * nodes; ++row) {
    const auto [low, high] = std::minmax({list[Role::source][row], list[Role::target][row]});
    if (low != high && !std::isinf(list.values[row])) pairs.insert(low * nodes + high);
  }
  return pairs.size() <= 5 * nodes && pairs.size() < nodes * (nodes - 1) / 2;
}

/// The distances' standard deviation, as in DCRNN. Where they differ so little that this would cut
/// off most nodes, their mean.
double find_sigma(const EdgeSets& sets, double cutoff) {
  Moments all;
  each_edge(sets, [&](const Edge& edge) { all.merge({1, edge.weight}); });
  const double deviation = std::sqrt(all.squares / static_cast<double>(all.count));
  if (!(deviation > 0) || std::isinf(deviation)) return mean_distance(sets);
  std::unordered_map<NodeId, bool> linked;
  each_edge(sets, [&](const Edge& edge) {
    if (edge.source == edge.target) return;
    for (const NodeId end : {edge.source, edge.target})
      linked[end] |= gaussian_weight(edge.weight, deviation) > cutoff;
  });
  const auto kept = std::ranges::count_if(linked, [](auto& node) { return node.second; });
  return 2 * kept < std::ssize(linked) ? mean_distance(sets) : deviation;
}

/// On a sphere the straight line and the great circle rank neighbours alike.
std::vector<Point> points_of(const Locations& locations) {
  std::vector<Point> points;
  points.reserve(locations.points.size());
  for (const auto& [x, y] : locations.points) {
    const double longitude = x * std::numbers::pi / 180;
    const double latitude = y * std::numbers::pi / 180;
    const double ring = earth_radius * std::cos(latitude);
    points.push_back(locations.geographic
                         ? Point{ring * std::cos(longitude), ring * std::sin(longitude),
                                 earth_radius * std::sin(latitude)}
                         : Point{x, y, 0});
  }
  return points;
}

/// With their distances for weights.
std::vector<Edge> find_neighbours(const Locations& locations, const Sources& sources) {
  const std::vector<Point> points = points_of(locations);
  const auto check_edges = [&](double count) {
    check_memory(sources.coordinates, count, 2 * sizeof(Edge), "edges",
                 "give fewer --neighbours or a smaller --radius");
  };
  std::vector<Edge> edges;
  if (sources.radius > 0 && sources.neighbours == 0) {
    const double angle = std::min(sources.radius / earth_radius, std::numbers::pi);
    edges = neighbours_within(
        points, locations.geographic ? 2 * earth_radius * std::sin(angle / 2) : sources.radius,
        check_edges);
  } else {
    const int count = sources.neighbours > 0 ? sources.neighbours : usual_neighbours;
    check_edges(static_cast<double>(points.size() * std::min<std::size_t>(count, points.size())));
    edges = nearest_neighbours(points, count);
  }
  for (Edge& edge : edges) {
    if (locations.geographic)
      edge.weight = 2 * earth_radius * std::asin(std::min(1.0, edge.weight / (2 * earth_radius)));
  }
  if (sources.radius > 0)
    std::erase_if(edges, [&](const Edge& edge) { return edge.weight > sources.radius; });
  return edges;
}

/// Centres a series and gives it that squared length. A missing or wild reading counts as the mean.
void standardise(std::span<double> series, double squared_length, std::span<float> out) {
  std::vector<double> known;
  std::ranges::copy_if(series, std::back_inserter(known), [](double x) { return !std::isnan(x); });
  if (known.empty()) return;
  const Extent range = plausible_range(known);
  // Taking off the level first keeps the sums of a large series exact.
  const double level = std::midpoint(range.low, range.high);
  for (double& value : series) value = range.distance(value) > 0 ? std::nan("") : value - level;
  std::vector<Moments> moments(1);
  add_readings(moments, series);
  const Moments& all = moments[0];
  const double deviation = std::sqrt(all.squares / static_cast<double>(all.count));
  if (!(deviation > arithmetic_noise * std::abs(level))) return;
  const double scale = std::sqrt(squared_length / all.squares);
  std::ranges::transform(series, out.begin(), [&](double value) {
    return std::isnan(value) ? 0 : static_cast<float>((value - all.mean) * scale);
  });
}

/// `[nodes, features, steps of the training part]`, scaled so that the dot product of two nodes is
/// the mean of their features' correlations.
std::vector<float> training_series(const Dataset& dataset, const Sources& sources) {
  const std::int64_t features = std::ssize(dataset.features);
  const std::int64_t nodes = dataset.sequences[0].nodes();
  const std::int64_t length = dataset.correlated_steps;
  check_memory(sources.signals, static_cast<double>(nodes * features * length), sizeof(float),
               "readings to correlate", "give --coordinates or --edges");
  std::vector<float> series(nodes * features * length);
  constexpr std::int64_t nodes_at_once = 16;
  for (std::int64_t first = 0; first < nodes; first += nodes_at_once) {
    std::vector<NodeId> some;
    for (std::int64_t node = first; node < std::min(first + nodes_at_once, nodes); ++node)
      some.push_back(NodeId{static_cast<std::int32_t>(node)});
    const std::int64_t cells = std::ssize(some) * features;
    std::vector<double> own(cells * length);
    for (std::int64_t index = 0, done = 0; done < length; ++index) {
      const std::int64_t steps = steps_in(dataset, index, Part::train).size();
      const std::vector<double> values =
          dataset.sequences[index].readings.read<double>(some, {0, steps});
      for (std::int64_t i = 0; i < steps * cells; ++i)
        own[i % cells * length + done + i / cells] = values[i];
      done += steps;
    }
    for (std::int64_t cell = 0; cell < cells; ++cell) {
      standardise(std::span(own).subspan(cell * length, length), 1 / static_cast<double>(features),
                  std::span(series).subspan((first * features + cell) * length, length));
    }
  }
  return series;
}

}  // namespace

std::int64_t drop_repeats(EdgeSets& sets) {
  const auto ends = [](const Edge& edge) {
    return std::tuple(edge.target, edge.source, edge.type);
  };
  std::int64_t dropped = 0;
  for (std::vector<Edge>& edges : sets) {
    std::ranges::sort(edges, {},
                      [&](const Edge& edge) { return std::pair(ends(edge), edge.weight); });
    const auto end = std::unique(edges.begin(), edges.end(),
                                 [&](auto& a, auto& b) { return ends(a) == ends(b); });
    dropped += edges.end() - end;
    edges.erase(end, edges.end());
  }
  return dropped;
}

void weigh_distances(EdgeSets& sets, const EdgeList& list, Draft& draft) {
  const Sources& sources = draft.sources;
  for (std::vector<Edge>& edges : sets)
    std::erase_if(edges, [](const Edge& edge) { return std::isinf(edge.weight); });
  draft.note_count(drop_repeats(sets), "Merged {} repeated distance(s), keeping the shortest.");
  if (!sources.cutoff && sources.sigma == 0 && is_sparse(list))
    return draft.note(
        "The distances are those of direct links, so all were kept. A distance d weighs exp(-(d / "
        "{:.7g})^2).",
        weigh_links(sets, 0));
  const double cutoff = sources.cutoff.value_or(0.1);
  const double sigma = sources.sigma > 0 ? sources.sigma : find_sigma(sets, cutoff);
  std::size_t cut = 0;
  for (std::vector<Edge>& edges : sets) {
    for (Edge& edge : edges) edge.weight = gaussian_weight(edge.weight, sigma);
    cut += std::erase_if(edges, [&](const Edge& edge) { return edge.weight < cutoff; });
  }
  draft.note(
      "A distance d weighs exp(-(d / {:.7g})^2). Dropped {} pair(s) that weigh less than the "
      "--cutoff of {}.",
      sigma, cut, cutoff);
}

void link_neighbours(Draft& draft) {
  const Sources& sources = draft.sources;
  Dataset& dataset = draft.dataset;
  EdgeSets sets;
  for (const Sequence& sequence : dataset.sequences)
    sets.push_back(find_neighbours(sequence.locations, sources));
  // At an infinite sigma, every distance weighs 1.
  const double sigma = weigh_links(sets, sources.unweighted ? HUGE_VAL : sources.sigma);
  for (std::size_t index = 0; index < sets.size(); ++index)
    dataset.sequences[index].graphs.emplace_back(dataset.sequences[index].nodes(), sets[index]);
  const char* unit = dataset.sequences[0].locations.geographic ? " km" : "";
  std::string whom = "the others";
  if (sources.neighbours > 0 || sources.radius == 0)
    whom = fmt::format("its {} nearest",
                       sources.neighbours > 0 ? sources.neighbours : usual_neighbours);
  if (sources.radius > 0) whom += fmt::format(" within {}{}", sources.radius, unit);
  draft.note("Each node has edges from {}.{}", whom,
             sources.unweighted
                 ? ""
                 : fmt::format(" A distance d weighs exp(-(d / {:.4g}{})^2).", sigma, unit));
}

void link_correlated(Draft& draft) {
  leave_out_doubtful_nodes(draft, {});
  const Sources& sources = draft.sources;
  Dataset& dataset = draft.dataset;
  const std::int64_t nodes = dataset.sequences[0].nodes();
  for (const Sequence& sequence : dataset.sequences) {
    if (sequence.node_ids != dataset.sequences[0].node_ids)
      throw Error(
          "--correlation needs the same nodes in all sequences, since only the training ones may "
          "be looked at");
  }
  if (nodes > most_dense_nodes)
    throw Error(
        "--correlation compares all pairs, and takes up to 50,000 nodes: give --coordinates or "
        "--edges");
  dataset.split = {sources.correlation_share, 0};
  std::int64_t length = 0;
  for (std::size_t index = 0; index < dataset.sequences.size(); ++index)
    length += steps_in(dataset, index, Part::train).size();
  // Fewer steps show no correlation.
  length = dataset.correlated_steps = length < 3 ? 0 : length;
  std::vector<Edge> edges;
  if (length > 0) edges = most_alike(training_series(dataset, sources), nodes, sources.correlation);
  dataset.split = {};
  for (Edge& edge : edges) edge.weight = sources.unweighted ? 1 : std::min(edge.weight, 1.0);
  const Snapshot graph(nodes, edges);
  for (Sequence& sequence : dataset.sequences) sequence.graphs = {graph};
  if (length == 0)
    return draft.note(
        "There are no edges, since --correlation needs 3 steps in the training part.");
  draft.note(
      "Each node has edges from up to {} others: those that correlate most with it, and "
      "positively, over the {} training steps.",
      sources.correlation, length);
}

}  // namespace halograph
