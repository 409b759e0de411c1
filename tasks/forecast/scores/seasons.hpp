#pragma once

#include <halograph/datasets/dataset.hpp>

namespace halograph {

/// The whole steps from one time to another, which is negative if that is earlier.
[[nodiscard]] std::int64_t steps_between(const Cadence& cadence, std::int64_t from,
                                         std::int64_t to);

/// The steps by which the clocks are ahead of UTC at a time. Baselines, rules and lags all keep to
/// the clocks by the whole steps in its changes.
[[nodiscard]] double clocks_ahead(const Cadence& cadence, std::int64_t time);

/// The repeats of the calendar along one sequence.
///
/// Unless seasons are `given`, one is a day for steps within a day, a week for daily steps, and a
/// year for weekly or monthly ones. Step numbers then have none.
class Seasons {
 public:
  /// In steps, or 0.
  [[nodiscard]] static std::int64_t length(const Cadence& cadence,
                                           const std::vector<int>& given = {});

  /// The steps after which the historical averages repeat, for that many in the training part.
  [[nodiscard]] static std::int64_t period(const Cadence& cadence, std::int64_t training_steps,
                                           const std::vector<int>& given);

  /// Along `steps` steps from the time `start`. A period begins at the time `first_slot`.
  Seasons(const Cadence& cadence, std::int64_t start, std::int64_t steps, std::int64_t season,
          std::int64_t period, std::int64_t first_slot);

  [[nodiscard]] std::int64_t period() const { return period_; }
  /// A step's place in that period.
  [[nodiscard]] std::int64_t slot_of(std::int64_t step) const { return slots_[step]; }
  /// The latest step before `origin` at the same point of the season as `step`, or else the one
  /// just before `origin`.
  [[nodiscard]] std::int64_t a_season_before(std::int64_t step, std::int64_t origin) const {
    for (std::int64_t near = step - season_; season_ > 0 && near >= 0; near -= season_) {
      const std::int64_t same = near + shifts_[step] - shifts_[near];
      if (same >= 0 && same < origin) return same;
    }
    return origin - 1;
  }

 private:
  std::int64_t season_;
  std::int64_t period_;
  std::vector<std::int32_t> shifts_;  ///< The whole steps by which the clocks have gone forward.
  std::vector<std::int64_t> slots_;
};

}  // namespace halograph
