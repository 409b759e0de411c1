#include <halograph/train/batch.hpp>

#include <halograph/graph/host_threads.hpp>

namespace halograph {

std::int32_t BatchPlan::step_of(const Window& window, std::int64_t step) const {
  const std::int64_t at = first_step_of(window) + step;
  return at >= window.first && at < window.origin() ? static_cast<std::int32_t>(at) : -1;
}

Batches::Iterator Batches::begin() {
  staged_ = first_;
  stage_next();
  advance();
  return Iterator(*this);
}

void Batches::stage_next() {
  next_ = {};
  if (staged_ == plans_.size()) return;
  next_ = std::async(prefetch_ ? std::launch::async : std::launch::deferred,
                     [stage = stage_, plan = plans_[staged_++], threads = host_threads()] {
                       set_host_threads(threads);
                       return stage(plan);
                     });
}

void Batches::advance() {
  // Freed first, so that the next batch gets the same memory and its step can be replayed.
  current_.reset();
  if (!next_.valid()) return;
  const Finish finish = next_.get();
  stage_next();
  current_.emplace(finish());
}

}  // namespace halograph
