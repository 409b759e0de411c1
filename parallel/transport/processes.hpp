#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "transport/mpi.hpp"

namespace halograph {

/// The processes that `mpirun` or `srun` started. MPI starts on first use and ends with the
/// program.
class Processes {
 public:
  /// Null if this process runs alone. The first call waits until all have started MPI. If they
  /// have not at the `deadline`, or if MPI cannot connect those that a launcher started, it throws,
  /// and so does every later call.
  static Processes* find(std::chrono::milliseconds deadline = std::chrono::minutes(10));
  /// Null also where `find` throws.
  static Processes* find_if_connected();

  int rank = 0;
  int count = 1;
  int local_rank = 0;              ///< Among the processes of this machine.
  int local_count = 1;             ///< Processes on this machine.
  std::vector<std::string> hosts;  ///< Each rank's machine.
  MPI_Comm work = MPI_COMM_NULL;   ///< For meetings, halos and sums.
  MPI_Comm news = MPI_COMM_NULL;   ///< For failures and roll calls.
  /// A failure leaves operations in flight that cannot be cancelled, so MPI is not used after one.
  bool failed = false;
  /// The latest stall deadline, which also bounds the wait at the program's exit.
  std::chrono::milliseconds deadline{};
};

/// For a process that runs alone: whether `srun` started it beside others.
[[nodiscard]] bool is_one_of_separate_tasks();

}  // namespace halograph
