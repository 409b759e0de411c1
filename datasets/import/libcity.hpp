#pragma once

#include <halograph/datasets/prepare.hpp>

namespace halograph {

/// If the signals are LibCity's NAME.dyna, adds the files beside it, and what their config.json
/// says of them. What `sources` has already stays.
Sources with_libcity_files(Sources sources, bool has_graph, Notes& notes);

}  // namespace halograph
