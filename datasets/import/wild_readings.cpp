#include "import/wild_readings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>
#include <map>
#include <utility>

namespace halograph {
namespace {

using Record = SignalRows::Record;
using Records = std::span<const Record>;

/// How many widths of its usual range a reading may lie outside it.
constexpr double plausible_widths = 2 * wild_widths;
/// The range of fewer readings than this may be narrow by chance.
constexpr std::size_t enough_readings = 30;

Extent widened(const Extent& range, double margin) {
  return {range.low - margin, range.high + margin};
}

class WildFinder {
 public:
  explicit WildFinder(const SignalRows& rows) : rows_(rows), width_(rows.width()) {}

  /// Sorting each series would take longer than reading the file. So only those are sorted whose
  /// extremes are far from the middle of a small sample.
  void search(Records records) {
    constexpr double far = std::numeric_limits<double>::infinity();
    std::vector<double> lows(width_, far);
    std::vector<double> highs(width_, -far);
    std::vector<double> row(width_);
    for (const Record& record : records) {
      rows_.values.copy(record.row * width_, row);
      for (std::size_t column = 0; column < width_; ++column) {
        const double value = row[column];
        const double low = lows[column];
        const double high = highs[column];
        lows[column] = value < low ? value : low;
        highs[column] = value > high ? value : high;
      }
    }
    for (std::size_t column = 0; column < width_; ++column) {
      if (lows[column] >= highs[column]) continue;
      const Extent near = near_middle(records, column, {lows[column], highs[column]});
      if (lows[column] < near.low || highs[column] > near.high) search_series(records, column);
    }
  }

  void tell(Notes& notes) const {
    if (count_ == 0) return;
    std::vector<std::string> places;
    for (const auto& [cell, record] : first_) places.push_back(describe(record, cell % width_));
    notes.push_back(fmt::format(
        "{} reading(s) in {} lie far outside the rest of their series: {}{}. They were kept. If "
        "such a value means no reading, give it as --missing-value.",
        count_, rows_.path.filename().string(), fmt::join(places, "; "),
        count_ > places.size() ? fmt::format("; and {} more", count_ - places.size()) : ""));
  }

 private:
  [[nodiscard]] double value_of(const Record& record, std::size_t column) const {
    return rows_.values[record.row * width_ + column];
  }

  void gather(Records records, std::size_t column, std::size_t stride) {
    series_.clear();
    for (std::size_t i = 0; i < records.size(); i += stride) {
      const double value = value_of(records[i], column);
      if (!std::isnan(value)) series_.push_back(value);
    }
  }

  /// Within the plausible range, unless a sixteenth of the sample is wild.
  Extent near_middle(Records records, std::size_t column, const Extent& all) {
    gather(records, column, records.size() / 256 + 1);
    std::erase_if(series_, [&](double value) { return value == all.low || value == all.high; });
    if (series_.size() < 8) return {};
    std::sort(series_.begin(), series_.end());
    const std::size_t tail = std::max<std::size_t>(series_.size() / 16, 3);
    const Extent middle{series_[tail], series_[series_.size() - 1 - tail]};
    return widened(middle, plausible_widths * middle.width());
  }

  /// A code such as -9999 may be too frequent to be wild, but is one value far from all others.
  Extent without_codes(Extent range) {
    const auto [low, high] = std::ranges::minmax(series_);
    const Extent all{low, high};
    const auto ends = std::partition(series_.begin(), series_.end(), [&](double value) {
      return value > all.low && value < all.high;
    });
    const std::span<double> inner(series_.begin(), ends);
    if (inner.size() < std::max(enough_readings, series_.size() - inner.size())) return range;
    const auto [least, most] = std::ranges::minmax(inner);
    if (least == most) return range;
    const Extent near = widened({least, most}, plausible_widths * (most - least));
    return {std::max(range.low, near.low), std::min(range.high, near.high)};
  }

  void search_series(Records records, std::size_t column) {
    constexpr std::size_t most_named = 3;
    gather(records, column, 1);
    const Extent range = without_codes(plausible_range(series_));
    if (std::ranges::all_of(series_, [&](double value) { return range.distance(value) == 0; }))
      return;
    for (const Record& record : records) {
      const double value = value_of(record, column);
      if (std::isnan(value) || range.distance(value) == 0) continue;
      ++count_;
      first_.emplace(record.row * width_ + column, record);
      if (first_.size() > most_named) first_.erase(std::prev(first_.end()));
    }
  }

  [[nodiscard]] std::string describe(Record record, std::size_t column) const {
    const std::vector<std::string>& features = rows_.features;
    for (const Record& own : rows_.unpivoted) {
      if (own.time == record.time && std::cmp_equal(own.node, column / features.size()))
        record.line = own.line;
    }
    return fmt::format("{}, node {}{} reads {}",
                       record.line > 0 ? fmt::format("on line {}", record.line)
                                       : fmt::format("in row {} (counted from 0)", record.row),
                       shown(rows_.node_id(record, static_cast<std::int64_t>(column))),
                       rows_.is_long || !rows_.unpivoted.empty() || features.size() > 1
                           ? fmt::format(" in column {}", shown(features[column % features.size()]))
                           : "",
                       shown_number(value_of(record, column)));
  }

  const SignalRows& rows_;
  std::size_t width_;
  std::vector<double> series_;
  std::size_t count_ = 0;
  std::map<std::size_t, Record> first_;  ///< By their place among the values.
};

}  // namespace

Extent plausible_range(std::span<double> values) {
  const Extent usual = usual_range(values).whole;
  // A flat series shows nothing of how far it can move, except by its size.
  if (usual.width() == 0) return widened(usual, 1e4 * std::max(std::abs(usual.low), 1.0));
  return widened(usual,
                 (values.size() < enough_readings ? 1000 : plausible_widths) * usual.width());
}

void note_wild_readings(const SignalRows& rows, Notes& notes) {
  WildFinder finder(rows);
  for (const std::vector<Record>& records : rows.records) {
    for (auto first = records.begin(); first != records.end();) {
      const auto end = std::partition_point(
          first, records.end(), [&](const Record& other) { return other.node == first->node; });
      finder.search({first, end});
      first = end;
    }
  }
  finder.tell(notes);
}

}  // namespace halograph
