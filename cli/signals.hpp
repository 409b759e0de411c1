#pragma once

#include <array>
#include <csignal>
#include <mutex>

namespace halograph::cli {

/// Takes Ctrl-C and SIGTERM as a request to stop, from the first call of `came` to the end of its
/// life. A process has one at a time.
class StopRequest {
 public:
  StopRequest() = default;
  StopRequest(const StopRequest&) = delete;
  StopRequest& operator=(const StopRequest&) = delete;
  /// Puts back the handlers that the program had.
  ~StopRequest();

  /// A signal that comes over a second after another ends the process.
  [[nodiscard]] bool came();

 private:
  static constexpr std::array signals_ = {SIGINT, SIGTERM};
  std::mutex mutex_;
  bool listening_ = false;
  std::array<struct sigaction, signals_.size()> earlier_{};
};

}  // namespace halograph::cli
