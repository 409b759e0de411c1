#pragma once

namespace halograph {

/// Sets how many threads the OpenMP loops of the calling rank use, and returns that. With no number
/// `asked`, the ranks of a process share `OMP_NUM_THREADS`, or else its part of the cores.
int choose_threads(int asked, int local_ranks, int local_processes);

/// Starts those threads now. OpenMP ends the process if it cannot, as once memory has run out.
void start_threads();

}  // namespace halograph
