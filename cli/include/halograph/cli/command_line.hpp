#pragma once

#include <halograph/kernels/public.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// Does all that the `halograph` program does, with the models that have been registered. Pass it
/// the arguments of `main`, and return its result: 0, or 1 after it has printed an error.
///
/// It acts as the whole program: it prints, and handles Ctrl-C and SIGTERM once training begins.
[[nodiscard]] int run_command_line(int count, const char* const* words);

}  // namespace halograph
