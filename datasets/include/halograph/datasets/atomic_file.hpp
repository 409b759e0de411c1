#pragma once

#include <filesystem>
#include <functional>
#include <iosfwd>
#include <vector>

namespace halograph {

/// Calls `write` on a temporary file beside `path`, flushes that to disk and renames it. So `path`
/// holds either what it held before or the whole new content. Throws if any could not be written.
void write_atomically(const std::filesystem::path& path,
                      const std::function<void(std::ostream&)>& write);

/// Removes the temporary files that killed writers of `path` have left.
void remove_unfinished(const std::filesystem::path& path);

/// Throws now, before any long work, if `path` cannot be written or is one of `inputs`.
void check_output(const std::filesystem::path& path,
                  const std::vector<std::filesystem::path>& inputs);

}  // namespace halograph
