#include "file_progress.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

namespace halograph::cli {

FileProgress::FileProgress() : terminal_(isatty(STDERR_FILENO) != 0) {}

FileProgress::~FileProgress() {
  if (drawn_) std::fputs("\x1b[K", stderr);
}

void FileProgress::operator()(const std::string& name, double fraction) {
  using namespace std::chrono_literals;
  const auto now = std::chrono::steady_clock::now();
  if (now - shown_ < (terminal_ ? 100ms : 10s)) return;
  shown_ = now;
  fraction = std::clamp(fraction, 0.0, 1.0);
  if (!terminal_) return fmt::print(stderr, "{}: {:.0f}%\n", name, 100 * fraction);
  const std::string filled(static_cast<std::size_t>(30 * fraction), '#');
  fmt::print(stderr, "\x1b[K{:.40}: [{:<30}] {:.0f}%\r", name, filled, 100 * fraction);
  drawn_ = true;
}

}  // namespace halograph::cli
