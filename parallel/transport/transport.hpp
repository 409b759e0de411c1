#pragma once

#include <memory>

#include <halograph/core/communicator.hpp>
#include <halograph/core/op.hpp>
#include <halograph/kernels/backend.hpp>

#include "transport/team.hpp"

namespace halograph {

class MpiTeam;

/// What all ways of moving device memory share. Before any data moves, the ranks meet on the host
/// and compare what they are about to do. So unmatched calls are an error rather than a hang.
class Transport : public Communicator {
 public:
  Transport(Team& team, kernels::Backend& backend) : team_(team), backend_(backend) {}

  std::vector<Bytes> all_gather(std::span<const std::byte> mine) final;
  void synchronize() override { backend_.synchronize(); }
  /// The last meeting of a launch.
  void leave();

 protected:
  enum class Call : std::uint8_t { exchange, sum, acknowledge, gather, leave, reduce };

  /// A peer's side of a message to this rank. The addresses hold within its process only.
  struct Offer {
    const std::byte* data = nullptr;
    const kernels::Event* ready = nullptr;
  };

  /// Returns the matching send for each of `receives`.
  std::vector<Offer> meet_for_exchange(Group group, const std::vector<Message>& sends,
                                       const std::vector<Message>& receives,
                                       const kernels::Event* ready = nullptr);
  /// Returns every rank's operand.
  std::vector<Offer> meet_for_sum(kernels::View values, const kernels::Event* ready = nullptr);
  /// Returns every member's event.
  std::vector<Offer> acknowledge(Group group, const kernels::Event* done);

  [[nodiscard]] Team& team() const { return team_; }
  [[nodiscard]] kernels::Backend& backend() const { return backend_; }

 private:
  struct Entry {
    std::int64_t peer = 0;
    std::size_t bytes = 0;
    Offer offer;
  };

  std::vector<Bytes> meet(Group group, Call call, std::span<const std::byte> mine);
  std::vector<std::vector<Entry>> meet(Group group, Call call, const std::vector<Entry>& mine);

  Team& team_;
  kernels::Backend& backend_;
};

/// For ranks that are threads: each copies straight from its peers' memory.
std::unique_ptr<Transport> make_in_process_transport(Team& team, kernels::Backend& backend);
/// For CPU ranks that are processes.
std::unique_ptr<Transport> make_mpi_transport(MpiTeam& team, kernels::Backend& backend);
/// For ranks with a GPU each. Collective. Capture is safe only with one GPU in a process.
std::unique_ptr<Transport> make_nccl_transport(Team& team, kernels::Backend& backend,
                                               bool capturable);
/// Such as "2.28.9", or empty in a build without NCCL.
std::string nccl_version();

}  // namespace halograph
