#pragma once

#include <filesystem>

#include <halograph/datasets/dataset.hpp>

#include "import/ids.hpp"

namespace halograph {

struct Times {
  Clock clock = Clock::index;
  std::vector<std::int64_t> values;
  std::vector<std::int64_t> lines;         ///< Where each first appears. 0 in a file without lines.
  DateOrder order = DateOrder::automatic;  ///< That of the dates, if they showed one.
  std::string zone{};
  /// In UTC, if `values` were turned into a wall clock's, on which an hour can come twice.
  std::vector<std::int64_t> instants{};
  /// Of times with a UTC offset: what their clocks showed.
  std::vector<std::int64_t> written{};
  std::string format{};  ///< How they were read, for the user.

  [[nodiscard]] std::int64_t instant(std::int32_t index) const {
    return (instants.empty() ? values : instants)[index];
  }
};

/// What is known of a column of times, besides its cells.
struct TimeHints {
  const TableLayout& layout;
  bool durations = false;        ///< The step is a duration, so no number is a step number.
  std::optional<Clock> clock{};  ///< That of the data which these times go with.
};

/// The distinct times of a column, or of several with spaces between. They are read together:
/// whether 01/02 is in January, or a number is a step or a Unix time, shows only in all of them.
struct TimeColumn {
  std::filesystem::path path;
  std::vector<std::string> names;
  DistinctTexts cells{};

  [[nodiscard]] Times resolve(const TimeHints& hints) const;
};

}  // namespace halograph
