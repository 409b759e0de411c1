#pragma once

#include <array>
#include <functional>
#include <vector>

#include <halograph/graph/snapshot.hpp>

namespace HALOGRAPH_PUBLIC halograph {

using Point = std::array<double, 3>;

/// An edge to each point from each of the `count` nearest others. Its weight is their distance.
[[nodiscard]] std::vector<Edge> nearest_neighbours(const std::vector<Point>& points, int count);

/// An edge to each point from each other one within `radius`. Its weight is their distance.
/// `check` is first given an estimate of the number of edges, and may throw.
[[nodiscard]] std::vector<Edge> neighbours_within(const std::vector<Point>& points, double radius,
                                                  const std::function<void(double)>& check);

/// `rows` is `[nodes, length]`. An edge to each row from each of the `count` others whose dot
/// product with it is largest, where that is positive. Its weight is that product.
[[nodiscard]] std::vector<Edge> most_alike(const std::vector<float>& rows, std::int64_t nodes,
                                           int count);

}  // namespace halograph
