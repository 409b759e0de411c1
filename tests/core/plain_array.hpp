#pragma once

#include <functional>
#include <memory>

#include "support/compare.hpp"

#include <halograph/core/tensor.hpp>

/// A whole array in float64, with forward-mode derivatives, written without the library's ops.
namespace halograph::test {

/// A value, and its derivative along one direction of all inputs.
struct Dual {
  double value = 0;
  double slope = 0;

  Dual operator+(const Dual& y) const { return {value + y.value, slope + y.slope}; }
  Dual operator*(const Dual& y) const {
    return {value * y.value, slope * y.value + value * y.slope};
  }
  /// f(this), for f's value and derivative here.
  [[nodiscard]] Dual through(double result, double derivative) const {
    return {result, derivative * slope};
  }
};

struct PlainArray {
  Shape shape;
  std::vector<Dual> elements{};

  /// Calls `element` with each index of `shape`, in row-major order.
  static PlainArray make(const Shape& shape, const std::function<Dual(const Shape&)>& element) {
    PlainArray array{shape};
    Shape index(shape.size());
    for (std::int64_t flat = 0; flat < element_count(shape); ++flat) {
      std::int64_t rest = flat;
      for (std::size_t axis = shape.size(); axis-- > 0; rest /= shape[axis])
        index[axis] = rest % shape[axis];
      array.elements.push_back(element(index));
    }
    return array;
  }

  /// It broadcasts: the index may have more axes, and any position along one of extent 1.
  [[nodiscard]] Dual at(const Shape& index) const {
    std::int64_t flat = 0;
    auto position = index.end() - std::ssize(shape);
    for (const std::int64_t extent : shape) flat = flat * extent + (*position++ % extent);
    return elements.at(flat);
  }

  /// With another extent along one axis. `element` gets that axis's line, and a position on it.
  [[nodiscard]] PlainArray along(
      int axis, std::int64_t extent,
      const std::function<Dual(const std::vector<Dual>&, std::int64_t)>& element) const {
    Shape other = shape;
    other[axis] = extent;
    return make(other, [&](Shape index) {
      const std::int64_t position = index[axis];
      std::vector<Dual> line;
      for (index[axis] = 0; index[axis] < shape[axis]; ++index[axis]) line.push_back(at(index));
      return element(line, position);
    });
  }
};

}  // namespace halograph::test
