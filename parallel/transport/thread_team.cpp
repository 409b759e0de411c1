#include "transport/thread_team.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace halograph {

ThreadTeam::Shared::Shared(Grid grid) {
  meetings_.emplace_back(grid.ranks());
  for (int replica = 0; replica < grid.replicas; ++replica) meetings_.emplace_back(grid.shards);
}

std::vector<Bytes> ThreadTeam::all_gather(Group group, Bytes mine) {
  check();
  const bool everyone = size(group) == grid().ranks();
  auto& meeting = shared_.meetings_[everyone ? 0 : 1 + rank() / grid().shards];
  auto& arrivals = meeting.arrivals;
  const auto first_absent = [&] {
    return std::find(arrivals.begin(), arrivals.end(), std::nullopt) - arrivals.begin();
  };

  std::unique_lock lock(meeting.mutex);
  const std::int64_t round = meeting.round;
  arrivals[rank() - first(group)] = std::move(mine);
  if (first_absent() == size(group)) {
    meeting.result.clear();
    for (auto& arrival : arrivals) meeting.result.push_back(*std::exchange(arrival, std::nullopt));
    ++meeting.round;
  }
  lock.unlock();

  wait_until([&] { return meeting.round != round; },
             [&] {
               const std::lock_guard guard(meeting.mutex);
               return fmt::format("rank {}", first(group) + first_absent());
             });
  // The next round cannot replace the result before this rank has joined it.
  return meeting.result;
}

void ThreadTeam::check() {
  if (failed()) throw PeerFailure("another rank failed");
}

}  // namespace halograph
