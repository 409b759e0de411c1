#pragma once

#include <filesystem>
#include <functional>
#include <iosfwd>

#include <halograph/kernels/public.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// Calls `write` on a temporary file beside `path`, flushes that to disk and renames it. So `path`
/// holds either what it held before or the whole new content. Throws if any could not be written.
///
/// A symbolic link stays, and the file that it names is written. A *stream* is written directly:
/// `-` for standard output, an open descriptor such as `/dev/stdout`, a pipe or a device.
void write_atomically(const std::filesystem::path& path,
                      const std::function<void(std::ostream&)>& write);

}  // namespace halograph
