#include "terminal.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <memory>

#include <halograph/datasets/visible_text.hpp>

namespace halograph::cli {
namespace {

bool results_go_to_standard_output = true;
std::atomic<bool> status_shown = false;
thread_local std::string* kept = nullptr;

/// A failure on standard output is found when that is flushed.
void put(std::FILE* stream, const std::string& text) {
  std::fwrite(text.data(), 1, text.size(), stream);
}

std::string wipe_status(bool shown_next) {
  return status_shown.exchange(shown_next) ? "\x1b[K" : "";
}

void show_status(std::string_view line) {
  std::string text = visible_text(line);
  std::replace(text.begin(), text.end(), '\n', ' ');
  put(stderr, wipe_status(!text.empty()) + text + (text.empty() ? "" : "\r"));
}

}  // namespace

void write_result(std::string_view text) {
  if (kept != nullptr) return void(*kept += visible_text(text));
  put(results_go_to_standard_output ? stdout : stderr, visible_text(text));
}

void give_up_standard_output() { results_go_to_standard_output = false; }

void note(std::string_view line) { put(stderr, wipe_status(false) + visible_text(line) + '\n'); }

std::string text_of(const std::function<void()>& print) {
  std::string text;
  const std::unique_ptr<std::string, void (*)(std::string*)> keeping(
      kept = &text, [](std::string* /*text*/) { kept = nullptr; });
  print();
  return std::move(*keeping);
}

Display standard_error() { return {note, isatty(STDERR_FILENO) != 0 ? show_status : nullptr}; }

}  // namespace halograph::cli
