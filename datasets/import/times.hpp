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

/// Collects a column's distinct times, and reads them together: whether 01/02 is in January, or a
/// number is a step or a Unix time, shows only in the whole column.
class TimeColumn {
 public:
  TimeColumn(std::filesystem::path path, std::string_view name)
      : path_(std::move(path)), name_(name) {}

  /// The cell's index in the result of `resolve`.
  std::int32_t add(std::string_view cell, std::int64_t line);
  [[nodiscard]] Times resolve(const TimeHints& hints) const;

 private:
  [[nodiscard]] Times resolve_numbers(const TimeHints& hints) const;
  [[nodiscard]] std::optional<Times> resolve_compact_dates() const;
  void require_no_carry(const std::vector<double>& numbers) const;
  [[nodiscard]] TimeFormat find_format(const std::vector<double>& numbers,
                                       const TimeHints& hints) const;
  [[nodiscard]] Times resolve_dates(DateOrder order) const;
  [[noreturn]] void refuse(std::size_t index, std::string_view why) const;

  std::filesystem::path path_;
  std::string name_;
  Interner cells_;
  std::vector<std::int64_t> lines_;
};

}  // namespace halograph
