#pragma once

#include <map>

#include "import/draft.hpp"
#include "import/text_column.hpp"

/// From a cell to its moment, from a column to its times, and from those to steps.
namespace halograph {

inline constexpr std::int64_t minute_length = 60 * microseconds_a_second;

struct Moment {
  std::int64_t time = 0;                 ///< In UTC if it has an offset.
  std::optional<std::int32_t> offset{};  ///< How many minutes its clock is ahead of UTC.
  bool ordered = false;  ///< Whether its form depends on the order of day and month.
  bool real = true;      ///< If not, it only stands in for a cell such as 30 February.
};

/// Reads whole cells by a pattern of strftime's. Reading throws if the pattern is none.
class TimePattern {
 public:
  explicit TimePattern(std::string_view pattern);

  std::optional<Moment> operator()(std::string_view cell) const;
  [[nodiscard]] bool ends_in_usual_clock() const;

 private:
  std::string whole_;
  std::size_t start_;  ///< How much of it gives the time.
};

inline std::optional<Moment> parse_time(std::string_view cell, std::string_view pattern) {
  return TimePattern(pattern)(cell);
}

/// Reads the usual forms of dates, with or without a time of day.
struct DateParser {
  /// 01.02.2024 has the day first unless this is `month_first`.
  DateOrder order;
  /// 01/02/24 could also start with the year, so it is read only if the order was given.
  bool order_given = true;
  // Of the last date that was read. Each try starts with its form.
  std::size_t form = 0;
  std::string_view day_pattern{};
  std::string_view clock_pattern{};

  std::optional<Moment> operator()(std::string_view cell);
};

bool looks_like_date(std::string_view cell);
bool looks_like_time_of_day(std::string_view cell);
/// 202401, 2024031 (a day of the year), or 20240131 with or without hours, minutes and seconds.
std::optional<Moment> compact_date(std::string_view cell);
bool run_one_way(const std::vector<std::int64_t>& values);

/// `--step`, such as `5min`, `1d`, `3mo` or a bare number of steps. A duration has the local clock.
std::optional<Cadence> parse_step(const std::string& text);
/// Whether it is a whole number of days or of months.
bool counts_days(const Cadence& step);
/// The last step at or before `time`.
std::int64_t step_at(const Cadence& cadence, std::int64_t start, std::int64_t time);

/// The distinct times of a column.
struct Times {
  std::filesystem::path path;
  Clock clock = Clock::index;
  std::vector<std::int64_t> values{};
  std::vector<std::int64_t> lines{};       ///< Where each first appears. 0 in a file without lines.
  std::string format{};                    ///< How they were read, for the user.
  DateOrder order = DateOrder::automatic;  ///< That of the dates, if they showed one.
  std::string zone{};
  /// In UTC, if `values` were turned into a wall clock's, on which an hour can come twice.
  std::vector<std::int64_t> instants{};
  /// Of times with a UTC offset: what their clocks showed.
  std::vector<std::int64_t> written{};
  std::int64_t period = 0;  ///< How long each lasts, if they count the parts of a day or an hour.
  std::int64_t moved = 0;   ///< How far back `--hour-ending` has moved them.
  /// Once they are in a zone: for each that came twice, the index of its second pass.
  std::map<std::int32_t, std::int32_t> second_passes{};
  Codes unreal{};  ///< Ascending: those that the calendar lacks, if the hints allow any.
};

/// What is known of a column of times, besides its cells.
struct TimeHints {
  const TableLayout& layout;
  std::optional<Cadence> expected{};  ///< That of the data which these times go with.
  std::optional<Cadence> step = parse_step(layout.step);  ///< What they will be floored to.
  bool padded = false;  ///< Whether a short month has as many times as a long one.

