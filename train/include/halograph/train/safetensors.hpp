#pragma once

#include <filesystem>

#include <halograph/nn/weights.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// Reads tensors of F32, F64, F16, BF16 or I64 as floats, in the order of their names.
[[nodiscard]] std::vector<Weight> load_safetensors(const std::filesystem::path& path);
/// Writes F32. A failure leaves an existing file as it was.
void save_safetensors(const std::vector<Weight>& weights, const std::filesystem::path& path);

}  // namespace halograph
