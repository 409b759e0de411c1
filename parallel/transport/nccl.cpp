#include "transport/nccl.hpp"

#include <cuda_runtime_api.h>
#include <fmt/format.h>
#include <nccl.h>

#include <atomic>
#include <cstring>
#include <mutex>
#include <utility>

#include <halograph/kernels/deadline.hpp>
#include <halograph/kernels/driver_calls.hpp>
#include <halograph/kernels/shared_library.hpp>

namespace halograph {
namespace {

using kernels::Stream;

const kernels::SharedLibrary& nccl() {
  static const kernels::SharedLibrary library(
      {"NCCL", HALOGRAPH_NCCL_FILE, "Install libnccl2, or in Python the extra halograph[cuda]"});
  return library;
}

HALOGRAPH_LOAD(nccl, ncclAllReduce);
HALOGRAPH_LOAD(nccl, ncclCommAbort);
HALOGRAPH_LOAD(nccl, ncclCommDestroy);
HALOGRAPH_LOAD(nccl, ncclCommGetAsyncError);
HALOGRAPH_LOAD(nccl, ncclCommInitRankConfig);
HALOGRAPH_LOAD(nccl, ncclGetErrorString);
HALOGRAPH_LOAD(nccl, ncclGetLastError);
HALOGRAPH_LOAD(nccl, ncclGetUniqueId);
HALOGRAPH_LOAD(nccl, ncclGetVersion);
HALOGRAPH_LOAD(nccl, ncclGroupEnd);
HALOGRAPH_LOAD(nccl, ncclGroupStart);
HALOGRAPH_LOAD(nccl, ncclRecv);
HALOGRAPH_LOAD(nccl, ncclSend);

void check(ncclResult_t status, const char* doing) {
  if (status == ncclSuccess || status == ncclInProgress) return;
  throw Error(fmt::format("NCCL failed while {}: {}. {}", doing, ncclGetErrorString(status),
                          ncclGetLastError(nullptr)));
}

/// A communicator that does not block: its calls return at once, and are then polled.
class Connection {
 public:
  Connection(Team& team, int gpu, std::shared_ptr<kernels::DriverCalls> calls)
      : team_(team), gpu_(gpu), calls_(std::move(calls)) {}
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  ~Connection() {
    const bool sound = !team_.failed() && std::uncaught_exceptions() == 0;
    close(sound ? ncclCommDestroy : ncclCommAbort);
    std::ignore = ends_within(closed_, sound ? team_.deadline() : std::chrono::seconds(3));
  }

  /// Gives `work` the communicator, and checks what it returns.
  template <class Work>
  void call(const char* doing, const Work& work) {
    const kernels::DriverCalls::Call watched(*calls_);
    const std::lock_guard lock(state_->mutex);
    if (state_->closing) throw PeerFailure("another rank failed");
    check(work(state_->comm), doing);
  }

  /// Whether NCCL has queued all that it was asked for. Throws if any of that has failed.
  bool settled(const char* doing) {
    ncclResult_t status = ncclSuccess;
    call(doing, [&](ncclComm_t comm) { return ncclCommGetAsyncError(comm, &status); });
    check(status, doing);
    return status == ncclSuccess;
  }

  /// Ending a communicator can itself wait for a peer, so it has a thread of its own.
  void close(ncclResult_t (*end)(ncclComm_t)) {
    if (state_->closing.exchange(true)) return;
    closed_ = start_detached([state = state_, end, gpu = gpu_] {
      std::unique_lock lock(state->mutex);
      ncclComm_t comm = std::exchange(state->comm, nullptr);
      lock.unlock();
      if (comm != nullptr && cudaSetDevice(gpu) == cudaSuccess) end(comm);
    });
  }

 private:
  struct State {
    std::mutex mutex;
    std::atomic<bool> closing = false;
    ncclComm_t comm = nullptr;
  };

