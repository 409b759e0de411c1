#include <algorithm>
#include <cmath>

#include <halograph/datasets/calendar_columns.hpp>
#include <halograph/datasets/usual_range.hpp>

#include "import/ids.hpp"
#include "store/calendar_fields.hpp"
#include "store/civil.hpp"

namespace halograph {
namespace {

using Civil = cctz::civil_second;
using TimedValues = std::span<const TimedValue>;

/// A sample of a series leaves out none of this many steps at its start.
constexpr std::size_t unbroken_steps = 512;

int weekday(Civil at) { return static_cast<int>(cctz::get_weekday(cctz::civil_day(at))); }
int yearday(Civil at) { return cctz::get_yearday(cctz::civil_day(at)) - 1; }

struct Field {
  std::string_view names;  ///< As `simplified` gives them, each between spaces.
  double most;
  /// Counted from 0. A column may also count from 1.
  std::int64_t (*of)(Civil);
  /// The ways to number a year's weeks differ by up to this many.
  double slack = 0;
};

constexpr std::string_view years = " year yr yyyy yy jahr ano año annee année ";
constexpr std::string_view weekdays = " weekday dayofweek dow wday day wochentag ";

constexpr auto fields = std::to_array<Field>({
    {years, 2200, [](Civil at) -> std::int64_t { return at.year(); }},
    {years, 99, [](Civil at) -> std::int64_t { return at.year() % 100; }},
    {" quarter qtr quartal trimestre ", 4,
     [](Civil at) -> std::int64_t { return (at.month() - 1) / 3; }},
    {" month mon mo mnth mm monat mes mois ", 12,
     [](Civil at) -> std::int64_t { return at.month() - 1; }},
    {" week wk weekofyear isoweek epiweek woche kw semana semaine ", 53,
     [](Civil at) -> std::int64_t { return yearday(at) / 7; }, 2},
    {" day dd dy dom mday dayofmonth tag dia día jour ", 31,
     [](Civil at) -> std::int64_t { return at.day() - 1; }},
    {" dayofyear doy yday jday julianday ", 366,
     [](Civil at) -> std::int64_t { return yearday(at); }},
    {weekdays, 7, [](Civil at) -> std::int64_t { return weekday(at); }},
    {weekdays, 7, [](Civil at) -> std::int64_t { return (weekday(at) + 1) % 7; }},
    {" weekend isweekend ", 1, [](Civil at) -> std::int64_t { return weekday(at) / 5; }},
    {" isweekday ", 1, [](Civil at) -> std::int64_t { return 1 - weekday(at) / 5; }},
    {" hour hr hh hourofday stunde hora heure ", 24,
     [](Civil at) -> std::int64_t { return at.hour(); }},
    {" minute minuto mi mn ", 60, [](Civil at) -> std::int64_t { return at.minute(); }},
    {" yearmonth yyyymm ", 220'012,
     [](Civil at) -> std::int64_t { return at.year() * 100 + at.month(); }},
    {" yyyymmdd datekey ", 22'001'231,
     [](Civil at) -> std::int64_t { return (at.year() * 100 + at.month()) * 100 + at.day(); }},
});

bool is_named(const Field& field, std::string_view name) {
  return field.names.find(" " + simplified(name) + " ") != std::string_view::npos;
}

/// Two letters are as likely a state, a country or a unit: MI, MO, HR, mm.
bool is_abbreviation(std::string_view name) {
  return simplified(name).size() <= 2 && !is_one_of(name, {"yr", "yy"});
}

/// Such as `pickup_hour`.
bool mentions_calendar(std::string_view name) {
  const std::string simple = simplified(name);
  return std::ranges::any_of(
      std::array{"year", "quarter", "month", "week", "day", "date", "hour", "minute"},
      [&](const char* word) { return simple.find(word) != std::string::npos; });
}

double field_at(const Field& field, std::int64_t time, std::int64_t shift = 0) {
  return static_cast<double>(field.of(Civil() + (floor_div(time, microseconds_a_second) + shift)));
}

bool changes(const Field& field, TimedValues column) {
  const double first = field_at(field, column[0].time);
  return std::any_of(column.begin(), column.end(), [&](const TimedValue& cell) {
    return std::abs(field_at(field, cell.time) - first) > 4 * field.slack;
  });
}

/// The column may be on another clock than the times, and that clock may have summer time.
bool follows(const Field& field, TimedValues column) {
  constexpr std::int64_t hour = 3600;
  for (std::int64_t offset = -13 * hour; offset <= 14 * hour; offset += hour / 4) {
    for (const double first : {0, 1}) {
      const auto fits = [&](const TimedValue& cell, std::int64_t shift) {
        const double error = cell.value - first - field_at(field, cell.time, shift);
        return std::abs(field.slack > 0 ? std::remainder(error, 52) : error) <= field.slack;
      };
      if (std::all_of(column.begin(), column.end(), [&](const TimedValue& cell) {
            return cell.value == std::floor(cell.value) &&
                   (fits(cell, offset) || fits(cell, offset + hour));
          }))
        return true;
    }
  }
  return false;
}

/// Whether its first values are whole, and count on until they start again, as a calendar's do.
bool counts_in_cycles(TimedValues column, double range) {
  const TimedValues first = column.first(std::min(column.size(), unbroken_steps));
  const auto whole = [](const TimedValue& cell) { return cell.value == std::floor(cell.value); };
  const auto slips_back = [&](const TimedValue& a, const TimedValue& b) {
    return b.value < a.value && a.value - b.value < range / 2;
  };
  return std::ranges::all_of(first, whole) &&
         std::ranges::adjacent_find(first, slips_back) == first.end();
}

/// Up to a few thousand of a node's readings of one feature, from all parts of the sequence.
std::vector<TimedValue> sample_of(const Dataset& dataset, const Sequence& sequence,
                                  const std::vector<double>& readings, std::size_t feature) {
  std::vector<TimedValue> column;
  for (std::int64_t step = 0; step < sequence.steps();
       step += 1 + step / std::int64_t{unbroken_steps}) {
    const double value = readings[step * dataset.features.size() + feature];
    if (!std::isnan(value))
      column.push_back({dataset.cadence.advance(sequence.start, step), value});
  }
  return column;
}

bool is_calendar(const Dataset& dataset, const std::string& name, TimedValues column) {
  if (holds_calendar(name, column, dataset.cadence.clock != Clock::index)) return true;
  // The mean or the sum of a day's hours is no hour, so there the name has to do.
  const bool sums = dataset.layout.combine == Combine::sum;
  if ((!sums && dataset.layout.step.empty()) || column.empty() || is_abbreviation(name))
    return false;
  const auto [least, most] = std::ranges::minmax(column, {}, &TimedValue::value);
  const Extent range{least.value, most.value};
  return std::ranges::any_of(fields, [&](const Field& field) {
    return is_named(field, name) && (sums || (range.low >= 0 && range.high <= field.most));
  });
}

}  // namespace

bool has_calendar_name(std::string_view name) {
  return mentions_calendar(name) ||
         std::ranges::any_of(fields, [&](const Field& field) { return is_named(field, name); });
}

bool holds_calendar(std::string_view name, TimedValues column, bool dated) {
  if (column.empty()) return false;
  const auto [least, most] = std::ranges::minmax(column, {}, &TimedValue::value);
  const double low = least.value;
  const double high = most.value;
  // A constant fits some field by chance, and without dates so do rare events.
  if (is_abbreviation(name) && high - low < (dated ? 1 : 3)) return false;
  if (!dated && !counts_in_cycles(column, high - low)) return false;
  const bool hinted = dated && low < high && mentions_calendar(name);
  return std::ranges::any_of(fields, [&](const Field& field) {
    const bool named = is_named(field, name);
    return low >= 0 && high <= field.most && (named || (hinted && changes(field, column))) &&
           (!dated || follows(field, column));
  });
}

std::vector<bool> calendar_features(const Dataset& dataset) {
  constexpr std::int64_t most_nodes = 4;
  const std::vector<std::string>& names = dataset.features;
  std::vector<bool> calendar(names.size());
  if (std::none_of(names.begin(), names.end(), has_calendar_name)) return calendar;
  std::vector<bool> refuted(names.size());
  std::int64_t left = most_nodes;
  for (const Sequence& sequence : dataset.sequences) {
    const std::int64_t count = std::min(left, sequence.nodes());
    left -= count;
    for (std::int64_t i = 0; i < count; ++i) {
      const NodeId node{static_cast<std::int32_t>(i * sequence.nodes() / count)};
      const std::vector<double> readings = sequence.readings.read<double>({&node, 1});
      for (std::size_t feature = 0; feature < names.size(); ++feature) {
        if (refuted[feature] || !has_calendar_name(names[feature])) continue;
        const std::vector<TimedValue> column = sample_of(dataset, sequence, readings, feature);
        if (column.empty()) continue;
        calendar[feature] = is_calendar(dataset, names[feature], column);
        refuted[feature] = !calendar[feature];
      }
    }
  }
  return calendar;
}

}  // namespace halograph
