#pragma once

#include <chrono>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include <halograph/core/communicator.hpp>

namespace halograph {

/// One rank's link to the others on the host: threads of one process, or MPI processes.
/// It carries small messages and news of failure. Device memory travels by a Transport.
class Team {
 public:
  struct Member {
    int rank = 0;
    Grid grid;
    std::chrono::milliseconds deadline{};
  };

  explicit Team(const Member& member) : member_(member) {}
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  virtual ~Team() = default;

  [[nodiscard]] int rank() const { return member_.rank; }
  [[nodiscard]] Grid grid() const { return member_.grid; }
  [[nodiscard]] int size(Group group) const {
    return group == Group::world ? grid().ranks() : grid().shards;
  }
  /// The lowest rank of this rank's group.
  [[nodiscard]] int first(Group group) const { return rank() / size(group) * size(group); }

  /// Every member's bytes, in rank order. Collective over the group.
  [[nodiscard]] virtual std::vector<Bytes> all_gather(Group group, Bytes mine) = 0;
  /// Throws PeerFailure if another rank has failed.
  virtual void check() = 0;
  /// Tells the others that this rank has failed.
  virtual void fail(const std::string& cause) = 0;
  [[nodiscard]] virtual bool failed() const = 0;

  /// Polls `done`. Throws if another rank fails first, or at the deadline, saying what it awaited.
  void wait_until(const std::function<bool()>& done, const std::function<std::string()>& awaited);

 private:
  Member member_;
};

}  // namespace halograph