  Team& team_;
  int gpu_;
  std::shared_ptr<kernels::DriverCalls> calls_;
  std::shared_ptr<State> state_ = std::make_shared<State>();
  std::future<void> closed_;
};

/// NCCL binds to the thread's current device, which `launch` set on this thread.
class Nccl final : public Transport {
 public:
  Nccl(Team& team, kernels::Backend& backend, std::shared_ptr<kernels::DriverCalls> calls,
       bool capturable)
      : Transport(team, backend),
        capturable_(capturable),
        fork_(backend.make_event()),
        join_(backend.make_event()),
        connection_(team, backend.device().gpu, std::move(calls)) {
    ncclUniqueId id{};
    if (team.rank() == 0)
      connection_.call("starting", [&](ncclComm_t /*none*/) { return ncclGetUniqueId(&id); });
    std::memcpy(&id, all_gather(std::as_bytes(std::span(&id, 1)))[0].data(), sizeof id);
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    queue("joining the ranks, which need a GPU each", "NCCL to join the ranks",
          [&](ncclComm_t& comm) {
            return ncclCommInitRankConfig(&comm, team.grid().ranks(), id, team.rank(), &config);
          });
  }

  void begin_exchange(Group group, std::vector<Message> sends,
                      std::vector<Message> receives) override {
    fork_->record(Stream::compute);
    backend().wait(Stream::transfer, *fork_);
    pack(sends, Stream::transfer);
    meet_for_exchange(group, sends, receives);
    queue("exchanging halos", "NCCL to start an exchange", [&](ncclComm_t comm) {
      check(ncclGroupStart(), "exchanging halos");
      const ncclResult_t sent = post(sends, ncclSend, comm);
      const ncclResult_t received = post(receives, ncclRecv, comm);
      const ncclResult_t ended = ncclGroupEnd();
      for (const ncclResult_t status : {sent, received}) check(status, "exchanging halos");
      return ended;
    });
    await_launches(group);
    join_->record(Stream::transfer);
  }

  void finish_exchange() override { backend().wait(Stream::compute, *join_); }

  void all_reduce(kernels::View values) override {
    meet_for_sum(values);
    if (values.size() == 0) return;
    queue("summing", "NCCL to start a sum", [&](ncclComm_t comm) {
      return ncclAllReduce(values.data, values.data, values.size(), ncclFloat, ncclSum, comm,
                           stream(Stream::compute));
    });
    await_launches(Group::world);
  }

  /// Polls, since a blocking wait would outlast a peer that has died. An abort also drains the
  /// stream, with wrong values, so that is looked for last.
  void synchronize() override {
    team().wait_until(
        [&] {
          const bool idle = backend().idle();
          return connection_.settled("waiting") && idle;
        },
        "its GPU");
  }

  [[nodiscard]] bool capturable() const override { return capturable_; }
  void abort() override { connection_.close(ncclCommAbort); }

 private:
  /// Returns once the work is on its stream.
  template <class Work>
  void queue(const char* doing, const char* awaited, const Work& work) {
    connection_.call(doing, work);
    team().wait_until([&] { return connection_.settled(doing); }, awaited);
  }

  /// Within a process, an allocation by any thread can deadlock with NCCL work that only some ranks
  /// have launched. So all ranks, of every replica, stay in a meeting until the last launch.
  void await_launches(Group group) {
    if (!capturable_) meet_after_queueing(group);
  }

  cudaStream_t stream(Stream which) { return static_cast<cudaStream_t>(backend().native(which)); }

  template <class Start>
  ncclResult_t post(const std::vector<Message>& messages, Start start, ncclComm_t comm) {
    for (const Message& message : messages) {
      if (message.bytes == 0) continue;
      const ncclResult_t status = start(message.data, message.bytes, ncclInt8, message.peer, comm,
                                        stream(Stream::transfer));
      if (status != ncclSuccess && status != ncclInProgress) return status;
    }
    return ncclSuccess;
  }

  bool capturable_;
  std::unique_ptr<kernels::Event> fork_;
  std::unique_ptr<kernels::Event> join_;
  Connection connection_;
};

}  // namespace

std::unique_ptr<Transport> make_nccl_transport(Team& team, kernels::Backend& backend,
                                               std::shared_ptr<kernels::DriverCalls> calls,
                                               bool capturable) {
  nccl();  // Loading may take long, and is no wait for a peer.
  return std::make_unique<Nccl>(team, backend, std::move(calls), capturable);
}

std::string nccl_version() {
  int version = 0;
  check(ncclGetVersion(&version), "telling its version");
  return fmt::format("{}.{}.{}", version / 10000, version / 100 % 100, version % 100);
}

}  // namespace halograph
