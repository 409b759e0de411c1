#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace halograph {

/// The position of each of `names` among `known`, or -1. With `any_case`, as suits column names,
/// those left over on both sides pair up where they differ in letter case alone.
[[nodiscard]] std::vector<std::int32_t> match_names(const std::vector<std::string>& names,
                                                    const std::vector<std::string>& known,
                                                    bool any_case);

}  // namespace halograph
