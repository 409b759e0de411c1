#include <fmt/format.h>
#include <nccl.h>

#include <cstring>

#include <halograph/core/op.hpp>
#include <halograph/kernels/error.hpp>

#include "transport/transport.hpp"

namespace halograph {
namespace {

using kernels::Stream;

void check(ncclResult_t status, const char* doing) {
  if (status == ncclSuccess) return;
  throw Error(fmt::format("NCCL failed while {}: {}. {}", doing, ncclGetErrorString(status),
                          ncclGetLastError(nullptr)));
}

/// NCCL binds to the thread's current device, which `launch` set on this thread.
class Nccl final : public Transport {
 public:
  Nccl(Team& team, kernels::Backend& backend, bool capturable)
      : Transport(team, backend),
        capturable_(capturable),
        fork_(backend.make_event()),
        join_(backend.make_event()) {
    ncclUniqueId id{};
    if (team.rank() == 0) check(ncclGetUniqueId(&id), "starting");
    std::memcpy(&id, all_gather(std::as_bytes(std::span(&id, 1)))[0].data(), sizeof id);
    check(ncclCommInitRank(&comm_, team.grid().ranks(), id, team.rank()),
          "joining the ranks, which need a GPU each");
  }

  ~Nccl() override { team().failed() ? ncclCommAbort(comm_) : ncclCommDestroy(comm_); }

  void begin_exchange(Group group, std::vector<Message> sends,
                      std::vector<Message> receives) override {
    meet_for_exchange(group, sends, receives);
    fork_->record(Stream::compute);
    backend().wait(Stream::transfer, *fork_);
    check(ncclGroupStart(), "exchanging halos");
    const ncclResult_t sent = post(sends, ncclSend);
    const ncclResult_t received = post(receives, ncclRecv);
    const ncclResult_t ended = ncclGroupEnd();
    for (const ncclResult_t status : {sent, received, ended}) check(status, "exchanging halos");
    join_->record(Stream::transfer);
    await_launches(group);
  }

  void finish_exchange() override { backend().wait(Stream::compute, *join_); }

  void all_reduce(kernels::View values) override {
    meet_for_sum(values);
    if (values.size() == 0) return;
    check(ncclAllReduce(values.data, values.data, values.size(), ncclFloat, ncclSum, comm_,
                        stream(Stream::compute)),
          "summing");
    await_launches(Group::world);
  }

  /// Polls, since a blocking wait would outlast a peer that has died.
  void synchronize() override {
    team().wait_until(
        [&] {
          ncclResult_t status = ncclSuccess;
          check(ncclCommGetAsyncError(comm_, &status), "waiting");
          check(status, "waiting");
          return backend().idle();
        },
        [] { return "its GPU"; });
  }

  [[nodiscard]] bool capturable() const override { return capturable_; }

 private:
  /// Within a process, an allocation can deadlock with NCCL work that only some ranks have
  /// launched.
  void await_launches(Group group) {
    if (!capturable_) acknowledge(group, nullptr);
  }

  cudaStream_t stream(Stream which) { return static_cast<cudaStream_t>(backend().native(which)); }

  template <class Start>
  ncclResult_t post(const std::vector<Message>& messages, Start start) {
    for (const Message& message : messages) {
      if (message.bytes == 0) continue;
      const ncclResult_t status = start(message.data, message.bytes, ncclInt8, message.peer, comm_,
                                        stream(Stream::transfer));
      if (status != ncclSuccess) return status;
    }
    return ncclSuccess;
  }

  bool capturable_;
  std::unique_ptr<kernels::Event> fork_;
  std::unique_ptr<kernels::Event> join_;
  ncclComm_t comm_ = nullptr;
};

}  // namespace

std::unique_ptr<Transport> make_nccl_transport(Team& team, kernels::Backend& backend,
                                               bool capturable) {
  return std::make_unique<Nccl>(team, backend, capturable);
}

std::string nccl_version() {
  int version = 0;
  check(ncclGetVersion(&version), "telling its version");
  return fmt::format("{}.{}.{}", version / 10000, version / 100 % 100, version % 100);
}

}  // namespace halograph
