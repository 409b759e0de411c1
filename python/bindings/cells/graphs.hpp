#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <span>

#include <halograph/parallel/device_graph.hpp>

namespace halograph::python {

/// Edges on the host, as the caller gave them.
struct GivenEdges {
  std::int64_t nodes = 0;
  std::span<const std::int64_t> index;  ///< All sources, then all targets.
  std::span<const std::byte> weights;   ///< Floats or doubles. None means all 1.
};

/// Copies `[..., nodes, batch, channels]` between the user's order of nodes and a placement's.
class NodeOrder {
 public:
  /// The two are the same.
  NodeOrder() = default;
  explicit NodeOrder(const Placement& placement);

  /// A contiguous copy in the pool's memory.
  [[nodiscard]] Tensor bring(const Tensor& users) const;
  void send(const Tensor& own, const Tensor& users) const;

 private:
  std::optional<RowIndex> nodes_;
  std::optional<RowIndex> rows_;
};

/// One graph, and the forms of it that calls have needed on the device.
class Graph {
 public:
  struct Fixed {
    DeviceGraph graph;
    NodeOrder order;
  };

  /// Throws `std::invalid_argument` for an edge that is wrong.
  explicit Graph(const GivenEdges& edges);

  [[nodiscard]] bool equals(const GivenEdges& edges) const;
  /// What its memory grows with.
  [[nodiscard]] std::int64_t size() const { return snapshot_.nodes() + std::ssize(index_) / 2; }

  /// For all steps of a call: ordered and in tiles, where that pays.
  [[nodiscard]] const Fixed& fixed(Context& ctx);
  /// In the user's order, which it shares with the graphs of other steps.
  [[nodiscard]] const DeviceGraph& plain(Context& ctx);

 private:
  std::vector<std::int64_t> index_;
  Bytes weights_;
  Snapshot snapshot_;
  std::optional<Fixed> fixed_;
  std::optional<DeviceGraph> plain_;
};

/// The graphs that were used last, found by their contents. Any thread may use it.
class GraphCache {
 public:
  [[nodiscard]] std::shared_ptr<Graph> find(const GivenEdges& edges);
  /// How many graphs it has had to make.
  [[nodiscard]] std::int64_t made() const;

 private:
  mutable std::mutex mutex_;
  std::list<std::shared_ptr<Graph>> graphs_;  ///< The latest first.
  std::int64_t size_ = 0;
  std::int64_t made_ = 0;
};

/// For each step, or once for all, the graphs of the sequences that are still running. Those are
/// always the first ones.
using GraphsByStep = std::vector<std::vector<std::shared_ptr<Graph>>>;

struct PlacedGraphs {
  std::vector<DeviceGraph> steps;  ///< One for each step, or one for all.
  NodeOrder order{};
};
[[nodiscard]] PlacedGraphs place(Context& ctx, const GraphsByStep& graphs);

}  // namespace halograph::python
