#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <nanoflann.hpp>
#include <span>

#include <halograph/graph/neighbours.hpp>
#include <halograph/kernels/first_failure.hpp>

namespace halograph {
namespace {

struct Cloud {
  const std::vector<Point>& points;

  [[nodiscard]] std::size_t kdtree_get_point_count() const { return points.size(); }
  [[nodiscard]] double kdtree_get_pt(std::size_t index, std::size_t axis) const {
    return points[index][axis];
  }
  template <class Box>
  bool kdtree_get_bbox(Box& /*box*/) const {
    return false;
  }
};

using Tree = nanoflann::KDTreeSingleIndexAdaptor<nanoflann::L2_Simple_Adaptor<double, Cloud>, Cloud,
                                                 3, std::uint32_t>;

/// Along a Z-shaped curve, so that each search finds in the cache what the one before it read.
std::vector<std::uint32_t> search_order(const std::vector<Point>& points) {
  std::vector<std::uint64_t> keys(points.size());
  for (unsigned axis = 0; axis < 3; ++axis) {
    const auto [least, most] = std::minmax_element(
        points.begin(), points.end(), [axis](auto& a, auto& b) { return a[axis] < b[axis]; });
    const double span = (*most)[axis] - (*least)[axis];
    for (std::size_t i = 0; span > 0 && i < points.size(); ++i) {
      const auto cell =
          static_cast<std::uint64_t>((points[i][axis] - (*least)[axis]) / span * 1023);
      for (unsigned bit = 0; bit < 10; ++bit)
        keys[i] |= (cell >> bit & 1U) << (32 + 3 * bit + axis);
    }
  }
  for (std::size_t i = 0; i < keys.size(); ++i) keys[i] |= i;
  std::sort(keys.begin(), keys.end());
  return {keys.begin(), keys.end()};
}

/// Ends the search once all that it holds coincide with the query, as none can be nearer. A search
/// would otherwise visit every point that lies at that place.
struct Nearest : nanoflann::KNNResultSet<double, std::uint32_t> {
  using KNNResultSet::KNNResultSet;

  bool addPoint(double square, std::uint32_t index) {
    KNNResultSet::addPoint(square, index);
    return worstDist() > 0;
  }
};

/// The members are those that nanoflann asks of a result set.
struct Within {
  using DistanceType = double;
  using IndexType = std::uint32_t;

  double limit;
  std::uint32_t target;
  std::vector<Edge>& edges;

