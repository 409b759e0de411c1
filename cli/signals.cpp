#include "signals.hpp"

#include <atomic>
#include <chrono>
#include <csignal>
#include <mutex>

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

bool asked_to_stop() {
  static std::once_flag listening;
  std::call_once(listening, [] {
    for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, note_signal);
  });
  return first_signal.load() != Clock::time_point();
}

}  // namespace halograph::cli
