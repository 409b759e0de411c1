#include <cmath>

#include <halograph/datasets/timetable.hpp>

#include "store/civil.hpp"

namespace halograph {
namespace {

constexpr std::int64_t minute = 60 * microseconds_a_second;

/// A time's place in each cycle.
std::array<std::int64_t, 2> slots_of(const Cadence& cadence, std::int64_t time) {
  const std::int64_t wall = cadence.on_the_wall(time);
  if (cadence.spacing != Spacing::fixed) return {0, day_of(wall).month()};
  const auto minute_of = [wall](std::int64_t span) {
    return (wall - floor_div(wall, span) * span) / minute;
  };
  return {minute_of(microseconds_a_day), minute_of(7 * microseconds_a_day)};
}

}  // namespace

void Timetable::Cycle::add(std::int64_t slot, Count more) {
  Count& count = slots[slot];
  if (count.read + more.read > 0) {
    open.passed += more.passed + (count.read == 0 ? count.passed : 0);
    open.read += more.read;
  }
  count = {count.passed + more.passed, count.read + more.read};
}

Timetable::Verdict Timetable::Cycle::verdict(std::int64_t slot) const {
  const auto found = slots.find(slot);
  if (found == slots.end() || open.read == 0) return Verdict::unknown;
  const auto [passed, read] = found->second;
  if (read > 0) return Verdict::open;
  const double missed = 1 - static_cast<double>(open.read) / static_cast<double>(open.passed);
  return passed >= 3 && std::pow(missed, passed) < 1e-3 ? Verdict::closed : Verdict::unknown;
}

void Timetable::add(const Cadence& cadence, std::int64_t time, bool read) {
  if (cadence.clock == Clock::index) return;
  // Of several empty steps in one minute, only the first is evidence.
  const bool later =
      cadence.spacing == Spacing::fixed && time - floor_div(time, minute) * minute >= cadence.step;
  if (later && !read) return;
  const auto slots = slots_of(cadence, time);
  for (std::size_t i = 0; i < slots.size(); ++i) cycles_.at(i).add(slots.at(i), {1, read ? 1 : 0});
}

bool Timetable::open(const Cadence& cadence, std::int64_t time) const {
  if (cadence.clock == Clock::index) return true;
  const auto slots = slots_of(cadence, time);
  return cycles_[0].verdict(slots[0]) == Verdict::open &&
         cycles_[1].verdict(slots[1]) == Verdict::open;
}

bool Timetable::closed(const Cadence& cadence, std::int64_t time, const Timetable& other) const {
  if (cadence.clock == Clock::index) return false;
  const auto slots = slots_of(cadence, time);
  for (std::size_t i = 0; i < slots.size(); ++i) {
    const Verdict mine = cycles_.at(i).verdict(slots.at(i));
    const Verdict theirs = other.cycles_.at(i).verdict(slots.at(i));
    if (mine == Verdict::open || theirs == Verdict::open) continue;
    if (mine == Verdict::closed || theirs == Verdict::closed) return true;
  }
  return false;
}

void Timetable::write(Hdf5File& file) const {
  std::vector<std::int64_t> rows;
  for (std::int64_t i = 0; i < std::ssize(cycles_); ++i) {
    for (const auto& [slot, count] : cycles_.at(i).slots)
      rows.insert(rows.end(), {i, slot, count.passed, count.read});
  }
  if (!rows.empty()) file.write("timetable", rows, {std::ssize(rows) / 4, 4});
}

Timetable Timetable::read(const Hdf5File& file) {
  Timetable table;
  if (!file.has("timetable")) return table;
  const auto rows = file.read<std::int64_t>("timetable");
  for (std::size_t i = 0; i + 3 < rows.size(); i += 4) {
    const Count count{rows[i + 2], rows[i + 3]};
    if (rows[i] < 0 || rows[i] > 1 || count.read < 0 || count.read > count.passed ||
        count.passed > (1LL << 40))
      file.reject("its timetable does not add up");
    table.cycles_.at(rows[i]).add(rows[i + 1], count);
  }
  return table;
}

}  // namespace halograph
