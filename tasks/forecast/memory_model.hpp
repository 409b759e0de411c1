#pragma once

#include <halograph/tasks/forecast/job.hpp>

#include "forecast/probe.hpp"

namespace halograph {

/// Estimates a rank's memory before any of it is allocated, from probes of the model.
class MemoryModel {
 public:
  /// `widest` is from `most_nodes`.
  MemoryModel(const Dataset& dataset, const ModelSettings& settings, Purpose purpose,
              const Probe::Rank& rank, std::int64_t widest);

  /// On the device.
  [[nodiscard]] std::size_t bytes(const JobPlan& plan) const;
  /// For its copies of the series, the graphs and the weights on the host, and for its buffers.
  [[nodiscard]] std::size_t host_bytes(const JobPlan& plan, bool own_graphs) const;

 private:
  /// Bytes for each `Residence`.
  struct Bytes {
    std::array<double, 3> each{};

    /// For `furthest`, and for each that is nearer to the device.
    void add(double bytes, Residence furthest = Residence::file);
    [[nodiscard]] double operator[](Residence residence) const {
      return each.at(static_cast<std::size_t>(residence));
    }
  };
  /// What one window adds to a batch, before the split.
  struct WindowBytes {
    double step = 0;     ///< On the device, with its part of a union.
    double slice = 0;    ///< Its readings, as they are uploaded.
    double reading = 0;  ///< On the host, while they are made from the file's.
    double graphs = 0;   ///< Its snapshots on the host.
  };

  void add_series(const Dataset& dataset, const Sequence& sequence, const ModelSettings& settings,
                  double nodes, WindowBytes& window);
  /// What is held for all nodes of one series, whatever the shards.
  void add_whole_lists(const Sequence& series, const ModelSettings& settings);
  /// Of the largest batch.
  [[nodiscard]] double batch_bytes(const JobPlan& plan, double WindowBytes::*part) const;
  /// Whether each batch uploads its own slices.
  [[nodiscard]] bool stages(const JobPlan& plan) const {
    return unions_ || plan.residence != Residence::device;
  }

  Purpose purpose_;
  bool unions_;
  bool repeats_;  ///< A batch may hold several windows of one sequence.
  double fixed_ = 0;
  Bytes host_fixed_;
  double in_each_process_ = 0;  ///< Its ranks share this.
  Bytes unread_graphs_;         ///< Snapshots that are still in their file, and will be kept.
  double summed_ = 0;  ///< What a rank copies from each other rank, to sum their gradients.
  // What stays from batch to batch, before the split.
  Bytes kept_;
  Bytes host_kept_;
  double staged_ = 0;  ///< What a batch uploads once for all of its windows, for the rules.
  std::vector<WindowBytes> windows_;  ///< For each sequence, largest first.
};

/// The most nodes that a window holds.
[[nodiscard]] std::int64_t most_nodes(const Dataset& dataset, const ModelSettings& settings);

}  // namespace halograph
