#pragma once

#include <vector>

#include <halograph/kernels/resident_ops.hpp>

#include "cuda/runtime.hpp"

namespace halograph::kernels::cuda {

/// Neighbouring ResidentProducts that one launch can take. Each sample goes through all of them at
/// its own pace. Their results do not depend on how they are grouped.
class ResidentRun {
 public:
  static constexpr std::size_t most = 24;

  /// Launches what it holds first, if the op cannot join that.
  void add(const ResidentProduct& op, Queue queue);
  void launch(Queue queue);
  void clear();
  [[nodiscard]] std::size_t size() const { return ops_.size(); }

 private:
  /// Memory that an op uses. Without `row_bytes`, all samples read all of it.
  struct Extent {
    std::uintptr_t begin;
    std::uintptr_t end;
    std::int64_t row_bytes;

    bool operator==(const Extent&) const = default;
  };

  static std::vector<Extent> extents_of(const ResidentProduct& op);
  [[nodiscard]] bool admits(const ResidentProduct& op, const std::vector<Extent>& extents) const;

  std::vector<ResidentProduct> ops_;
  std::vector<Extent> extents_;
};

}  // namespace halograph::kernels::cuda
