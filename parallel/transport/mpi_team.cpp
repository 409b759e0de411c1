#include "transport/mpi_team.hpp"

#include <fmt/format.h>

#include <limits>
#include <utility>

namespace halograph {

MpiTeam::MpiTeam(const Member& member, Processes& processes)
    : Team(member), processes_(processes), answers_(processes.count) {
  if (failed()) throw Error("an earlier launch failed, so these processes cannot launch again");
  require_mpi_not_ended();
  processes.deadline = member.deadline;
}

void MpiTeam::wait(std::span<MPI_Request> requests) {
  try {
    wait_until([&] {
      int done = 0;
      check_mpi(MPI_Testall(static_cast<int>(requests.size()), requests.data(), &done,
                            MPI_STATUSES_IGNORE),
                "waiting for a peer");
      return done != 0;
    });
  } catch (const Error& failure) {
    fail(failure.what());
    throw;
  }
}

std::vector<Bytes> MpiTeam::all_gather(Bytes mine) {
  if (failed()) throw PeerFailure("another rank failed");
  const int members = grid().ranks();
  outgoing_ = std::move(mine);
  sizes_.assign(members, std::ssize(outgoing_));
  MPI_Request request = MPI_REQUEST_NULL;
  check_mpi(MPI_Iallgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, sizes_.data(), 1, MPI_INT64_T,
                           comm(), &request),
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
  check_mpi(
      MPI_Iallgatherv(outgoing_.data(), static_cast<int>(outgoing_.size()), MPI_BYTE,
                      incoming_.data(), counts_.data(), starts_.data(), MPI_BYTE, comm(), &request),
      "gathering");
  wait({&request, 1});

  std::vector<Bytes> parts;
  for (int member = 0; member < members; ++member) {
    const auto first = incoming_.begin() + starts_[member];
    parts.emplace_back(first, first + counts_[member]);
  }
  return parts;
}

void MpiTeam::listen(const char* awaited) {
  if (failed()) throw PeerFailure("another rank failed");
  for (;;) {
    int arrived = 0;
    MPI_Status status;
    check_mpi(MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, processes_.news, &arrived, &status),
              "waiting for a peer");
    if (arrived == 0) return;
    const int peer = status.MPI_SOURCE;
    int length = 0;
    check_mpi(MPI_Get_count(&status, MPI_CHAR, &length), "hearing from a peer");
    std::string text(length, ' ');
    check_mpi(MPI_Recv(text.data(), length, MPI_CHAR, peer, status.MPI_TAG, processes_.news,
                       MPI_STATUS_IGNORE),
              "hearing from a peer");
    const auto news = static_cast<News>(status.MPI_TAG);
    if (news == News::failure) {
      processes_.failed = true;
      throw PeerFailure(fmt::format("rank {} failed: {}", peer, text));
    }
    if (news == News::answer) answers_[peer] = text;
    if (news == News::roll_call) tell(peer, News::answer, awaited);
  }
}

void MpiTeam::tell(int peer, News news, std::string_view literal) const {
  MPI_Request request = MPI_REQUEST_NULL;
  check_mpi(MPI_Isend(literal.data(), static_cast<int>(literal.size()), MPI_CHAR, peer,
                      static_cast<int>(news), processes_.news, &request),
            "calling the roll");
  check_mpi(MPI_Request_free(&request), "calling the roll");
}

void MpiTeam::call_roll() {
  for (int peer = 0; peer < grid().ranks(); ++peer) {
    if (peer != rank()) tell(peer, News::roll_call, "");
  }
}

std::string MpiTeam::name_of(int peer) const {
  return fmt::format("rank {} on {}", peer, processes_.hosts[peer]);
}

void MpiTeam::fail(const std::string& cause) {
  if (std::exchange(processes_.failed, true)) return;
  // Short enough for MPI to send without waiting for the receiver.
  const int length = static_cast<int>(std::min<std::size_t>(cause.size(), 1000));
  std::vector<MPI_Request> requests(grid().ranks(), MPI_REQUEST_NULL);
  for (int peer = 0; peer < grid().ranks(); ++peer) {
    if (peer != rank())
      MPI_Isend(cause.data(), length, MPI_CHAR, peer, static_cast<int>(News::failure),
                processes_.news, &requests[peer]);
  }
  const auto give_up = std::chrono::steady_clock::now() + std::chrono::seconds(1);
  for (int sent = 0; sent == 0 && std::chrono::steady_clock::now() < give_up;) {
    MPI_Testall(grid().ranks(), requests.data(), &sent, MPI_STATUSES_IGNORE);
  }
}

}  // namespace halograph
