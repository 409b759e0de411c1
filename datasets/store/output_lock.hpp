#pragma once

#include <thread>

#include "store/destination.hpp"

namespace halograph {

/// Keeps other runs from one output file, until it ends or its process does.
///
/// On one machine that is a lock on a byte of the folder, which needs no file and which the kernel
/// drops with the process. Other machines do not see that lock, and some file systems have none.
/// There a run also holds a *lease*: a hidden file that it rewrites twice a second. The next run
/// takes over a lease that has stood still for five seconds, so no two clocks are compared.
class OutputLock {
 public:
  /// Throws if another run holds it.
  explicit OutputLock(const Destination& destination);
  OutputLock(const OutputLock&) = delete;
  OutputLock& operator=(const OutputLock&) = delete;
  ~OutputLock();

 private:
  /// False if the folder cannot be locked.
  bool lock_folder(const Destination& destination);
  void take_lease(const Destination& destination);

  Descriptor folder_;
  std::filesystem::path lease_path_;
  Descriptor lease_;
  std::jthread renewer_;
};

}  // namespace halograph
