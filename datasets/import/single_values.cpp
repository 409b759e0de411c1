#include <numeric>

#include <halograph/datasets/single_values.hpp>
#include <halograph/datasets/split.hpp>

#include "import/numbers.hpp"
#include "import/times.hpp"
#include "store/civil.hpp"

namespace halograph {
namespace {

/// Where an ISO time's `Z` or UTC offset starts, or `npos`.
std::size_t offset_in(const std::string& text) {
  return text.find_first_of("Z+-", text.find_first_of("T "));
}

}  // namespace

std::string on_the_clock_of(const Dataset& dataset, const std::string& text) {
  const std::size_t offset = offset_in(text);
  if (offset == std::string::npos || dataset.cadence.clock != Clock::local ||
      !counts_days(dataset.cadence))
    return text;
  const std::string& zone = dataset.layout.time_zone;
  if (zone.empty()) return text.substr(0, offset);
  return dataset.cadence.format(wall_time(read_time({Clock::utc}, text), load_zone(zone)));
}

std::int64_t label_lag(const Dataset& dataset, bool covariates) {
  const auto& others = dataset.layout.others;
  const auto own = std::ranges::find(others, "covariates", &TableLayout::file);
  const TableLayout& layout = covariates && own != others.end() ? *own : dataset.layout;
  const Cadence& cadence = dataset.cadence;
  if (!layout.hour_ending || cadence.clock == Clock::index || counts_days(cadence)) return 0;
  return std::gcd(cadence.step, microseconds_a_day / 24);
}

std::int64_t step_labelled(const Dataset& dataset, const std::string& text, bool covariates,
                           std::optional<std::int64_t> next) {
  const Cadence& cadence = dataset.cadence;
  const std::int64_t lag = label_lag(dataset, covariates);
  if (cadence.clock != Clock::utc || offset_in(text) != std::string::npos)
    return read_time(cadence, on_the_clock_of(dataset, text)) - lag;
  const Cadence wall{Clock::local};
  const std::int64_t start = read_time(wall, text) - lag;
  // The hour that ends as the clocks change may be labelled by what they show afterwards.
  if (next &&
      (cadence.on_the_wall(*next) == start || cadence.on_the_wall(*next + lag) == start + lag))
    return *next;
  return read_time(cadence, wall.format(start));
}

void blank_codes(const Dataset& dataset, std::span<double> readings) {
  blank_missing(readings, dataset.layout);
}

}  // namespace halograph
