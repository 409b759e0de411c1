#pragma once

#include <functional>

#include <halograph/kernels/backend.hpp>

namespace halograph::kernels {

/// Takes a `cudaStream_t` of another library, and a function that queues work on a back end. That
/// work then runs as if it were on the given stream: after what is there, and before what follows.
/// The host does not wait. It throws if the stream is being captured.
using StreamLink = std::function<void(void* stream, const std::function<void()>& queue_work)>;

/// For a GPU's back end, which must outlive the link.
[[nodiscard]] StreamLink link_streams(Backend& backend);

}  // namespace halograph::kernels
