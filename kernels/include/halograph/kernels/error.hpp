#pragma once

#include <new>
#include <stdexcept>
#include <string>

#include <halograph/kernels/public.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// Every failure that halograph reports. The message is written for the person running the job.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Ends the message of any failure for want of device memory.
inline constexpr const char* ways_to_fit =
    "Use a smaller batch, window or hidden size, or more shards, and see what else is using the "
    "device";

/// Returns what `work` returns, and turns a failed allocation in it into an `Error`.
template <class Work>
auto reporting_lack_of_memory(const Work& work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    throw Error(std::string("this machine has run out of memory. ") + ways_to_fit);
  }
}

}  // namespace halograph
