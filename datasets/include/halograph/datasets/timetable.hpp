#pragma once

#include <array>
#include <cstdint>
#include <map>

#include <halograph/datasets/calendar.hpp>
#include <halograph/datasets/hdf5_file.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// Counts which times of the day and of the week, or which months, have had readings. That shows
/// those which never have any, such as nights and weekends.
class Timetable {
 public:
  /// Notes one step, and whether any node had a reading in it.
  void add(const Cadence& cadence, std::int64_t time, bool read);

  /// Whether it has had readings at such a time, so that no other timetable can close it.
  [[nodiscard]] bool open(const Cadence& cadence, std::int64_t time) const;
  /// Whether neither this nor `other` has had a reading at such a time, and one of them has passed
  /// it too often for that to be chance.
  [[nodiscard]] bool closed(const Cadence& cadence, std::int64_t time,
                            const Timetable& other) const;

  /// A file may lack one, which reads as empty.
  void write(Hdf5File& file) const;
  [[nodiscard]] static Timetable read(const Hdf5File& file);

 private:
  enum class Verdict { unknown, open, closed };
  struct Count {
    std::int64_t passed = 0;
    std::int64_t read = 0;
  };
  /// The minutes of a day or of a week, or the months of a year.
  struct Cycle {
    std::map<std::int64_t, Count> slots;
    Count open;  ///< Summed over the slots that have had a reading.

    void add(std::int64_t slot, Count more);
    [[nodiscard]] Verdict verdict(std::int64_t slot) const;
  };

  std::array<Cycle, 2> cycles_;
};

}  // namespace halograph
