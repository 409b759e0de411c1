#pragma once

#include <halograph/kernels/stream_link.hpp>

#include "cells/graphs.hpp"

namespace halograph::python {

/// One device at one precision, which all layers there share: a context, its memory, and the graphs
/// that it knows. Threads take turns at it, since autograd has its own.
class Engine {
 public:
  explicit Engine(const kernels::BackendOptions& options);

  /// Work that `queue_work` queues runs as if on `stream`, which the CPU ignores.
  void run(void* stream, const std::function<void(Context&)>& queue_work);
  [[nodiscard]] GraphCache& graphs() { return graphs_; }

 private:
  std::mutex mutex_;
  int threads_;
  std::shared_ptr<kernels::Backend> backend_;
  std::unique_ptr<Context> ctx_;
  kernels::StreamLink link_;
  GraphCache graphs_;
};

}  // namespace halograph::python
