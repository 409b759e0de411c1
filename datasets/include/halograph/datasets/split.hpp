#pragma once

#include <cstdint>
#include <vector>

#include <halograph/datasets/dataset.hpp>

namespace HALOGRAPH_PUBLIC halograph {

enum class Part { train, validation, test };

[[nodiscard]] const char* name_of(Part part);

/// The steps of one sequence that belong to a part. One series is cut in time order at 70% and 80%,
/// rounded down. Independent sequences are dealt whole, in file order, at the same marks.
[[nodiscard]] Range steps_in(const Dataset& dataset, std::size_t sequence, Part part);

/// From the time of a part's first step to that of the step after its last. It is empty unless the
/// data is one series with dates.
[[nodiscard]] Range times_in(const Dataset& dataset, Part part);

/// A stretch of one sequence: the inputs are steps `first` to `origin() - 1`, and a forecast from
/// it starts at step `origin()`.
struct Window {
  std::int32_t sequence = 0;
  std::int32_t first = 0;
  std::int32_t steps = 0;

  [[nodiscard]] std::int32_t origin() const { return first + steps; }
  bool operator==(const Window&) const = default;
};

struct WindowSize {
  int window = 12;
  int horizon = 12;

  bool operator==(const WindowSize&) const = default;
};

/// The origins of the windows whose targets all lie in the part; their inputs may reach back.
/// An independent sequence that is too short for a whole window gives one shortened window.
[[nodiscard]] Range origins_in(const Dataset& dataset, std::size_t sequence, Part part,
                               WindowSize size);
/// Those windows, in order.
[[nodiscard]] std::vector<Window> windows_in(const Dataset& dataset, Part part, WindowSize size);

/// Throws if the dataset is a graph alone.
void require_signals(const Dataset& dataset);

/// Throws, with the part's length, if it has no window.
void require_windows(const Dataset& dataset, Part part, WindowSize size);

/// Fills in a window or horizon of 0 with 12, or less where the data is too short for that.
/// Throws if the training or the test part would have no window.
[[nodiscard]] WindowSize fit_window_size(const Dataset& dataset, WindowSize wanted);

}  // namespace halograph
