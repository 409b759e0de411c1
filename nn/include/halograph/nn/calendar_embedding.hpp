#pragma once

#include <halograph/nn/module.hpp>
#include <halograph/parallel/placement.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// A learned vector for each slot of the day, and one for each weekday from Monday on.
/// Parameters: `time_of_day` `[slots, channels]` and `weekday` `[7, channels]`.
class CalendarEmbedding : public Module {
 public:
  struct Options {
    std::int64_t channels = 0;  ///< Of each of the two.
    int slots = 288;            ///< The equal parts of a day, from midnight on.
    std::string name{};
  };

  CalendarEmbedding(Context& ctx, const Options& options);

  /// From `[..., nodes, batch, 4]`, which holds `Cadence::calendar`, to both vectors side by side.
  /// All nodes of a sample must be at the same time. Zeros stand for midnight, or for Monday.
  [[nodiscard]] Tensor operator()(const Placement& rows, const Tensor& calendar) const;

 private:
  Tensor time_of_day_;
  Tensor weekday_;
};

}  // namespace halograph
