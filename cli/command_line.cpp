#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <new>
#include <thread>

#include <halograph/cli/command_line.hpp>

#include "commands.hpp"
#include "terminal.hpp"

namespace halograph {
namespace {

/// Of several processes the first speaks for all, and its exit ends the others. Any other speaks
/// only if it outlives that, so that one cause gives one message.
int fail(const char* cause, bool own) {
  const bool first = is_main_process();
  if (!first) std::this_thread::sleep_for(std::chrono::seconds(4));
  if (first || own) cli::note_failure(cause);
  return 1;
}

}  // namespace

int run_command_line(int count, const char* const* words) {
  // A file past its size limit is then an error with a name, as on a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    if (count > 0) cli::set_program_name(std::filesystem::path(words[0]).filename());
    cli::run({words + std::min(count, 1), words + count});
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
      return fail("cannot write to standard output", true);
    return 0;
  } catch (const PeerFailure& failure) {
    return fail(failure.what(), false);
  } catch (const std::bad_alloc&) {
    return fail("this machine has run out of memory", true);
  } catch (const std::exception& failure) {
    return fail(failure.what(), true);
  }
}

}  // namespace halograph
