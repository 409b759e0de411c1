#pragma once

#include <halograph/graph/host_threads.hpp>

#include "import/numbers.hpp"
#include "import/times.hpp"
#include "store/civil.hpp"

/// The inside of `read_times`.
namespace halograph {

inline constexpr std::int64_t hour_length = 60 * minute_length;
/// Of five minutes, in a day on which the clocks go back.
inline constexpr std::int64_t most_periods = 300;

/// Of the cells up to the first that is no time.
std::vector<Moment> parse_while_possible(const Texts& cells, const auto& parser) {
  constexpr std::int64_t none = INT64_MIN;
  std::vector<Moment> moments(cells.size(), {none});
  for_each_range(std::ssize(cells), 16 * std::ssize(cells), [&](std::int64_t at, std::int64_t end) {
    for (auto parse = parser; at < end; ++at) {
      moments[at] = parse(cells[at]).value_or(Moment{none});
      if (moments[at].time == none) break;
    }
  });
  moments.erase(std::ranges::find(moments, none, &Moment::time), moments.end());
  return moments;
}

/// Applies `--hour-ending`. Periods are counted from their start already.
void move_to_starts(Times& times, const TimeHints& hints);

struct TimeReader {
  const std::filesystem::path& path;
  const TextColumn& column;
  const TimeHints& hints;
  const Texts& cells = column.texts();
  const std::vector<std::int64_t>& lines = column.lines;

  [[nodiscard]] Times read() const;

 private:
  [[nodiscard]] Times by(const std::string& pattern) const;
  [[nodiscard]] Times dates() const;
  [[nodiscard]] Times numbers() const;
  [[nodiscard]] Times periods() const;
  [[nodiscard]] std::optional<Times> compact_dates(const std::vector<double>& values) const;
  [[nodiscard]] TimeFormat find_format(const std::vector<double>& values, double largest) const;
  [[nodiscard]] std::string pattern_of_parts() const;
  [[nodiscard]] Times times_of(const std::vector<Moment>& moments, std::string format) const;
  void require_true_months() const;
  [[noreturn]] void refuse_form(std::size_t index) const;
  template <class... Args>
  [[noreturn]] void refuse(std::size_t index, fmt::format_string<Args...> why,
                           Args&&... args) const {
    fail_at(path, lines[index], "{} {}", shown(cells[index]),
            fmt::format(why, std::forward<Args>(args)...));
  }
};

}  // namespace halograph
