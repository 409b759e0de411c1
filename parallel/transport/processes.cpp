#include "transport/processes.hpp"

#include <fmt/format.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <optional>

#include <halograph/kernels/deadline.hpp>
#include <halograph/parallel/exit.hpp>

#include "transport/mpi_team.hpp"

namespace halograph {
namespace {

bool mpi_is_running() {
  if (!mpi_is_loaded() || mpi_has_ended()) return false;
  int running = 0;
  check_mpi(MPI_Initialized(&running), "starting");
  return running != 0;
}

long number_in(const char* variable) {
  const char* text = std::getenv(variable);
  return text == nullptr ? 0 : std::strtol(text, nullptr, 10);
}

/// How many processes the launcher says that it started, or 0 if it does not say.
long launched_count() {
  const long count = number_in("OMPI_COMM_WORLD_SIZE");
  return count > 0 ? count : number_in("PMI_SIZE");
}

bool may_have_peers() {
  if (launched_count() > 0) return launched_count() > 1;
  if (number_in("PMIX_RANK") > 0 || number_in("PMI_RANK") > 0) return true;
  const bool launched = std::getenv("PMIX_RANK") != nullptr || std::getenv("PMI_RANK") != nullptr;
  return launched && number_in("SLURM_STEP_NUM_TASKS") != 1;
}

/// Blocks until every process has called it.
Processes connect(bool starts_mpi) {
  const auto check = [](int status) { check_mpi(status, "starting"); };
  require_mpi_not_ended();
  int threading = 0;
  check(starts_mpi ? MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &threading)
                   : MPI_Query_thread(&threading));
  Processes found;
  check(MPI_Comm_size(MPI_COMM_WORLD, &found.count));
  // Under another MPI's launcher, each process takes itself for the only one.
  if (found.count == 1 && launched_count() > 1) {
    throw Error(fmt::format(
        "the launcher has started {} processes that {} does not connect, so each would run the "
        "whole job alone. Use that MPI's launcher, or build halograph with the launcher's MPI",
        launched_count(), mpi_version()));
  }
  if (found.count == 1) return found;
  if (threading < MPI_THREAD_SERIALIZED) {
    throw Error(
        "halograph needs MPI_THREAD_SERIALIZED or above: start MPI with MPI_Init_thread, or leave "
        "that to halograph");
  }
  for (MPI_Comm* comm : {&found.work, &found.news}) {
    check(MPI_Comm_dup(MPI_COMM_WORLD, comm));
    check(MPI_Comm_set_errhandler(*comm, MPI_ERRORS_RETURN));
  }
  check(MPI_Comm_rank(found.work, &found.rank));
  MPI_Comm machine = MPI_COMM_NULL;
  check(MPI_Comm_split_type(found.work, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine));
  check(MPI_Comm_rank(machine, &found.local_rank));
  check(MPI_Comm_size(machine, &found.local_count));
  check(MPI_Comm_free(&machine));

  std::vector<std::array<char, MPI_MAX_PROCESSOR_NAME>> hosts(found.count);
  int length = 0;
  check(MPI_Get_processor_name(hosts[found.rank].data(), &length));
  check(MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, hosts.data(), sizeof hosts[0], MPI_CHAR,
                      found.work));
  found.hosts.reserve(hosts.size());
  for (const auto& host : hosts) found.hosts.emplace_back(host.data());
  return found;
}

/// Starting MPI cannot be interrupted, so it has a thread of its own, on which MPI must also end.
class Session {
 public:
  explicit Session(std::chrono::milliseconds deadline) {
    std::promise<Processes> connection;
    std::future<Processes> connected = connection.get_future();
    const bool starts_mpi = !mpi_is_running();
    ended_ = start_detached(
        [connection = std::move(connection), end = end_.get_future(), starts_mpi]() mutable {
          try {
            connection.set_value(connect(starts_mpi));
          } catch (...) {
            connection.set_exception(std::current_exception());
            return;
          }
          if (starts_mpi && end.get()) MPI_Finalize();
        });
    if (!ends_within(connected, deadline)) {
      throw Overdue(fmt::format(
          "this process waited {:g} s for the others to start MPI, which is the stall deadline. "
          "See whether one has been stopped, runs another program or cannot be reached. If they "
          "only need longer, raise `stall_deadline`",
          std::chrono::duration<double>(deadline).count()));
    }
    processes = connected.get();
    processes.deadline = deadline;
    if (starts_mpi) on_exit(finalize, this);
  }

  Processes processes;

 private:
  /// After a failure, leaving without MPI_Finalize makes the launcher end the other processes.
  static void finalize(int exit_status, void* session) {
    Session& own = *static_cast<Session*>(session);
    if (exit_status != 0 || own.processes.failed || mpi_has_ended()) {
      own.end_.set_value(false);
      return own.ended_.wait();
    }
    try {
      own.end_together();
    } catch (const Error& failure) {
      fmt::print(stderr, "halograph: at the end of the program, {}\n", failure.what());
      std::fflush(nullptr);
      std::_Exit(1);
    }
  }

  /// MPI_Finalize waits for every peer, and cannot say which is late. So they meet before it.
  void end_together() {
    const std::chrono::milliseconds deadline = processes.deadline;
    if (processes.count > 1) {
      MPI_Request request = MPI_REQUEST_NULL;
      check_mpi(MPI_Ibarrier(processes.news, &request), "ending");
      MpiTeam({processes.rank, {processes.count, 1}, deadline}, processes).wait({&request, 1});
    }
    end_.set_value(true);
    if (ends_within(ended_, deadline)) return;
    throw Overdue(fmt::format(
        "rank {} waited {:g} s for MPI to end, which is the stall deadline. All processes had "
        "done their work",
        processes.rank, std::chrono::duration<double>(deadline).count()));
  }

  std::promise<bool> end_;
  std::future<void> ended_;
};

struct Start {
  std::mutex mutex;
  std::optional<Session> session;
  std::exception_ptr failure;
};

Start& start() {
  static Start only;
  return only;
}

}  // namespace

Processes* Processes::find(std::chrono::milliseconds deadline) {
  auto& [mutex, session, failure] = start();
  const std::lock_guard lock(mutex);
  if (failure) std::rethrow_exception(failure);
  if (!session) {
    if (!may_have_peers() && !mpi_is_running()) return nullptr;
    try {
      session.emplace(deadline);
    } catch (...) {
      failure = std::current_exception();
      throw;
    }
  }
  return session->processes.count > 1 ? &session->processes : nullptr;
}

Processes* Processes::find_if_connected() {
  try {
    return find();
  } catch (const Error&) {
    return nullptr;
  }
}

void wait_at_exit_without_deadline() {
  if (Processes* processes = Processes::find_if_connected())
    processes->deadline = std::chrono::milliseconds::max();
}

bool is_one_of_separate_tasks() {
  // Under `srun --pty` only the first task has the terminal, and `mpirun -n 1` asks for one
  // process.
  if (std::getenv("SLURM_PTY_PORT") != nullptr || std::getenv("OMPI_COMM_WORLD_SIZE") != nullptr)
    return false;
  // Not SLURM_NTASKS: a batch script has that too, and runs once.
  return number_in("SLURM_STEP_NUM_TASKS") > 1 || number_in("SLURM_PROCID") > 0;
}

}  // namespace halograph