  /// If the step is a duration, no number is a step number.
  [[nodiscard]] bool durations() const { return step && step->clock != Clock::index; }
  /// Whether the times may be many and odd, and their minutes are written in the usual way.
  [[nodiscard]] bool allow_near_times() const {
    return durations() && !layout.hour_ending &&
           (layout.time_pattern.empty() || TimePattern(layout.time_pattern).ends_in_usual_clock());
  }
  [[nodiscard]] bool expects(Clock clock) const { return expected && expected->clock == clock; }
};

/// Reads a column's texts together: whether 01/02 is in January, or a number is a step or a Unix
/// time, shows only in all of them.
Times read_times(const std::filesystem::path& path, const TextColumn& column,
                 const TimeHints& hints);
/// The same with its near times, after which each of these `codes` is a place among the values.
Times read_row_times(const std::filesystem::path& path, TextColumn& column, const TimeHints& hints,
                     std::initializer_list<Codes*> codes);
/// The same for the values of a flag, in their zone.
Times read_times(const char* flag, const Texts& texts, const TimeHints& hints);

/// A file's rows, whose order tells the two passes through a repeated hour apart.
struct RowTimes {
  std::span<std::int32_t> times;  ///< As indices. Those of the second pass get new ones.
  /// Which series a row belongs to, if a series has each time only once. Events have none.
  std::function<std::int64_t(std::int64_t)> series_of{};
};
/// Takes times without an offset for those of the layout's zone or else their own, and puts all on
/// the clock of their steps. Days and months are counted on the wall clock: the zone's, or else the
/// one that was written.
void apply_zone(Times& times, const TimeHints& hints, const RowTimes& rows = {});

/// Turns the times of one file into steps.
class TimeGrid {
 public:
  /// Each of `groups` lists one sequence's times, as indices into `times`. With a step in the
  /// hints, times are floored to it. Otherwise they must lie on a grid: the expected one, or else
  /// the one that they show.
  TimeGrid(Times times, const std::vector<Codes>& groups, const TimeHints& hints);

  Cadence cadence;

  [[nodiscard]] std::int64_t time(std::int32_t index) const { return times_.values[index]; }
  [[nodiscard]] std::int64_t instant(std::int32_t index) const {
    return times_.instants.empty() ? time(index) : times_.instants[index];
  }
  [[nodiscard]] std::int64_t start(std::size_t group, std::int64_t step = 0) const {
    return cadence.advance(spans_[group].start, step);
  }
  [[nodiscard]] std::int64_t steps(std::size_t group) const { return spans_[group].steps; }
  /// It is `steps` for a time that lies outside.
  [[nodiscard]] std::int64_t step_of(std::size_t group, std::int32_t index) const {
    const std::int64_t step = step_at(cadence, spans_[group].start, time(index));
    return step < 0 ? steps(group) : std::min(step, steps(group));
  }

  /// For sums: leaves out each first or last step whose times cover less of it than usual. The
  /// times of `events` fall by chance, even where they are so many that they seem to keep a pace.
  void drop_partial_ends(Draft& draft, bool events = false);
  /// Takes the times of one node's rows in each of its steps, in order. Where they come at an even
  /// pace, marks the steps that have fewer than its fullest, and room for more at times of the week
  /// when it ever has one. Rows at odd times, such as single sales, show no such thing.
  [[nodiscard]] std::vector<bool> short_steps(std::size_t group,
                                              const std::vector<Codes>& steps) const;

 private:
  using Ascending = std::vector<std::int64_t>;  ///< Times without repeats.
  struct Span {
    std::int64_t start = 0;
    std::int64_t steps = 0;
  };

  /// How often each gap lies between neighbouring times.
  [[nodiscard]] std::map<std::int64_t, std::int64_t> gaps_in(Spacing spacing) const;
  [[nodiscard]] Cadence infer() const;
  [[nodiscard]] Span span_of(const Ascending& group, bool floored) const;
  void require_no_stray(const Ascending& group, const Span& span) const;
  [[nodiscard]] std::int64_t line_of(std::int64_t time) const;

  Times times_;
  std::vector<Ascending> groups_;
  std::vector<Span> spans_;
};

}  // namespace halograph
