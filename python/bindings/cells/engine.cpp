#include "cells/engine.hpp"

#include <halograph/graph/host_threads.hpp>
#include <halograph/parallel/lone_rank.hpp>

namespace halograph::python {

Engine::Engine(const kernels::BackendOptions& options)
    : threads_(options.cpu_threads),
      backend_(kernels::make_backend(options)),
      ctx_(make_lone_rank(backend_, {})) {
  if (options.device.is_gpu()) link_ = kernels::link_streams(*backend_);
}

void Engine::run(void* stream, const std::function<void(Context&)>& queue_work) {
  const std::lock_guard lock(mutex_);
  set_host_threads(threads_);
  const auto work = [&] { queue_work(*ctx_); };
  link_ ? link_(stream, work) : work();
}

}  // namespace halograph::python
