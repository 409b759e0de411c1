#pragma once

#include <atomic>
#include <exception>

#include <halograph/kernels/error.hpp>

namespace halograph {

/// Carries an exception out of an OpenMP loop, where an uncaught one would end the process.
class FirstFailure {
 public:
  /// Runs `work`, unless some has already failed. Any thread may call it.
  template <class Work>
  void attempt(const Work& work) noexcept {
    if (failed_.load(std::memory_order_relaxed)) return;
    try {
      work();
    } catch (...) {
      if (!failed_.exchange(true)) cause_ = std::current_exception();
    }
  }

  /// Throws what failed, if anything did. Call it after the loop.
  void rethrow() const {
    if (cause_) reporting_lack_of_memory([this] { std::rethrow_exception(cause_); });
  }

 private:
  std::atomic<bool> failed_ = false;
  std::exception_ptr cause_;
};

}  // namespace halograph
