#include "file_progress.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "terminal.hpp"

namespace halograph::cli {

FileProgress::FileProgress() : terminal_(has_status_line()) {}

FileProgress::~FileProgress() { show_status(""); }

void FileProgress::operator()(const std::string& name, double fraction) {
  using namespace std::chrono_literals;
  const auto now = std::chrono::steady_clock::now();
  if (now - shown_ < (terminal_ ? 100ms : 10s)) return;
  shown_ = now;
  fraction = std::clamp(fraction, 0.0, 1.0);
  if (!terminal_) return note(fmt::format("{}: {:.0f}%", name, 100 * fraction));
  const std::string filled(static_cast<std::size_t>(30 * fraction), '#');
  show_status(fmt::format("{:.40}: [{:<30}] {:.0f}%", name, filled, 100 * fraction));
}

}  // namespace halograph::cli
