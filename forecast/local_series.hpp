#pragma once

#include <array>
#include <span>
#include <vector>

#include <halograph/datasets/calendar.hpp>
#include <halograph/datasets/scaler.hpp>
#include <halograph/forecast/channels.hpp>

namespace halograph {

/// One shard's nodes of one sequence, on the host, with each gap filled by the reading before it.
class LocalSeries {
 public:
  LocalSeries(std::int64_t nodes, Channels channels, Scaler scaler, Cadence cadence,
              std::int64_t start);

  /// Takes `[steps, nodes, features]` in the data's units, with NaN where one is missing.
  void append(std::vector<float> readings, std::int64_t steps);

  /// Drops the steps from this one on.
  void cut(std::int64_t steps);

  [[nodiscard]] const Channels& channels() const { return channels_; }
  [[nodiscard]] std::int64_t steps() const { return steps_; }
  [[nodiscard]] std::int64_t nodes() const { return nodes_; }
  [[nodiscard]] std::int64_t features() const { return channels_.features; }

  /// `cell` is `node * features + feature`. Nothing past the end is observed.
  [[nodiscard]] bool observed(std::int64_t step, std::int64_t cell) const {
    return step < steps_ && observed_[step * cells_ + cell] != 0;
  }
  /// The last observed value at or before `step`, or the training mean.
  [[nodiscard]] float latest(std::int64_t step, std::int64_t cell) const {
    return values_[step * cells_ + cell];
  }
  [[nodiscard]] std::array<float, 4> calendar(std::int64_t step) const {
    return cadence_.calendar(cadence_.advance(start_, step));
  }
  /// The whole steps by which the clocks have been put forward since step 0.
  [[nodiscard]] std::int64_t clock_shift(std::int64_t step) const;

  [[nodiscard]] std::array<float, Channels::harmonics> harmonics(std::int64_t step) const;

  /// For each node, `stride` apart: its standardised values, then their flags.
  void write_signals(std::int64_t step, float* out, std::int64_t stride) const;
  /// `[nodes, input channels]`, as `Windows` lays them out.
  void write_inputs(std::int64_t step, float* out) const;
  /// `[nodes, horizon, targets]` from the step after `step`, with NaN where one is missing.
  void write_targets(std::int64_t step, float* out) const;
  /// `[nodes, Channels::ahead()]` for those same steps.
  void write_ahead(std::int64_t step, float* out) const;

 private:
  std::int64_t nodes_;
  Channels channels_;
  Scaler scaler_;
  Cadence cadence_;
  std::int64_t start_;
  std::int64_t cells_;
  std::int64_t steps_ = 0;
  std::vector<float> values_;
  std::vector<std::uint8_t> observed_;
};

}  // namespace halograph
