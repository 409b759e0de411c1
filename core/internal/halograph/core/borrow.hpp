#pragma once

#include <halograph/core/dlpack.hpp>

namespace halograph {

/// A whole view of another library's reals, with any strides. It neither owns them nor waits, so
/// the caller keeps them alive, and in order with this rank's work, until that has run. Give it
/// only to ops that copy, since the rest need aligned memory.
[[nodiscard]] Tensor borrow(Context& ctx, const DLManagedTensor& tensor);

}  // namespace halograph
