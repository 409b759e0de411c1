#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace halograph {

using WriteRow = std::function<void(const std::vector<std::string>&)>;

/// Writes, atomically, the rows that `produce` passes on. Cells are quoted where they need it,
/// and one that a spreadsheet would take for a formula gets an apostrophe before it.
void write_csv(const std::filesystem::path& path,
               const std::function<void(const WriteRow&)>& produce);

}  // namespace halograph
