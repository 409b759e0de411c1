#pragma once

#include <algorithm>
#include <chrono>
#include <climits>

namespace halograph::kernels {

/// How many host threads a rank's loops should use. A loop ends when its last thread does, and on a
/// busy machine that thread may wait milliseconds for a core. Thousands of short loops then take
/// ten times as long as on one thread. So loops that stall get fewer threads, and more are tried
/// from time to time.
class ThreadBudget {
 public:
  using Clock = std::chrono::steady_clock;

  /// For a loop that starts `now`.
  [[nodiscard]] int threads(int asked, Clock::time_point now) {
    if (most_ < asked && now - changed_ > patience_) {
      most_ += std::max(most_ / 3, 1);
      changed_ = now;
      on_trial_ = true;
    }
    return std::min(asked, most_);
  }

  /// Of a loop on that many threads. The caller's own share of it took from `start` to `own_end`.
  void record(int threads, Clock::time_point start, Clock::time_point own_end,
              Clock::time_point end) {
    const Clock::duration wait = end - own_end;
    // Shares are uneven, so a wait in proportion to the work is no stall.
    if (wait < least_stall || wait < 2 * (own_end - start)) return;
    if (start - first_stall_ > 4 * tolerated) {
      first_stall_ = start;
      stalled_ = {};
    }
    stalled_ += wait;
    if (stalled_ < tolerated) return;
    const bool failed = on_trial_ && end - changed_ < most_patience;
    patience_ = failed ? std::min(2 * patience_, most_patience) : least_patience;
    most_ = std::max(threads * 3 / 4, 1);
    changed_ = end;
    on_trial_ = false;
    stalled_ = {};
  }

 private:
  using Milliseconds = std::chrono::milliseconds;
  static constexpr Milliseconds least_stall{1};
  static constexpr Milliseconds tolerated{10};
  static constexpr Milliseconds least_patience{50};
  static constexpr Milliseconds most_patience{800};

  int most_ = INT_MAX;
  Clock::time_point changed_;
  bool on_trial_ = false;  ///< Whether the last change added threads.
  Milliseconds patience_ = least_patience;
  Clock::time_point first_stall_;
  Clock::duration stalled_{};  ///< Since `first_stall_`.
};

}  // namespace halograph::kernels
