#pragma once

namespace halograph {

/// At its exit, each of several processes waits for the others until the latest stall deadline.
/// This lifts that bound, for work that the first process does alone.
void wait_at_exit_without_deadline();

}  // namespace halograph
