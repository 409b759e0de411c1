#include "transport/transport.hpp"

#include <fmt/format.h>

#include <array>
#include <cstring>

#include <halograph/core/op.hpp>
#include <halograph/kernels/error.hpp>

namespace halograph {

std::vector<Bytes> Transport::meet(Group group, Call call, std::span<const std::byte> mine) {
  static constexpr std::array doing = {
      "is exchanging halos",          "is summing over the ranks",
      "is ending a transfer",         "is at a gather or a step's end",
      "has returned from the launch", "is reducing over the replicas"};
  // Shards first, where a peer that is exchanging halos instead would wait.
  if (group == Group::world && team_.grid().shards > 1 && team_.grid().replicas > 1)
    meet(Group::replica, call, Bytes());
  Bytes tagged;
  tagged.reserve(mine.size() + 1);
  tagged.assign(mine.begin(), mine.end());
  tagged.push_back(static_cast<std::byte>(call));
  std::vector<Bytes> all = team_.all_gather(group, std::move(tagged));
  for (int member = 0; member < std::ssize(all); ++member) {
    const auto theirs = static_cast<Call>(all[member].back());
    if (theirs != call) {
      throw Error(fmt::format("rank {} {}, but rank {} {}: all ranks must make the same calls",
                              team_.rank(), doing.at(static_cast<int>(call)),
                              team_.first(group) + member, doing.at(static_cast<int>(theirs))));
    }
    all[member].pop_back();
  }
  return all;
}

std::vector<std::vector<Transport::Entry>> Transport::meet(Group group, Call call,
                                                           const std::vector<Entry>& mine) {
  std::vector<std::vector<Entry>> all;
  for (const Bytes& bytes : meet(group, call, std::as_bytes(std::span(mine)))) {
    std::vector<Entry>& entries = all.emplace_back(bytes.size() / sizeof(Entry));
    if (!bytes.empty()) std::memcpy(entries.data(), bytes.data(), bytes.size());
  }
  return all;
}

std::vector<Bytes> Transport::all_gather(std::span<const std::byte> mine) {
  return meet(Group::world, Call::gather, mine);
}

void Transport::leave() { meet(Group::world, Call::leave, Bytes()); }

std::vector<Transport::Offer> Transport::meet_for_exchange(Group group,
                                                           const std::vector<Message>& sends,
                                                           const std::vector<Message>& receives,
                                                           const kernels::Event* ready) {
  std::vector<Entry> mine;
  mine.reserve(sends.size());
  for (const Message& send : sends) mine.push_back({send.peer, send.bytes, {send.data, ready}});
  const auto all = meet(group, group == Group::replica ? Call::exchange : Call::reduce, mine);

  std::vector<Offer> offers;
  std::vector<std::size_t> cursors(all.size());
  for (const Message& receive : receives) {
    const int member = receive.peer - team_.first(group);
    const std::vector<Entry>& theirs = all[member];
    std::size_t& next = cursors[member];
    while (next < theirs.size() && theirs[next].peer != team_.rank()) ++next;
    const Entry sent = next < theirs.size() ? theirs[next++] : Entry{};
    if (sent.bytes != receive.bytes || theirs.size() != sends.size()) {
      throw Error(
          fmt::format("halo exchange: rank {} expects {} bytes from rank {}, which sends {}. "
                      "Shards must pass the same snapshot, batch size and channels",
                      team_.rank(), receive.bytes, receive.peer, sent.bytes));
    }
    offers.push_back(sent.offer);
  }
  return offers;
}

std::vector<Transport::Offer> Transport::meet_for_sum(kernels::View values,
                                                      const kernels::Event* ready) {
  const auto bytes = static_cast<std::size_t>(values.size() * values.element_bytes);
  std::vector<Offer> offers;
  for (const auto& theirs : meet(Group::world, Call::sum,
                                 std::vector<Entry>{{team_.rank(), bytes, {values.data, ready}}})) {
    if (theirs[0].bytes != bytes) {
      throw Error(fmt::format("sum over ranks: rank {} has {} bytes, but rank {} has {}",
                              team_.rank(), bytes, theirs[0].peer, theirs[0].bytes));
    }
    offers.push_back(theirs[0].offer);
  }
  return offers;
}

std::vector<Transport::Offer> Transport::acknowledge(Group group, const kernels::Event* done) {
  std::vector<Offer> offers;
  for (const auto& theirs :
       meet(group, Call::acknowledge, std::vector<Entry>{{.offer = {.ready = done}}})) {
    offers.push_back(theirs[0].offer);
  }
  return offers;
}

}  // namespace halograph
