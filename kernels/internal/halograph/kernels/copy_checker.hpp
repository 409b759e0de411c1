#pragma once

#include <chrono>
#include <memory>

#include <halograph/kernels/device.hpp>

namespace halograph::kernels {

struct LinkCheck {
  bool intact = false;
  bool direct = false;  ///< Not staged through the host.
  double bytes_a_second = 0;
  double latency_seconds = 0;  ///< From asking for a tiny copy until it is known to have arrived.
};

/// Copies a known pattern between GPUs, and times it. A GPU that the process did not use before
/// holds nothing of it once the checker has ended.
class CopyChecker {
 public:
  struct Options {
    bool direct = true;  ///< Opens the direct path where there is one.
    std::chrono::milliseconds deadline = std::chrono::minutes(1);  ///< For each pair.
  };

  explicit CopyChecker(const Options& options) : options_(options) {}

  /// Throws `Overdue` at the deadline.
  [[nodiscard]] LinkCheck check(int from, int to);

 private:
  class Contexts;

  Options options_;
  std::shared_ptr<Contexts> contexts_;
};

/// Lets kernels on one GPU write to another's memory from now on, if they can.
[[nodiscard]] bool open_direct_path(int from, int to);

}  // namespace halograph::kernels
