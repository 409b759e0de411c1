#pragma once

#include <mutex>

namespace halograph {

/// Held around every call, since distributions differ in whether their HDF5 is safe for threads.
inline std::recursive_mutex& hdf5_mutex() {
  static std::recursive_mutex mutex;
  return mutex;
}

}  // namespace halograph