  bool addPoint(double square, std::uint32_t index) {
    if (index != target)
      edges.push_back({static_cast<NodeId>(index), static_cast<NodeId>(target), std::sqrt(square)});
    return true;
  }
  [[nodiscard]] double worstDist() const { return limit; }
  [[nodiscard]] std::size_t size() const { return edges.size(); }
  [[nodiscard]] static bool full() { return true; }
  static void sort() {}
};

/// Beyond this bound a squared distance would overflow.
void require_finite(const std::vector<Point>& points) {
  for (std::size_t i = 0; i < points.size(); ++i) {
    if (!std::ranges::all_of(points[i], [](double x) { return std::abs(x) < 1e150; }))
      throw Error("point " + std::to_string(i) +
                  " has a coordinate that is not finite, or too large");
  }
}

}  // namespace

std::vector<Edge> nearest_neighbours(const std::vector<Point>& points, int count) {
  std::vector<Edge> edges;
  if (points.empty() || count < 1) return edges;
  require_finite(points);
  const Cloud cloud{points};
  const Tree tree(3, cloud);
  const std::size_t wanted = std::min<std::size_t>(count, points.size() - 1);
  edges.resize(points.size() * wanted);
  const std::vector<std::uint32_t> order = search_order(points);
  const auto search = [&](std::span<const std::uint32_t> targets) {
    std::vector<std::uint32_t> found(wanted + 1);
    std::vector<double> squares(wanted + 1);
    for (const std::uint32_t target : targets) {
      Nearest nearest(found.size());
      nearest.init(found.data(), squares.data());
      tree.findNeighbors(nearest, points[target].data(), {});
      // Among points that coincide, the point itself need not come first.
      for (std::size_t i = 0, kept = 0; kept < wanted; ++i) {
        if (found[i] == target) continue;
        edges[target * wanted + kept++] = {static_cast<NodeId>(found[i]),
                                           static_cast<NodeId>(target), std::sqrt(squares[i])};
      }
    }
  };
  constexpr std::size_t run = 1024;
  FirstFailure failure;
#pragma omp parallel for if (points.size() > 10'000)
  for (std::size_t first = 0; first < order.size(); first += run)
    failure.attempt([&] { search({&order[first], std::min(run, order.size() - first)}); });
  failure.rethrow();
  // Snapshots are ordered so, and need no sort of their own then.
  for (auto first = edges.begin(); first != edges.end();
       first += static_cast<std::int64_t>(wanted)) {
    std::sort(first, first + static_cast<std::int64_t>(wanted),
              [](auto& a, auto& b) { return a.source < b.source; });
  }
  return edges;
}

std::vector<Edge> neighbours_within(const std::vector<Point>& points, double radius,
                                    const std::function<void(double)>& check) {
  std::vector<Edge> edges;
  if (points.empty()) return edges;
  require_finite(points);
  const Cloud cloud{points};
  const Tree tree(3, cloud);
  const auto search = [&](std::uint32_t target) {
    Within within{std::nextafter(radius * radius, HUGE_VAL), target, edges};
    tree.findNeighbors(within, points[target].data(), {});
  };
  const auto stride = static_cast<std::uint32_t>(1 + points.size() / 100);
  double estimate = 0;
  for (std::uint32_t target = 0; target < points.size(); target += stride) {
    search(target);
    estimate += static_cast<double>(edges.size()) * stride;
    edges.clear();
  }
  check(estimate);
  for (const std::uint32_t target : search_order(points)) search(target);
  return edges;
}

std::vector<Edge> most_alike(const std::vector<float>& rows, std::int64_t nodes, int count) {
  if (nodes < 1 || count < 1) return {};
  constexpr std::int64_t block = 128;
  // Below this, a product of unit vectors in floats is rounding.
  constexpr float least = 1e-6F;
  const Eigen::Map<const Eigen::MatrixXf> all(rows.data(), std::ssize(rows) / nodes, nodes);
  std::vector<std::vector<Edge>> parts((nodes + block - 1) / block);
  const auto compare = [&](std::int64_t first) {
    const Eigen::MatrixXf products =
        all.transpose() * all.middleCols(first, std::min(block, nodes - first));
    for (std::int64_t column = 0; column < products.cols(); ++column) {
      const auto target = static_cast<NodeId>(first + column);
      std::vector<Edge> edges;
      for (std::int32_t source = 0; source < nodes; ++source) {
        if (source != number(target) && products(source, column) > least)
          edges.push_back({NodeId{source}, target, products(source, column)});
      }
      const auto end = edges.begin() + std::min<std::int64_t>(count, std::ssize(edges));
      std::partial_sort(edges.begin(), end, edges.end(), [](const Edge& a, const Edge& b) {
        return a.weight != b.weight ? a.weight > b.weight : a.source < b.source;
      });
      parts[first / block].insert(parts[first / block].end(), edges.begin(), end);
    }
  };
  FirstFailure failure;
#pragma omp parallel for schedule(dynamic) if (parts.size() > 1)
  for (std::int64_t first = 0; first < nodes; first += block)
    failure.attempt([&] { compare(first); });
  failure.rethrow();
  std::vector<Edge> edges;
  for (const std::vector<Edge>& part : parts) edges.insert(edges.end(), part.begin(), part.end());
  return edges;
}

}  // namespace halograph
