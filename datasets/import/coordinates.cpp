#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "import/column_names.hpp"
#include "import/graphs.hpp"
#include "import/numbers.hpp"

namespace halograph {
namespace {

using Pair = std::array<double, 2>;
using Found = std::vector<std::size_t>;

Found latitudes(const Row& row) {
  return columns_named(row, {"lat", "latitude", "latdeg", "latitudedeg", "stoplat"});
}
Found longitudes(const Row& row) {
  return columns_named(row,
                       {"lon", "lng", "long", "longitude", "londeg", "longitudedeg", "stoplon"});
}
Found eastings(const Row& row) { return columns_named(row, {"x", "easting", "xcoord", "posx"}); }
Found northings(const Row& row) { return columns_named(row, {"y", "northing", "ycoord", "posy"}); }
/// LibCity's are GeoJSON's: `[longitude, latitude]`, or lists of those.
Found geojson(const Row& row) {
  return columns_named(row, {"geoid"}).empty() ? Found()
                                               : columns_named(row, {"coordinates", "coordinate"});
}

bool names_axes(const Row& row) {
  return (!latitudes(row).empty() && !longitudes(row).empty()) ||
         (!eastings(row).empty() && !northings(row).empty()) || !geojson(row).empty();
}

/// The rows of a table of coordinates.
struct Places {
  std::vector<std::string> ids;  ///< None if the table has no column of them.
  Locations locations;
  std::vector<std::int64_t> lines;
};

class PlaceReader {
 public:
  PlaceReader(const Sources& sources, Notes& notes)
      : table_(Input(sources.coordinates, sources, ".geo")),
        sources_(sources),
        notes_(notes),
        axes_(sources.axes) {}

  Places read(const std::vector<std::string>& known) {
    find_axes();
    const std::optional<std::size_t> id = find_ids(known);
    NumberReader numbers(table_, {x_, y_}, sources_.layout.decimal);
    for (Row row; table_.next(row);) {
      table_.require_within(row, header_.cells.size());
      if (id && row[*id].empty()) table_.fail(row.line, "the row has no node id");
      if (id) places_.ids.emplace_back(row[*id]);
      const Pair point =
          x_ == y_ ? centre_of(row)
                   : Pair{numbers.read(row, x_, header_[x_]), numbers.read(row, y_, header_[y_])};
      if (std::abs(point[0]) > 1e15 || std::abs(point[1]) > 1e15)
        table_.fail(row.line, "a coordinate is infinite or too large");
      places_.locations.points.push_back(point);
      places_.lines.push_back(row.line);
    }
    settle_axes();
    return std::move(places_);
  }

 private:
  void find_axes() {
    table_.find_start(names_axes, notes_);
    const Row& first = table_.preview()[0];
    const std::size_t width = first.cells.size();
    header_ = {.line = first.line, .cells = numbered_ids(static_cast<std::int64_t>(width), 1)};
    if (std::none_of(first.cells.begin(), first.cells.end(), looks_numeric)) table_.next(header_);
    if (table_.preview().empty()) table_.fail(header_.line, "there are no rows below the header");
    const auto take = [&](const Found& xs, const Found& ys, Axes axes) {
      if (xs.empty() || ys.empty()) return false;
      x_ = at_most_one(table_, header_, xs).value_or(0);
      y_ = at_most_one(table_, header_, ys).value_or(0);
      const bool said = axes_ == Axes::planar || (axes_ != Axes::automatic && axes == Axes::planar);
      if (!said) axes_ = axes;
      return true;
    };
    if (take(longitudes(header_), latitudes(header_), Axes::longitude_latitude) ||
        take(eastings(header_), northings(header_), Axes::planar) ||
        take(geojson(header_), geojson(header_), Axes::longitude_latitude)) {
      return;
    }
    if (width < 2 || width > 3 || (!looks_numeric(header_[0]) && axes_ == Axes::automatic)) {
      table_.fail(header_.line,
                  fmt::format("coordinates need columns named latitude and longitude, or x and y, "
                              "or else just an id and the two of them, but these are {}",
                              shown(header_.cells)));
    }
    x_ = width - 2;
    y_ = width - 1;
  }

