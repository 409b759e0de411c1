#pragma once

#include <chrono>

#include <halograph/tasks/forecast/train.hpp>

#include "terminal.hpp"

namespace halograph::cli {

/// A line for each epoch. Within one, a bar on a terminal, and in a log a line every half minute.
class ProgressPrinter {
 public:
  explicit ProgressPrinter(Display display) : display_(std::move(display)) {}
  void operator()(const Progress& progress);

 private:
  Display display_;
  std::chrono::steady_clock::time_point shown_ = std::chrono::steady_clock::now();
};

}  // namespace halograph::cli
