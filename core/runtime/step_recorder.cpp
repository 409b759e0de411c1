#include "runtime/step_recorder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

namespace halograph {

StepRecorder::StepRecorder(Communicator& communicator, const Context::Settings& settings)
    : communicator_(communicator), settings_(settings) {}

void StepRecorder::submit(Command command) {
  if (!listing_) return execute(command);
  const bool cuts = may_cut_after(command);
  listed_.push_back(std::move(command));
  if (cuts) run_piece(cutting);
}

bool StepRecorder::may_cut_after(const Command& command) {
  using std::holds_alternative;
  const auto* op = std::get_if<kernels::Op>(&command);
  // An update must wait until the step's function has returned, in case that throws.
  if (op != nullptr && holds_alternative<kernels::Update>(*op)) may_cut_ = false;
  if (settings_.grid.ranks() == 1)
    return may_cut_ && listed_.size() + 1 == first_piece * (piece_ + 1);
  // Replicas may differ in their rounds, so a call of all ranks could fall into different pieces.
  const bool joint = holds_alternative<AllReduce>(command) || holds_alternative<AllGather>(command);
  if (joint && settings_.grid.replicas > 1) may_cut_ = false;
  return may_cut_ && holds_alternative<FinishExchange>(command) &&
         ++rounds_ == first_rounds << 2 * piece_;
}

void StepRecorder::step(const std::function<void()>& body) {
  if (in_step_) return body();
  in_step_ = true;
  listing_ = settings_.capture && communicator_.capturable();
  listed_.clear();
  may_cut_ = true;
  rounds_ = 0;
  piece_ = 0;
  outcome_ = Outcome::replayed;
  for_this_step_ = std::exchange(for_next_step_, {});
  try {
    if (!listing_ && !for_this_step_.empty()) agree(ending);
    body();
  } catch (...) {
    in_step_ = false;
    if (std::exchange(listing_, false)) abandon();
    throw;
  }
  in_step_ = false;
  if (!std::exchange(listing_, false)) {
    outcome_ = Outcome::eager;
  } else if (piece_ == 0 || !listed_.empty() || settings_.grid.ranks() > 1) {
    run_piece(ending);
  }
  ++(outcome_ == Outcome::eager ? counts_.eager : counts_.replayed);
  if (outcome_ == Outcome::captured) ++counts_.captured;
}

/// What a failed step has made may outlive it, as a graph's tables do, so its work is still done.
/// Peers may not have failed, so nothing is exchanged, and from there on only tables are built.
void StepRecorder::abandon() {
  using std::holds_alternative;
  bool exact = true;
  for (const Command& command : listed_) {
    const auto* op = std::get_if<kernels::Op>(&command);
    exact = exact && op != nullptr;
    if (op == nullptr || holds_alternative<kernels::Update>(*op)) continue;
    if (exact || holds_alternative<kernels::ConcatCsr>(*op)) communicator_.run(*op);
  }
}

void StepRecorder::interrupt() {
  if (!std::exchange(listing_, false)) return;
  agree_on_end(0);
  execute(listed_);
}

void StepRecorder::require_same(const char* name, double value) {
  if (settings_.grid.ranks() > 1) for_next_step_.push_back({name, value});
}

void StepRecorder::run_piece(Matches place) {
  if (piece_ == pieces_.size()) pieces_.emplace_back();
  Piece& piece = pieces_[piece_];
  Matches mine = completed;
  for (int i = 0; i < most_known; ++i) {
    if (piece.known[i].last_used > 0 && piece.known[i].commands == listed_) mine |= Matches{1} << i;
  }
  // The list is taken first, so that a piece which throws is not run again.
  std::vector<Command> commands = std::exchange(listed_, {});
  const Matches shared = place == ending ? agree_on_end(mine) : agree(mine | cutting);
  if ((shared & place) == 0) {
    may_cut_ = false;
  } else {
    ++piece_;
    outcome_ = std::max(outcome_, run_or_replay(piece, commands, shared & ~place));
    commands.clear();
  }
  listed_ = std::move(commands);
}

/// A rank that wanted to cut here lists on instead, and comes back at its own end.
StepRecorder::Matches StepRecorder::agree_on_end(Matches mine) {
  const Matches shared = agree(mine | ending);
  return (shared & ending) != 0 ? shared : agree(mine | ending);
}

StepRecorder::Outcome StepRecorder::run_or_replay(Piece& piece, std::vector<Command>& commands,
                                                  Matches shared) {
  if ((shared & ~completed) == 0) {
    execute(commands);
    if (shared == completed) remember(piece, commands);
    return Outcome::eager;
  }

  Known& known = piece.known[std::countr_zero(shared)];
  known.last_used = ++clock_;
  ++known.repeats;
  const bool captures = !known.replay;
  if (captures && known.repeats < piece.repeats_to_capture) {
    execute(commands);
    return Outcome::eager;
  }
  if (captures) {
    known.replay = communicator_.capture([this, &known] { execute(known.commands); });
    known.repeats = 0;
  }
  known.replay();
  return captures ? Outcome::captured : Outcome::replayed;
}

void StepRecorder::remember(Piece& piece, std::vector<Command>& commands) {
  Known& oldest = *std::ranges::min_element(piece.known, {}, &Known::last_used);
  if (oldest.replay && oldest.repeats < replays_to_pay) ++piece.repeats_to_capture;
  oldest.commands.swap(commands);
  oldest.replay = nullptr;
  oldest.repeats = 0;
  oldest.last_used = ++clock_;
}

StepRecorder::Matches StepRecorder::agree(Matches mine) {
  Matches shared = mine;
  if (settings_.grid.ranks() == 1) return shared;
  std::vector<double> own = {static_cast<double>(mine)};
  for (const Setting& setting : for_this_step_) own.push_back(setting.value);
  const auto sent = std::as_bytes(std::span(own));
  const std::vector<Bytes> all = communicator_.all_gather(sent);
  const auto number = [&](std::size_t rank, std::size_t index) {
    double value = 0;
    std::memcpy(&value, &all[rank][index * sizeof value], sizeof value);
    return value;
  };
  for (std::size_t rank = 0; rank < all.size(); ++rank) {
    if (all[rank].size() != sent.size()) throw Error("the ranks are not all in the same step");
    shared &= static_cast<Matches>(number(rank, 0));
    for (std::size_t i = 1; i < own.size(); ++i) {
      if (number(rank, i) == number(0, i)) continue;
      throw Error(fmt::format("{} is {} on rank 0, but {} on rank {}: set the same on every rank",
                              for_this_step_[i - 1].name, number(0, i), number(rank, i), rank));
    }
  }
  return shared;
}

void StepRecorder::execute(const std::vector<Command>& commands) {
  for (const Command& command : commands) execute(command);
}

void StepRecorder::execute(const Command& command) {
  if (const auto* op = std::get_if<kernels::Op>(&command)) {
    communicator_.run(*op);
  } else if (const auto* exchange = std::get_if<BeginExchange>(&command)) {
    begin_exchange(*exchange);
  } else if (const auto* sum = std::get_if<AllReduce>(&command)) {
    if (settings_.grid.ranks() > 1) communicator_.all_reduce(sum->values);
  } else if (const auto* gather = std::get_if<AllGather>(&command)) {
    all_gather(*gather);
  } else {
    communicator_.finish_exchange();
  }
}

void StepRecorder::all_gather(const AllGather& gather) {
  const int shards = settings_.grid.shards;
  const int apart = gather.over_replicas ? shards : 1;
  const int own = gather.over_replicas ? settings_.rank / shards : settings_.rank % shards;
  const std::size_t bytes = gather.all.cols * gather.all.element_bytes;
  std::vector<Message> sends;
  std::vector<Message> receives;
  for (int member = 0; member < gather.all.rows; ++member) {
    if (member == own) continue;
    const int peer = settings_.rank + (member - own) * apart;
    sends.push_back({peer, gather.all.data + own * bytes, bytes});
    receives.push_back({peer, gather.all.data + member * bytes, bytes});
  }
  communicator_.begin_exchange(gather.over_replicas ? Group::world : Group::replica,
                               std::move(sends), std::move(receives));
  communicator_.finish_exchange();
}

void StepRecorder::begin_exchange(const BeginExchange& exchange) {
  const int shards = settings_.grid.shards;
  const int first_peer = settings_.rank / shards * shards;
  std::vector<Message> sends;
  std::vector<Message> receives;
  for (const Transfer& transfer : exchange.transfers) {
    if (!transfer.routes) continue;
    const auto list = [&](std::byte* buffer, bool sending, std::vector<Message>& messages) {
      const auto& starts =
          sending != transfer.reversed ? transfer.routes->send : transfer.routes->receive;
      for (int shard = 0; shard < shards; ++shard) {
        if (first_peer + shard == settings_.rank) continue;
        const std::size_t bytes = (starts[shard + 1] - starts[shard]) * transfer.node_bytes;
        Message& message = messages.emplace_back(
            Message{first_peer + shard, buffer + starts[shard] * transfer.node_bytes, bytes});
        if (!sending || transfer.nodes == nullptr || bytes == 0) continue;
        const kernels::View& rows = transfer.rows;
        const std::int64_t row_bytes = rows.cols * rows.element_bytes;
        message.packing = {.from = rows.data,
                           .to = message.data,
                           .bytes = bytes,
                           .nodes = transfer.nodes + starts[shard],
                           .batch = transfer.node_bytes / row_bytes,
                           .row_bytes = row_bytes,
                           .stride_bytes = rows.stride * rows.element_bytes};
      }
    };
    list(transfer.send, true, sends);
    list(transfer.receive, false, receives);
  }
  communicator_.begin_exchange(Group::replica, std::move(sends), std::move(receives));
}

}  // namespace halograph
