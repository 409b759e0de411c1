#include "launch/supervisor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <system_error>
#include <thread>

namespace halograph {
namespace {

using namespace std::chrono_literals;

std::string describe(const std::exception_ptr& cause) {
  try {
    std::rethrow_exception(cause);
  } catch (const std::exception& failure) {
    return failure.what();
  } catch (...) {
    return "an exception of unknown type";
  }
}

void abort_transport(const Rank& rank) {
  if (Transport* transport = rank.transport) transport->abort();
}

std::jthread start_thread(std::function<void()> work) {
  try {
    return std::jthread(std::move(work));
  } catch (const std::system_error& failure) {
    throw Error(
        fmt::format("cannot start a thread for each rank: {}. List fewer devices, or raise the "
                    "limits on memory and processes that ulimit shows",
                    failure.what()));
  }
}

}  // namespace

void Supervisor::run(const std::function<void(Rank&)>& work) {
  {
    std::vector<std::jthread> threads;
    threads.reserve(ranks_.size());
    try {
      for (Rank& rank : ranks_) threads.push_back(start_thread([&] { run_rank(rank, work); }));
    } catch (...) {
      note_failure(*ranks_[threads.size()].team);
      const std::lock_guard lock(mutex_);
      working_ -= ranks_.size() - threads.size();
      living_ -= ranks_.size() - threads.size();
      changed_.notify_all();
    }
    watch();
  }
  if (first_cause_) std::rethrow_exception(first_cause_);
}

void Supervisor::run_rank(Rank& rank, const std::function<void(Rank&)>& work) {
  try {
    reporting_lack_of_memory([&] { work(rank); });
  } catch (...) {
    note_failure(*rank.team);
  }
  std::unique_lock lock(mutex_);
  --working_;
  changed_.notify_all();
  // A peer may still be using this rank's memory.
  changed_.wait(lock, [this] { return working_ == 0; });
  // Ending a captured step or freeing memory would wait for work that may never end.
  if (first_cause_) abort_transport(rank);
  lock.unlock();
  rank.context = nullptr;
  lock.lock();
  --living_;
  changed_.notify_all();
}

void Supervisor::note_failure(Team& team) {
  {
    const std::lock_guard lock(mutex_);
    if (!first_cause_) first_cause_ = std::current_exception();
  }
  changed_.notify_all();
  team.fail(describe(std::current_exception()));
}

void Supervisor::watch() {
  std::unique_lock lock(mutex_);
  const auto all_stopped = [this] { return working_ == 0; };
  while (!changed_.wait_for(lock, 250ms, [&] { return all_stopped() || first_cause_; })) {
    lock.unlock();
    look_for_stuck_calls();
    lock.lock();
  }
  if (!first_cause_) return;
  if (!changed_.wait_for(lock, 1s, all_stopped)) std::ranges::for_each(ranks_, abort_transport);
  if (changed_.wait_for(lock, 4s, [this] { return living_ == 0; })) return;
  const std::string cause = describe(first_cause_);
  lock.unlock();
  if (on_stuck_) return on_stuck_(cause);
  fmt::print(stderr, "halograph: {}. Waiting for the other ranks to return.\n", cause);
}

/// A rank cannot keep its own deadline inside a call to CUDA or NCCL, so this thread waits for it.
void Supervisor::look_for_stuck_calls() {
  for (Rank& rank : ranks_) {
    if (rank.team->grid().ranks() == 1) return;
    rank.calls->look([&](const std::function<bool()>& returned) {
      try {
        rank.team->wait_until(returned, "a call to CUDA or NCCL");
      } catch (const Error&) {
        note_failure(*rank.team);
      }
    });
  }
}

}  // namespace halograph
