#include "file_progress.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace halograph::cli {

FileProgress::~FileProgress() {
  if (display_.status) display_.status("");
}

void FileProgress::operator()(const std::string& name, double fraction) {
  using namespace std::chrono_literals;
  const auto now = std::chrono::steady_clock::now();
  if (now - shown_ < (display_.status ? 100ms : 10s)) return;
  shown_ = now;
  fraction = std::clamp(fraction, 0.0, 1.0);
  if (!display_.status) return display_.note(fmt::format("{}: {:.0f}%", name, 100 * fraction));
  const std::string filled(static_cast<std::size_t>(30 * fraction), '#');
  display_.status(fmt::format("{:.40}: [{:<30}] {:.0f}%", name, filled, 100 * fraction));
}

}  // namespace halograph::cli
