#include "import/graphs.hpp"

namespace halograph {
namespace {

using Pair = std::array<double, 2>;

const ColumnNames latitudes = {"lat", "latitude", "latdeg", "latitudedeg"};
const ColumnNames longitudes = {"lon", "lng", "long", "longitude", "londeg", "longitudedeg"};
const ColumnNames eastings = {"x", "easting", "xcoord", "posx"};
const ColumnNames northings = {"y", "northing", "ycoord", "posy"};

/// Such as `SITE_LATITUDE`.
bool ends_in(std::string_view name, ColumnNames words) {
  const Texts own = words_of(name);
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
    const auto find = [&](ColumnNames words) {
      return schema.named([&](std::string_view name) {
        return loosely ? ends_in(name, words) : is_one_of(name, words);
      });
    };
    const std::array found = {find(xs), find(ys)};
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
        "no columns are named latitude and longitude, or x and y: give --place-columns "
        "ID,LAT,LON. The columns are {}",
        shown(schema.header.cells));
  }
  schema.assign(Role::value, {schema.width() - 2, schema.width() - 1});
  return given;
}

/// Of `[longitude, latitude]`, or lists of those.
Pair centre_of(const Records& table, std::int64_t row) {
  const std::string& cell = table[Role::feature].text(row);
  const Texts numbers = parts_of(cell, "[], ");
  if (numbers.size() % 2 != 0 ||
      !std::ranges::all_of(numbers, [](auto& text) { return plain_number(text).has_value(); }))
    fail_at(table.path, table.line(row), "{} is not made of pairs of numbers", shown(cell));
  Pair sums{};
  for (std::size_t i = 0; i < numbers.size(); ++i)
    sums[i % 2] += plain_number(numbers[i]).value_or(0);
  const double share = numbers.empty() ? std::nan("") : 2 / static_cast<double>(numbers.size());
  return {sums[0] * share, sums[1] * share};
}

/// A point for each row. Unnamed columns are settled by their range, since only a longitude can
/// pass 90.
Locations read_points(const Schema& schema, Axes axes, const Records& table) {
  std::vector<Pair> points(table.count);
  for (std::int64_t row = 0; row < table.count; ++row)
    points[row] = table.values.empty() ? centre_of(table, row)
                                       : Pair{table.values[2 * row], table.values[2 * row + 1]};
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
  schema.describe(planar                             ? "x and y"
                  : axes == Axes::latitude_longitude ? "latitude and longitude"
                                                     : "longitude and latitude");
  const auto stray = std::min(beyond(0, planar ? 1e15 : 360), beyond(1, planar ? 1e15 : 90));
  if (stray == points.end()) return {std::move(points), !planar};
  const std::int64_t line = table.line(stray - points.begin());
  if (planar) fail_at(table.path, line, "a coordinate is infinite or too large");
  fail_at(table.path, line,
          "latitude {} and longitude {} are not on Earth: check which is which, or give --axes x-y "
          "for a flat map",
          (*stray)[1], (*stray)[0]);
}

}  // namespace

void locate_nodes(Draft& draft, bool complete) {
  const Sources& sources = draft.sources;
  Table table(Input(draft, sources.coordinates, ".geo"));
  table.find_start([&](const Row& row) {
    return row.count(looks_numeric) == 0 &&
           (has_name(row, {"geoid", "x", "easting"}, sources.place_columns) ||
            row.count([](auto& cell) { return ends_in(cell, latitudes); }) > 0);
  });
  Schema schema(table, table.has_header(table.preview[0].count(looks_numeric) == 0));
  schema.short_rows = true;
  const Axes axes = find_axes(schema, sources);
  if (!schema.has(Role::node)) find_ids(schema);
  Records rows;
  rows.read(schema);
  if (rows.count == 0) schema.fail("there are no rows below the header");
  rows.require_numbers("Correct it");
  rows.require_filled(Role::node, "node id");
  const auto [points, geographic] = read_points(schema, axes, rows);

  const TextColumn& ids = rows[Role::node];
  std::vector<Sequence>& sequences = draft.dataset.sequences;
  if (sequences.empty())
    make_nodes(draft, ids ? OrderedIds(ids.texts()).ids : numbered_ids(rows.count));
  if (complete && rows.count != sequences[0].nodes()) leave_out_doubtful_nodes(draft, ids.texts());
  const AllNodes all(draft.dataset);
  const Codes nodes = match_rows(rows, all.ids, draft);
  Codes row_of(all.ids.size(), -1);
  for (std::int32_t row = 0; row < rows.count; ++row) {
    if (nodes[row] < 0 && complete && !sources.drop_unknown_nodes)
      refuse_unknown_node(draft, rows.path, rows.line(row), ids.text(row));
    if (nodes[row] < 0 || std::isnan(points[row][0] + points[row][1])) continue;
    const std::int32_t before = std::exchange(row_of[nodes[row]], row);
    if (before >= 0 && points[before] != points[row])
      table.fail(rows.line(row), "node {} lies elsewhere on line {}: remove one",
                 shown(all.ids[nodes[row]]), rows.line(before));
  }
  if (const auto lost = std::ranges::find(row_of, -1); complete && lost != row_of.end()) {
    const auto row = std::ranges::find(nodes, lost - row_of.begin());
    table.fail(row == nodes.end() ? 0 : rows.line(row - nodes.begin()),
               "node {} has no coordinates: add them, or leave the node out",
               shown(all.ids[lost - row_of.begin()]));
  }
  draft.note_count(std::ranges::count(nodes, -1),
                   "Dropped the coordinates of {} node(s) that the data lacks.");
  draft.note_count(std::ranges::count(row_of, -1),
                   "{} node(s) have no coordinates, and are on no map.");
  for (std::size_t index = 0; index < sequences.size(); ++index) {
    Locations& locations = sequences[index].locations = {.geographic = geographic};
    for (const std::int32_t row : picked(row_of, all.members[index]))
      locations.points.push_back(row < 0 ? Pair{std::nan(""), std::nan("")} : points[row]);
  }
}

}  // namespace halograph
