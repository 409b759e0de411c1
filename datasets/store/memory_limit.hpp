#pragma once

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

namespace halograph {

/// The most bytes that this process can have.
inline double memory_limit() {
  double most =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) == 0)
      most = std::min(most, static_cast<double>(limit.rlim_cur));
  }
  return most;
}

}  // namespace halograph
