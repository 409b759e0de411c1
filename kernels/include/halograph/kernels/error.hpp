#pragma once

#include <stdexcept>

namespace halograph {

/// Every failure that halograph reports. The message is written for the person running the job.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Ends the message of any failure for want of device memory.
inline constexpr const char* ways_to_fit =
    "Use a smaller batch, window or hidden size, or more shards, and see what else is using the "
    "device";

}  // namespace halograph
