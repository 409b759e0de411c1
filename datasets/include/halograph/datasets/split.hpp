#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <halograph/datasets/dataset.hpp>

namespace HALOGRAPH_PUBLIC halograph {

enum class Part { train, validation, test };

[[nodiscard]] const char* name_of(Part part);

/// The steps of one sequence that belong to a part, by `Dataset::split`. One series is cut in time
/// order. Independent sequences are dealt whole, in file order.
[[nodiscard]] Range steps_in(const Dataset& dataset, std::size_t sequence, Part part);

/// From the time of a part's first step to that of the step after its last. It is empty unless the
/// data is one series with dates.
[[nodiscard]] Range times_in(const Dataset& dataset, Part part);

/// Reads a step number, or for data with dates an ISO 8601 date with or without a time of day.
/// One without a UTC offset is on the clocks of the cadence's zone.
[[nodiscard]] std::int64_t read_time(const Cadence& cadence, const std::string& text);
/// Reads two shares, such as `0.6` and `0.2`, or two times.
[[nodiscard]] Split read_split(const Cadence& cadence, const std::string& first,
                               const std::string& second);
/// As `read_split` takes it, with a comma between.
[[nodiscard]] std::string format_split(const Cadence& cadence, const Split& split);

/// How many of a sequence's steps lie before `time`.
[[nodiscard]] std::int64_t steps_before(const Dataset& dataset, std::size_t sequence,
                                        std::int64_t time);
/// The data as if it had ended just before `time`. It copies no readings. Covariates stay, as do
/// the last `known` features, whose steps then have no other readings and the last graph.
[[nodiscard]] Dataset data_before(Dataset dataset, std::int64_t time, std::int64_t known = 0);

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

/// Throws if the graph was made from readings of that part or a later one.
void require_graph_before(const Dataset& dataset, Part part);

/// Throws, with the part's length, if it has no window.
void require_windows(const Dataset& dataset, Part part, WindowSize size);

/// Fills in a window or horizon of 0 with 12, or less where the data is too short for that.
/// Throws if the training part would have no window, or a test part that is not empty.
[[nodiscard]] WindowSize fit_window_size(const Dataset& dataset, WindowSize wanted);

}  // namespace halograph
