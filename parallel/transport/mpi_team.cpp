#include "transport/mpi_team.hpp"

#include <fmt/format.h>

#include <array>
#include <cstdlib>
#include <limits>
#include <utility>

namespace halograph {
namespace {

bool mpi_is_running() {
  int running = 0;
  check_mpi(MPI_Initialized(&running), "starting");
  return running != 0;
}

bool started_by_launcher() {
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK"}) {
    if (std::getenv(name) != nullptr) return true;
  }
  return false;
}

/// MPI_Finalize waits for every peer. After a failure, leaving without it makes the launcher end
/// them.
void finalize(int exit_status, void* processes) {
  if (exit_status == 0 && !static_cast<const Processes*>(processes)->failed) MPI_Finalize();
}

}  // namespace

bool is_one_of_separate_tasks() {
  // Under `srun --pty` only the first task has the terminal, and `mpirun -n 1` asks for one
  // process.
  if (std::getenv("SLURM_PTY_PORT") != nullptr || std::getenv("OMPI_COMM_WORLD_SIZE") != nullptr)
    return false;
  const auto number = [](const char* name) {
    const char* text = std::getenv(name);
    return text == nullptr ? 0 : std::strtol(text, nullptr, 10);
  };
  // Not SLURM_NTASKS: a batch script has that too, and runs once.
  return number("SLURM_STEP_NUM_TASKS") > 1 || number("SLURM_PROCID") > 0;
}

void check_mpi(int status, const char* doing) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw Error(fmt::format("MPI failed while {}: {}", doing, text.data()));
}

Processes* Processes::find() {
  if (!started_by_launcher() && !mpi_is_running()) return nullptr;
  static Processes processes;
  return processes.count > 1 ? &processes : nullptr;
}

Processes::Processes() {
  const bool started_here = !mpi_is_running();
  int threading = 0;
  check_mpi(started_here ? MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &threading)
                         : MPI_Query_thread(&threading),
            "starting");
  if (threading < MPI_THREAD_SERIALIZED) {
    throw Error("halograph needs MPI started with MPI_THREAD_SERIALIZED or above");
  }
  check_mpi(MPI_Comm_rank(MPI_COMM_WORLD, &rank), "starting");
  check_mpi(MPI_Comm_size(MPI_COMM_WORLD, &count), "starting");
  MPI_Comm machine = MPI_COMM_NULL;
  check_mpi(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine),
            "starting");
  check_mpi(MPI_Comm_rank(machine, &local_rank), "starting");
  check_mpi(MPI_Comm_size(machine, &local_count), "starting");
  check_mpi(MPI_Comm_free(&machine), "starting");
  if (started_here) on_exit(finalize, this);
}

MpiTeam::MpiTeam(const Member& member, Processes& processes) : Team(member), processes_(processes) {
  if (failed()) throw Error("an earlier launch failed, so these processes cannot launch again");
  MPI_Request request = MPI_REQUEST_NULL;
  check_mpi(MPI_Comm_idup(MPI_COMM_WORLD, &world_, &request), "starting a launch");
  processes_.failed = true;
  wait({&request, 1});
  processes_.failed = false;
  check_mpi(MPI_Comm_set_errhandler(world_, MPI_ERRORS_RETURN), "starting a launch");
  check_mpi(MPI_Comm_split(world_, first(Group::replica), rank(), &replica_), "starting a launch");
  check_mpi(MPI_Comm_dup(world_, &failures_), "starting a launch");
}

MpiTeam::~MpiTeam() {
  if (failed()) return;
  for (MPI_Comm* comm : {&failures_, &replica_, &world_}) MPI_Comm_free(comm);
}

void MpiTeam::wait(std::span<MPI_Request> requests) {
  wait_until(
      [&] {
        int done = 0;
        check_mpi(MPI_Testall(static_cast<int>(requests.size()), requests.data(), &done,
                              MPI_STATUSES_IGNORE),
                  "waiting for a peer");
        return done != 0;
      },
      [] { return "the other processes"; });
}

std::vector<Bytes> MpiTeam::all_gather(Group group, Bytes mine) {
  const int members = size(group);
  outgoing_ = std::move(mine);
  sizes_.assign(members, std::ssize(outgoing_));
  MPI_Request request = MPI_REQUEST_NULL;
  check_mpi(MPI_Iallgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, sizes_.data(), 1, MPI_INT64_T,
                           comm(group), &request),
            "gathering");
  wait({&request, 1});

  counts_.clear();
  starts_.clear();
  std::int64_t total = 0;
  for (const std::int64_t size : sizes_) {
    starts_.push_back(static_cast<int>(total));
    counts_.push_back(static_cast<int>(size));
    total += size;
  }
  if (total > std::numeric_limits<int>::max()) {
    throw Error("MPI cannot gather more than 2 GiB at once: gather a smaller batch");
  }
  incoming_.resize(total);
  check_mpi(MPI_Iallgatherv(outgoing_.data(), static_cast<int>(outgoing_.size()), MPI_BYTE,
                            incoming_.data(), counts_.data(), starts_.data(), MPI_BYTE, comm(group),
                            &request),
            "gathering");
  wait({&request, 1});

  std::vector<Bytes> parts;
  for (int member = 0; member < members; ++member) {
    const auto first = incoming_.begin() + starts_[member];
    parts.emplace_back(first, first + counts_[member]);
  }
  return parts;
}

void MpiTeam::check() {
  if (failures_ == MPI_COMM_NULL) return;
  int arrived = 0;
  MPI_Status status;
  check_mpi(MPI_Iprobe(MPI_ANY_SOURCE, 0, failures_, &arrived, &status), "waiting for a peer");
  if (arrived == 0) return;
  int length = 0;
  check_mpi(MPI_Get_count(&status, MPI_CHAR, &length), "reading a peer's failure");
  std::string cause(length, ' ');
  check_mpi(
      MPI_Recv(cause.data(), length, MPI_CHAR, status.MPI_SOURCE, 0, failures_, MPI_STATUS_IGNORE),
      "reading a peer's failure");
  processes_.failed = true;
  throw PeerFailure(fmt::format("rank {} failed: {}", status.MPI_SOURCE, cause));
}

void MpiTeam::fail(const std::string& cause) {
  if (std::exchange(processes_.failed, true)) return;
  // Short enough for MPI to send without waiting for the receiver.
  const int length = static_cast<int>(std::min<std::size_t>(cause.size(), 1000));
  std::vector<MPI_Request> requests(grid().ranks(), MPI_REQUEST_NULL);
  for (int peer = 0; peer < grid().ranks(); ++peer) {
    if (peer != rank())
      MPI_Isend(cause.data(), length, MPI_CHAR, peer, 0, failures_, &requests[peer]);
  }
  const auto give_up = std::chrono::steady_clock::now() + std::chrono::seconds(1);
  for (int sent = 0; sent == 0 && std::chrono::steady_clock::now() < give_up;) {
    MPI_Testall(grid().ranks(), requests.data(), &sent, MPI_STATUSES_IGNORE);
  }
}

}  // namespace halograph
