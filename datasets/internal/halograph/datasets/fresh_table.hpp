#pragma once

#include <halograph/datasets/prepare.hpp>

namespace halograph {

/// Which of the readings' digits are kept: those that `needs_doubles` asks for, or all.
enum class Digits { needed, all };

/// As `read_signals`, but it also reads the `covariate_columns` of `sources`, if it names any.
[[nodiscard]] Dataset read_fresh_table(const Sources& sources,
                                       const std::optional<Cadence>& cadence, Notes& notes,
                                       Digits digits = Digits::needed);

}  // namespace halograph
