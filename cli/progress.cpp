#include "progress.hpp"

#include <fmt/format.h>

#include <cmath>

#include <halograph/tasks/forecast/metrics.hpp>

namespace halograph::cli {
namespace {

using namespace std::chrono_literals;

std::string time_left(double seconds) {
  if (seconds < 100) return fmt::format("{:.0f} s left", seconds);
  if (seconds < 6000) return fmt::format("{:.0f} min left", seconds / 60);
  return fmt::format("{:.1f} h left", seconds / 3600);
}

std::string losses(const EpochLoss& loss, bool best) {
  std::string training = fmt::format("training loss {}", format_figure(loss.training));
  if (std::isnan(loss.validation)) return training;
  return fmt::format("{}, validation MAE {}{}", training, format_figure(loss.validation),
                     best ? " (best)" : "");
}

}  // namespace

void ProgressPrinter::operator()(const Progress& progress) {
  const auto now = std::chrono::steady_clock::now();
  if (!progress.loss && now - shown_ < (display_.status ? 100ms : 30s)) return;
  shown_ = now;
  std::string middle = fmt::format("{:.0f}%", 100 * progress.fraction);
  if (progress.loss) {
    middle = losses(*progress.loss, progress.best);
  } else if (display_.status) {
    const std::string filled(static_cast<std::size_t>(30 * progress.fraction), '#');
    middle = fmt::format("[{:<30}] {}", filled, middle);
  }
  const std::string line = fmt::format("epoch {}/{}: {}, {}", progress.epoch, progress.epochs,
                                       middle, time_left(progress.seconds_left));
  display_.status && !progress.loss ? display_.status(line) : display_.note(line);
}

}  // namespace halograph::cli
