#pragma once

#include <halograph/core/dlpack.hpp>

namespace halograph::python {

/// PyTorch's tensors, with a null for each that is left out.
using Foreign = std::vector<const DLManagedTensor*>;

/// Views of them, of which those that are left out are undefined.
[[nodiscard]] std::vector<Tensor> borrow_all(Context& ctx, const Foreign& tensors);

/// Whether kernels on a tensor of this size take less time than their launches.
[[nodiscard]] bool is_small(const Tensor& tensor);

/// Calls `work`, which reads the tensors `read` and fills `written`. If `small`, it finds copies in
/// their places, which lie in the pool. All of its work then replays, and few launches remain.
void cross(Context& ctx, bool small, const std::vector<std::vector<Tensor>*>& read,
           std::vector<Tensor>& written, const std::function<void()>& work);

}  // namespace halograph::python
