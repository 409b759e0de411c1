#pragma once

#include <halograph/datasets/prepare.hpp>

namespace halograph {

/// As `read_signals`, but it also reads the `covariate_columns` of `sources`, if it names any.
[[nodiscard]] Dataset read_fresh_table(const Sources& sources,
                                       const std::optional<Cadence>& cadence, Notes& notes);

}  // namespace halograph
