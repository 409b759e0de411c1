#pragma once

#include <mpi.h>

#include <memory>

#include "transport/team.hpp"

namespace halograph {

/// The processes that `mpirun` or `srun` started. MPI starts on first use and ends with the
/// program.
class Processes {
 public:
  /// Null if this process runs alone.
  static Processes* find();

  Processes(const Processes&) = delete;
  Processes& operator=(const Processes&) = delete;

  int rank = 0;
  int count = 1;
  int local_rank = 0;   ///< Among the processes of this machine.
  int local_count = 1;  ///< Processes on this machine.
  /// A failure leaves operations in flight that cannot be cancelled, so MPI is not used after one.
  bool failed = false;

 private:
  Processes();
};

/// For a process that runs alone: whether `srun` started it beside others.
[[nodiscard]] bool is_one_of_separate_tasks();

void check_mpi(int status, const char* doing);

class MpiTeam final : public Team {
 public:
  MpiTeam(const Member& member, Processes& processes);
  ~MpiTeam() override;

  std::vector<Bytes> all_gather(Group group, Bytes mine) override;
  void check() override;
  void fail(const std::string& cause) override;
  [[nodiscard]] bool failed() const override { return processes_.failed; }

  [[nodiscard]] MPI_Comm comm(Group group) const {
    return size(group) == grid().ranks() ? world_ : replica_;
  }
  void wait(std::span<MPI_Request> requests);

 private:
  Processes& processes_;
  MPI_Comm world_ = MPI_COMM_NULL;
  MPI_Comm replica_ = MPI_COMM_NULL;
  MPI_Comm failures_ = MPI_COMM_NULL;
  // Members, so that they outlive a gather that a failure cuts short.
  Bytes outgoing_;
  Bytes incoming_;
  std::vector<std::int64_t> sizes_;
  std::vector<int> counts_;
  std::vector<int> starts_;
};

}  // namespace halograph
