#pragma once

#include <halograph/core/tensor.hpp>

struct DLManagedTensor;

/// Tensors to and from other libraries, without a copy. Both calls wait for this rank's queued
/// work, so they cannot be made inside a step.
namespace HALOGRAPH_PUBLIC halograph {

/// The elements stay until the receiver calls the deleter, even after the launch has ended. Its
/// own work on them must have finished by then. It refuses features, whose rows are not in your
/// order of nodes.
[[nodiscard]] DLManagedTensor* to_dlpack(const Tensor& tensor);

/// Takes over a contiguous tensor on the context's device, with elements of a `Dtype`, whose
/// producer has finished writing it. It calls the deleter once the memory is out of use, and also
/// if it throws. The result is whole, so every rank gives the same.
[[nodiscard]] Tensor from_dlpack(Context& ctx, DLManagedTensor* tensor);

/// The same for this rank's part of any tensor, with rows in the order of `Placement::nodes()`.
[[nodiscard]] DLManagedTensor* rows_to_dlpack(const Tensor& tensor);
[[nodiscard]] Tensor rows_from_dlpack(Context& ctx, DLManagedTensor* tensor);

}  // namespace halograph
