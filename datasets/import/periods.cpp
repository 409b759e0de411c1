#include "import/time_reader.hpp"

// Times whose last column counts the parts of a month, a day or an hour.
namespace halograph {
namespace {

/// A day's periods run on evenly through a change of the clocks. On a short day they may instead
/// leave out those that the clocks skip, and then the later ones are counted anew.
void start_days_in_zone(Times& days, const Codes& day_of_cell, std::vector<std::int64_t>& counts,
                        std::int64_t first, const cctz::time_zone& zone) {
  const auto in_utc = [&](cctz::civil_second wall) {
    return cctz::convert(wall, zone).time_since_epoch().count() * microseconds_a_second;
  };
  std::vector<std::int64_t> most(days.values.size());
  for (std::size_t i = 0; i < counts.size(); ++i)
    most[day_of_cell[i]] = std::max(most[day_of_cell[i]], counts[i] - first + 1);
  for (std::size_t i = 0; i < counts.size(); ++i) {
    const cctz::civil_day day = day_of(days.values[day_of_cell[i]]);
    const std::int64_t length = in_utc(day + 1) - in_utc(day);
    if (length >= microseconds_a_day || most[day_of_cell[i]] * days.period <= length) continue;
    const auto found = zone.lookup(cctz::civil_second(day) +
                                   (counts[i] - first) * days.period / microseconds_a_second);
    counts[i] =
        first +
        (found.post.time_since_epoch().count() * microseconds_a_second - in_utc(day)) / days.period;
  }
  for (std::int64_t& time : days.values) time = in_utc(day_of(time));
  days.clock = Clock::utc;
}

}  // namespace

/// The last column counts the parts of the month, day or hour that the others give, from 1 or 0.
/// The highest count shows how long they are.
Times TimeReader::periods() const {
  TextColumn wholes{.names = {column.names.begin(), column.names.end() - 1}};
  std::vector<std::int64_t> counts;
  for (const std::string& cell : cells) {
    wholes.codes.push_back(wholes.add(cell.substr(0, cell.rfind(' ')), lines[counts.size()]));
    counts.push_back(whole_number(cell.substr(cell.rfind(' ') + 1)).value_or(-1));
    if (counts.back() < 0 || counts.back() > most_periods) refuse_form(counts.size() - 1);
  }
  const std::int64_t first = std::min<std::int64_t>(std::ranges::min(counts), 1);
  const std::int64_t most = std::ranges::max(counts);
  const TimeHints exact{hints.layout, hints.expected};
  const TimeReader reader{path, wholes, exact};
  // Before a period, 20240131 is a date and no other kind of number.
  Times times = DateParser{DateOrder::day_first}(wholes.texts()[0]) && all_digits(wholes.texts()[0])
                    ? reader.dates()
                    : reader.read();
  const auto has = [&](std::string_view letters) {
    const auto is_one = [&](char a, char b) {
      return a == '%' && letters.find(b) < letters.size();
    };
    return std::ranges::adjacent_find(times.format, is_one) != times.format.end();
  };
  const bool hours = times.period == hour_length || has("HIRT");
  const bool days = !hours && times.period == 0 && has("dejFD");
  if (!hours && !has("dej") && has("mbB") && most >= 28) return by(times.format + " %d");
  const std::int64_t parts = hours ? most + 1 - first : 0;
  const auto off_the_hour = [](std::int64_t time) { return time % hour_length != 0; };
  if (((hours || most > 25) && std::ranges::count(counts, most - 1) == 0) ||
      (!days && (parts < 2 || 60 % parts != 0 || wholes.lines.size() < 2 ||
                 std::ranges::any_of(times.values, off_the_hour))))
    refuse(std::ranges::find(counts, most) - counts.begin(),
           "ends in {}, which counts no known parts of a month, a day or an hour: give the "
           "form of all parts as --time-format, or leave that one out and give --combine",
           shown(column.names.back()));
  if (hours) move_to_starts(times, hints);
  times.period = hour_length / (hours         ? parts
                                : most <= 25  ? 1
                                : most <= 50  ? 2
                                : most <= 100 ? 4
                                              : 12);
  times.format +=
      fmt::format(" and a period of {}, counted from {}",
                  Cadence{.clock = Clock::local, .step = times.period}.describe(), first);
  if (days && !hints.layout.time_zone.empty() && times.clock == Clock::local)
    start_days_in_zone(times, wholes.codes, counts, first, load_zone(hints.layout.time_zone));
  times.lines = lines;
  for (std::vector<std::int64_t>* own : {&times.values, &times.written}) {
    if (!own->empty()) *own = picked(*own, wholes.codes);
    for (std::size_t i = 0; i < own->size(); ++i) (*own)[i] += (counts[i] - first) * times.period;
  }
  return times;
}

}  // namespace halograph