  /// The column that is named like ids, unless another has more of the signals' own.
  [[nodiscard]] std::optional<std::size_t> find_ids(const std::vector<std::string>& known) const {
    Found columns = columns_meant(
        header_, looks_numeric(sources_.layout.node_column) ? "" : sources_.layout.node_column);
    for (const std::size_t column : id_columns(header_)) columns.push_back(column);
    const std::size_t named = columns.size();
    for (std::size_t column = 0; column < std::min<std::size_t>(header_.cells.size(), 100);
         ++column) {
      if (column != x_ && column != y_) columns.push_back(column);
    }
    if (columns.empty()) return std::nullopt;
    const std::deque<Row>& rows = table_.preview();
    Interner ids;
    for (const std::string& id : known) ids.intern(lower_case(id));
    std::optional<std::size_t> best;
    std::size_t most = 0;
    for (std::size_t i = 0; i < columns.size(); ++i) {
      std::set<std::string_view> cells;
      for (const Row& row : rows) cells.insert(row[columns[i]]);
      const std::size_t count =
          std::count_if(cells.begin(), cells.end(),
                        [&](std::string_view cell) { return ids.find(lower_case(cell)) >= 0; });
      const bool plausible = i < named || 2 * cells.size() > rows.size();
      if (plausible && (!best || count > most)) std::tie(best, most) = std::pair(columns[i], count);
    }
    return best;
  }

  [[nodiscard]] Pair centre_of(const Row& row) const {
    std::string_view text = row[x_];
    Pair sums{};
    std::size_t count = 0;
    for (; text.find_first_not_of("[], ") != std::string_view::npos; ++count) {
      text.remove_prefix(text.find_first_not_of("[], "));
      const std::string_view word = text.substr(0, text.find_first_of("[], "));
      const auto value = plain_number(word);
      if (!value) refuse_cell(table_, row.line, row[x_], header_[x_], "is not a list of numbers");
      sums[count % 2] += *value;
      text.remove_prefix(word.size());
    }
    if (count % 2 != 0) refuse_cell(table_, row.line, row[x_], header_[x_], "is not made of pairs");
    const double share = count == 0 ? std::nan("") : 2 / static_cast<double>(count);
    return {sums[0] * share, sums[1] * share};
  }

  /// Unnamed columns are settled by their range, since only a longitude can pass 90.
  void settle_axes() {
    std::vector<Pair>& points = places_.locations.points;
    const auto beyond = [&](std::size_t axis, double limit) {
      return std::find_if(points.begin(), points.end(),
                          [&](const Pair& point) { return std::abs(point[axis]) > limit; });
    };
    if (axes_ == Axes::automatic) {
      const bool first = beyond(0, 90) != points.end();
      const bool second = beyond(1, 90) != points.end();
      if (!first && !second)
        table_.fail(header_.line,
                    "the coordinates have no names, and their range does not show what they are: "
                    "give --axes lat-lon or lon-lat or x-y");
      const bool planar = (first && second) || beyond(first ? 0 : 1, 180) != points.end();
      axes_ = planar ? Axes::planar : first ? Axes::longitude_latitude : Axes::latitude_longitude;
      notes_.push_back(
          fmt::format("The coordinates were taken for {}.", planar  ? "x and y"
                                                            : first ? "longitude and latitude"
                                                                    : "latitude and longitude"));
    }
    for (Pair& point : points) {
      if (axes_ == Axes::latitude_longitude) std::swap(point[0], point[1]);
    }
    places_.locations.geographic = axes_ != Axes::planar;
    const auto stray = std::min(beyond(0, 360), beyond(1, 90));
    if (axes_ == Axes::planar || stray == points.end()) return;
    table_.fail(places_.lines[stray - points.begin()],
                fmt::format("latitude {} and longitude {} are not on Earth: check which is which, "
                            "or give --axes x-y for a flat map",
                            (*stray)[1], (*stray)[0]));
  }

