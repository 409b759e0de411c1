#pragma once

#include <halograph/forecast/batch.hpp>

#include "local_series.hpp"
#include "unions.hpp"

namespace halograph {

/// A shard's series, stored once on the device. Windows are gathered from them by index.
class DeviceSeries {
 public:
  /// Whether the rows of a union can be indexed in 32 bits.
  [[nodiscard]] static bool serves_unions(const std::vector<LocalSeries>& all);

  DeviceSeries(Context& ctx, const std::vector<LocalSeries>& all, bool ahead);

  /// Windows of one length on the first series, side by side along the batch axis.
  [[nodiscard]] Batch gather(const DeviceGraph& graph, const BatchPlan& plan) const;
  [[nodiscard]] Batch gather(std::vector<DeviceGraph> graphs, const Unions::Layout& layout) const;

 private:
  struct Place {
    std::int64_t nodes = 0;
    std::int64_t steps = 0;  ///< With a horizon's worth of unobserved ones at the end.
    std::int64_t first_cell = 0;
    std::int64_t first_time = 0;
  };
  /// Where each sample's first step is in the two tables.
  struct Origins {
    Buffer cells;
    Buffer times;
  };

  /// Some channels of one of the tables.
  struct Source {
    const Tensor& table;
    const Buffer& origins;
    std::int64_t node_stride = 0;
    std::int64_t first = 0;
    std::int64_t count = 0;
  };

  [[nodiscard]] Source signals(const Origins& origins, std::int64_t first,
                               std::int64_t count) const;
  [[nodiscard]] Source calendar(const Origins& origins, std::int64_t first,
                                std::int64_t count) const;
  /// Copies `steps` steps from `first_step` of the windows on, `stride` apart, to `out`'s channels
  /// from `channel` on. `out` is `[..., nodes, samples, channels]`.
  static void copy(const Source& source, std::int64_t first_step, std::int64_t steps,
                   const Tensor& out, std::int64_t channel, std::int64_t stride);

  /// `shape` is steps, nodes and samples, from step `first` of the windows.
  [[nodiscard]] Tensor inputs(const Origins& origins, std::int64_t first, const Shape& shape) const;
  /// Adds a step's target, and what is known ahead of it. `shape` is nodes and samples.
  void add_target(Batch& batch, const Origins& origins, std::int64_t step,
                  const Shape& shape) const;

  Channels channels_;
  bool ahead_;
  std::vector<Place> places_;
  Tensor signals_;   ///< `[cells, 2 * features]`: sequence by sequence, node by node, step by step.
  Tensor calendar_;  ///< `[times, calendar + harmonics]`
};

}  // namespace halograph
