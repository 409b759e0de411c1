#pragma once

#include <halograph/core/op.hpp>
#include <halograph/kernels/backend.hpp>
#include <halograph/tasks/forecast/job.hpp>

namespace halograph {

/// Estimates a rank's memory before any of it is allocated.
///
/// What a model needs for each feature row is measured, by going through one step of it on small
/// graphs, with a back end that only counts. So the estimate follows the layers as they change, and
/// takes no memory to make.
class MemoryModel {
 public:
  struct Rank {
    kernels::BackendOptions backend;
    Recompute recompute = Recompute::never;
  };

  MemoryModel(const Dataset& dataset, const ModelSettings& settings, Purpose purpose,
              const Rank& rank);

  /// On the device.
  [[nodiscard]] std::size_t bytes(Grid grid, int batch_size) const;
  /// For its copies of the series, the graphs and the weights on the host.
  [[nodiscard]] std::size_t host_bytes(Grid grid) const;

 private:
  void add_series(const Sequence& sequence, const ModelSettings& settings, Purpose purpose);

  double fixed_ = 0;
  double host_fixed_ = 0;
  double host_kept_ = 0;  ///< Before the split.
  double summed_ = 0;     ///< What a rank copies from each other rank, to sum their gradients.
  double kept_ = 0;       ///< The series or the graphs that stay on the device, before the split.
  bool repeats_ = false;  ///< A batch may hold several windows of one sequence.
  std::vector<double> window_bytes_;  ///< For each sequence, largest first.
};

}  // namespace halograph
