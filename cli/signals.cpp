#include "signals.hpp"

#include <atomic>
#include <chrono>
#include <utility>

namespace halograph::cli {
namespace {

using Clock = std::chrono::steady_clock;

std::atomic<Clock::time_point> first_signal;

/// `timeout` and job schedulers send one request twice in quick succession.
void note_signal(int signal) {
  const Clock::time_point now = Clock::now();
  Clock::time_point first;
  if (first_signal.compare_exchange_strong(first, now) || now - first < std::chrono::seconds(1))
    return;
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

StopRequest::~StopRequest() {
  for (std::size_t i = 0; listening_ && i < signals_.size(); ++i)
    sigaction(signals_.at(i), &earlier_.at(i), nullptr);
}

bool StopRequest::came() {
  const std::lock_guard lock(mutex_);
  if (!std::exchange(listening_, true)) {
    first_signal = Clock::time_point();
    struct sigaction own {};
    own.sa_handler = note_signal;
    own.sa_flags = SA_RESTART;
    for (std::size_t i = 0; i < signals_.size(); ++i)
      sigaction(signals_.at(i), &own, &earlier_.at(i));
  }
  return first_signal.load() != Clock::time_point();
}

}  // namespace halograph::cli
