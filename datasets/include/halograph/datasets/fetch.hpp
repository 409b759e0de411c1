#pragma once

#include <halograph/datasets/prepare.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// A dataset of PyTorch Geometric Temporal, as its repository held it at one commit.
struct PublicSet {
  std::string name;
  std::string commit;
  std::string sha256;
  std::int64_t bytes = 0;
  std::string summary{};
};

[[nodiscard]] const std::vector<PublicSet>& public_sets();
/// Throws, with the valid names, if there is none of this one.
[[nodiscard]] const PublicSet& public_set(const std::string& name);

struct FetchOptions {
  /// Where `COMMIT/dataset/NAME.json` is found.
  std::string mirror =
      "https://raw.githubusercontent.com/benedekrozemberczki/pytorch_geometric_temporal";
  /// By default `halograph` in `$XDG_CACHE_HOME`, or in `~/.cache`.
  std::filesystem::path cache{};
  ReadProgress progress{};
};

/// The set's file in the cache, for `Sources::pgt`. It is downloaded unless one with the right
/// checksum is there. A download with another checksum is not kept.
[[nodiscard]] std::filesystem::path fetch(const PublicSet& set, const FetchOptions& options = {});

}  // namespace halograph