  CsvTable table_;
  const Sources& sources_;
  Notes& notes_;
  Axes axes_;
  Row header_;
  std::size_t x_ = 0;
  std::size_t y_ = 0;
  Places places_;
};

/// For each row, the position of its node among `known`, or -1.
std::vector<std::int32_t> match_rows(Places& places, const Signals& signals,
                                     const std::vector<std::string>& known, const Sources& sources,
                                     Notes& notes) {
  std::vector<std::int32_t> nodes = match_names(places.ids, known, signals.wide());
  const bool strangers = !signals.named && std::count(nodes.begin(), nodes.end(), -1) > 0 &&
                         places.lines.size() == known.size();
  if (!places.ids.empty() && !strangers) return nodes;
  if (places.lines.size() != known.size() || (!signals.listed.empty() && !are_numbered(known))) {
    fail_at(sources.coordinates, 0,
            fmt::format("its {} rows have no ids, and cannot follow the order of the {} nodes: add "
                        "a column named id",
                        places.lines.size(), known.size()));
  }
  places.ids = by_position(places.ids, known);
  notes.push_back(fmt::format(
      "The coordinates were matched to the nodes by {}.",
      places.ids == known ? "the order of their rows" : "their numbers, counted from 1"));
  return match_names(places.ids, known, false);
}

}  // namespace

void locate_nodes(Signals& signals, const Sources& sources, bool complete, Notes& notes) {
  Dataset& dataset = signals.dataset;
  Places places = PlaceReader(sources, notes).read(all_node_ids(dataset));
  if (dataset.sequences.empty()) {
    if (places.ids.empty()) places.ids = numbered_ids(std::ssize(places.lines));
    std::vector<std::string> ids = OrderedIds(places.ids).ids;
    ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
    make_nodes(signals, std::move(ids), true);
  }
  if (complete && std::ssize(places.lines) != dataset.sequences[0].nodes())
    leave_out_empty_nodes(signals, places.ids, notes);
  const std::vector<std::string> known = all_node_ids(dataset);
  const std::vector<std::int32_t> nodes = match_rows(places, signals, known, sources, notes);
  const std::vector<Pair>& points = places.locations.points;
  std::vector<std::int64_t> row_of(known.size(), -1);
  std::int64_t unknown = 0;
  for (std::int64_t row = 0; row < std::ssize(nodes); ++row) {
    if (nodes[row] < 0 && complete && !sources.drop_unknown_nodes)
      refuse_unknown_node(sources.coordinates, places.lines[row], places.ids[row], dataset);
    unknown += nodes[row] < 0 ? 1 : 0;
    if (nodes[row] < 0 || std::isnan(points[row][0] + points[row][1])) continue;
    const std::int64_t before = std::exchange(row_of[nodes[row]], row);
    if (before < 0 || points[before] == points[row]) continue;
    fail_at(sources.coordinates, places.lines[row],
            fmt::format("node {} lies elsewhere on line {}: remove one", shown(places.ids[row]),
                        places.lines[before]));
  }
  const auto lost = std::find(row_of.begin(), row_of.end(), -1);
  if (complete && lost != row_of.end()) {
    const auto row = std::find(nodes.begin(), nodes.end(), lost - row_of.begin());
    fail_at(sources.coordinates, row == nodes.end() ? 0 : places.lines[row - nodes.begin()],
            fmt::format("node {} has no coordinates: add them, or leave the node out",
                        shown(known[lost - row_of.begin()])));
  }
  note_count(notes, unknown, "Dropped the coordinates of {} node(s) that the data lacks.");
  note_count(notes, std::count(row_of.begin(), row_of.end(), -1),
             "{} node(s) have no coordinates, and are on no map.");

  const std::vector<std::vector<std::int32_t>> members = places_among_all(dataset);
  for (std::size_t index = 0; index < members.size(); ++index) {
    Locations& locations = dataset.sequences[index].locations;
    locations = {.geographic = places.locations.geographic};
    for (const std::int32_t node : members[index])
      locations.points.push_back(row_of[node] < 0 ? Pair{std::nan(""), std::nan("")}
                                                  : points[row_of[node]]);
  }
}

}  // namespace halograph
