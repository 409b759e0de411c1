#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "import/graphs.hpp"
#include "import/numbers.hpp"
#include "import/records.hpp"

namespace halograph {
namespace {

using Pair = std::array<double, 2>;

const ColumnNames latitudes = {"lat", "latitude", "latdeg", "latitudedeg"};
const ColumnNames longitudes = {"lon", "lng", "long", "longitude", "londeg", "longitudedeg"};
const ColumnNames eastings = {"x", "easting", "xcoord", "posx"};
const ColumnNames northings = {"y", "northing", "ycoord", "posy"};

/// The rows of a table of coordinates.
struct Places {
  std::vector<std::string> ids;  ///< None if the table has no column of them.
  Locations locations;
  std::vector<std::int64_t> lines;
  std::string schema;
};

/// Such as `SITE_LATITUDE`.
bool ends_in(std::string_view name, ColumnNames words) {
  const std::vector<std::string> own = words_of(name);
  return is_one_of(name, words) || (!own.empty() && is_one_of(own.back(), words));
}

/// Gives the two coordinates, or LibCity's one column of GeoJSON, their roles. Returns what they
/// are.
Axes find_axes(Schema& schema, const Sources& sources) {
  const Axes given = sources.axes;
  const std::span<const std::string> names = sources.place_columns;
  if (names.size() == 3) schema.assign(Role::node, schema.require(names[0]));
  if (!names.empty()) {
    for (const std::string& name : names.last(2))
      schema.assign(Role::value, schema.only(schema.require(name), "a coordinate", "one"));
    if (given != Axes::automatic) return given;
    const std::string_view first = schema.header[schema.values.at(0)];
    return ends_in(first, longitudes) ? Axes::longitude_latitude
           : ends_in(first, eastings) ? Axes::planar
                                      : Axes::latitude_longitude;
  }
  const auto take = [&](ColumnNames xs, ColumnNames ys, bool loosely) {
    std::array<Columns, 2> found;
    for (const bool y : {false, true}) {
      found[y ? 1 : 0] =
          !loosely ? schema.named(y ? ys : xs) : schema.open([&](std::size_t column) {
            return ends_in(schema.header[column], y ? ys : xs);
          });
    }
    if (found[0].empty() || found[1].empty()) return false;
    for (const Columns& axis : found)
      schema.assign(Role::value, schema.only(axis, "a coordinate", "--place-columns ID,LAT,LON"));
    return true;
  };
  const Axes geographic = given == Axes::planar ? given : Axes::longitude_latitude;
  if (take(longitudes, latitudes, false)) return geographic;
  if (take(eastings, northings, false)) return given == Axes::automatic ? Axes::planar : given;
  if (take(longitudes, latitudes, true) ||
      (has_name(schema.header, {"geoid"}) &&
       schema.assign(Role::feature, schema.named({"coordinates", "coordinate"}))))
    return geographic;
  if (schema.width() < 2 || schema.width() > 3 || (schema.has_header && given == Axes::automatic)) {
    schema.fail(
        fmt::format("no columns are named latitude and longitude, or x and y: give --place-columns "
                    "ID,LAT,LON. The columns are {}",
                    shown(schema.header.cells)));
  }
  schema.assign(Role::value, {schema.width() - 2, schema.width() - 1});
  return given;
}

/// Of `[longitude, latitude]`, or lists of those.
Pair centre_of(const Schema& schema, std::int64_t line, std::string_view cell) {
  Pair sums{};
  std::size_t count = 0;
  bool numbers = true;
  for (std::string_view text = cell; text.find_first_not_of("[], ") != std::string_view::npos;
       ++count) {
    text.remove_prefix(text.find_first_not_of("[], "));
    const std::string_view word = text.substr(0, text.find_first_of("[], "));
    numbers = numbers && plain_number(word);
    sums[count % 2] += plain_number(word).value_or(0);
    text.remove_prefix(word.size());
  }
  if (!numbers || count % 2 != 0)
    schema.table.fail(line, shown(cell) + " is not made of pairs of numbers");
  const double share = count == 0 ? std::nan("") : 2 / static_cast<double>(count);
  return {sums[0] * share, sums[1] * share};
}

/// Unnamed columns are settled by their range, since only a longitude can pass 90.
void settle_axes(const Schema& schema, Axes axes, Places& places) {
  std::vector<Pair>& points = places.locations.points;
  const auto beyond = [&](std::size_t axis, double limit) {
    return std::ranges::find_if(points,
                                [&](const Pair& point) { return std::abs(point[axis]) > limit; });
  };
  if (axes == Axes::automatic) {
    const bool first = beyond(0, 90) != points.end();
    const bool second = beyond(1, 90) != points.end();
    if (!first && !second)
      schema.fail(
          "the coordinates have no names, and their range does not show what they are: give --axes "
          "lat-lon or lon-lat or x-y");
    const bool planar = (first && second) || beyond(first ? 0 : 1, 180) != points.end();
    axes = planar ? Axes::planar : first ? Axes::longitude_latitude : Axes::latitude_longitude;
  }
  for (Pair& point : points) {
    if (axes == Axes::latitude_longitude) std::swap(point[0], point[1]);
  }
  const bool planar = axes == Axes::planar;
  places.locations.geographic = !planar;
  places.schema = schema.describe(planar                             ? "x and y"
                                  : axes == Axes::latitude_longitude ? "latitude and longitude"
                                                                     : "longitude and latitude");
  const auto stray = std::min(beyond(0, planar ? 1e15 : 360), beyond(1, planar ? 1e15 : 90));
  if (stray == points.end()) return;
  schema.table.fail(places.lines[stray - points.begin()],
                    planar ? "a coordinate is infinite or too large"
                           : fmt::format("latitude {} and longitude {} are not on Earth: check "
                                         "which is which, or give --axes x-y for a flat map",
                                         (*stray)[1], (*stray)[0]));
}

Places read_places(const Sources& sources, const Dataset& dataset, Notes& notes) {
  Table table(Input(sources.coordinates, sources, ".geo"), notes);
  table.find_start([&](const Row& row) {
    if (std::ranges::any_of(row.cells, looks_numeric)) return false;
    return has_name(row, {"geoid", "x", "easting"}, sources.place_columns) ||
           std::ranges::any_of(row.cells, [](auto& cell) { return ends_in(cell, latitudes); });
  });
  Schema schema(table, std::ranges::none_of(table.preview()[0].cells, looks_numeric));
  if (table.preview().empty()) schema.fail("there are no rows below the header");
  schema.short_rows = true;
  const Axes axes = find_axes(schema, sources);
  if (!schema.key(Role::node))
    schema.assign(Role::node, find_ids(schema, dataset.layout.node_column, all_node_ids(dataset)));
  Places places;
  read_records(schema, [&](const RecordBlock& block, const Records& records) {
    if (!records.texts.empty()) records.refuse_text(records.texts.begin()->first, "Correct it");
    records.require_filled(Role::node, "node id");
    const Codes ids = block.codes_of(schema, Role::node);
    const Codes shapes = block.codes_of(schema, Role::feature);
    for (std::size_t row = 0; row < block.lines.size(); ++row) {
      if (schema.key(Role::node)) places.ids.push_back(records.texts_of(Role::node)[ids[row]]);
      places.lines.push_back(block.lines[row]);
      places.locations.points.push_back(
          block.values.empty()
              ? centre_of(schema, block.lines[row], records.texts_of(Role::feature)[shapes[row]])
              : Pair{block.values[2 * row], block.values[2 * row + 1]});
    }
  });
  if (places.lines.empty()) schema.fail("there are no rows below the header");
  settle_axes(schema, axes, places);
  return places;
}

}  // namespace

void locate_nodes(Signals& signals, const Sources& sources, bool complete, Notes& notes) {
  Dataset& dataset = signals.dataset;
  Places places = read_places(sources, dataset, notes);
  dataset.schemas.push_back(places.schema);
  if (dataset.sequences.empty()) {
    if (places.ids.empty()) places.ids = numbered_ids(std::ssize(places.lines));
    std::vector<std::string> ids = OrderedIds(places.ids).ids;
    ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
    make_nodes(signals, std::move(ids), true);
  }
  if (complete && std::ssize(places.lines) != dataset.sequences[0].nodes())
    leave_out_empty_nodes(signals, places.ids, notes);
  const std::vector<std::string> known = all_node_ids(dataset);
  const std::vector<std::int32_t> nodes =
      match_rows(sources.coordinates, places.ids, places.lines.size(), signals, notes);
  const std::vector<Pair>& points = places.locations.points;
  std::vector<std::int64_t> row_of(known.size(), -1);
  std::int64_t unknown = 0;
  for (std::int64_t row = 0; row < std::ssize(nodes); ++row) {
    if (nodes[row] < 0 && complete && !sources.drop_unknown_nodes)
      refuse_unknown_node(sources.coordinates, places.lines[row], places.ids[row], signals);
    unknown += nodes[row] < 0 ? 1 : 0;
    if (nodes[row] < 0 || std::isnan(points[row][0] + points[row][1])) continue;
    const std::int64_t before = std::exchange(row_of[nodes[row]], row);
    if (before < 0 || points[before] == points[row]) continue;
    fail_at(sources.coordinates, places.lines[row],
            fmt::format("node {} lies elsewhere on line {}: remove one", shown(known[nodes[row]]),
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
