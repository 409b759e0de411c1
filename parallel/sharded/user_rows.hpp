#pragma once

#include <functional>

#include <halograph/core/tensor.hpp>

namespace halograph {

/// A graph's nodes or its edges: where each of this shard's rows stands in the user's order.
struct UserRows {
  Context& ctx;
  std::string_view what;  ///< "nodes" or "edges".
  std::int64_t total = 0;
  std::int64_t own = 0;
  std::function<std::int64_t(std::int64_t)> position;

  /// This rank's part of the whole graph's `[..., total, batch, channels]`.
  template <class T>
  [[nodiscard]] Tensor scatter(std::string_view op, const std::vector<T>& values,
                               const Shape& shape) const;
  /// The reverse, on every rank. Collective.
  template <class T>
  [[nodiscard]] std::vector<T> gather(std::string_view op, const Tensor& features) const;
};

}  // namespace halograph
