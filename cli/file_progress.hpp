#pragma once

#include <chrono>
#include <string>

#include "terminal.hpp"

namespace halograph::cli {

/// Shows how far a file has been read: a bar on a terminal, which it wipes when it ends, and in a
/// log a line every ten seconds. Quick work shows nothing.
class FileProgress {
 public:
  explicit FileProgress(Display display) : display_(std::move(display)) {}
  FileProgress(const FileProgress&) = delete;
  FileProgress& operator=(const FileProgress&) = delete;
  ~FileProgress();

  void operator()(const std::string& name, double fraction);

 private:
  Display display_;
  std::chrono::steady_clock::time_point shown_ = std::chrono::steady_clock::now();
};

}  // namespace halograph::cli
