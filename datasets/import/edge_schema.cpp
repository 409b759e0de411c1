#include "import/graphs.hpp"

// Finds the schema of edges, distances, events and trips from the flags and the table's preview.
namespace halograph {
namespace {

const ColumnNames source_names = {"source", "src",        "from",     "sourceid",
                                  "fromid", "sourcenode", "fromnode", "fromnodeid",
                                  "origin", "originid",   "sender"};
const ColumnNames target_names = {"target",      "dst",           "to",     "targetid",
                                  "toid",        "targetnode",    "tonode", "tonodeid",
                                  "destination", "destinationid", "dest",   "receiver"};
const ColumnNames source_words = {"source", "src", "from", "origin"};
const ColumnNames target_words = {"target", "dst", "to", "dest", "destination"};
const ColumnNames start_words = {"start", "started",   "starttime", "pickup",
                                 "pu",    "departure", "begin"};
const ColumnNames end_words = {"end",     "ended", "endtime", "stoptime",
                               "dropoff", "do",    "arrival", "return"};
const ColumnNames weight_names = {"weight", "weights",  "w",          "edgeweight", "linkweight",
                                  "adj",    "affinity", "similarity", "strength"};
const ColumnNames distance_words = {"cost", "distance", "distances", "dist", "length", "km"};

bool has_word(std::string_view name, ColumnNames words) {
  return std::ranges::any_of(words_of(name), [&](auto& word) { return is_one_of(word, words); });
}

/// `stationid` for `From Station ID`, if one of `words` is first or last in a longer name.
std::string rest_of(std::string_view name, ColumnNames words) {
  const Texts own = words_of(name);
  const std::string all = simplified(name);
  if (own.size() > 1 && is_one_of(own[0], words)) return all.substr(own[0].size());
  if (own.size() > 1 && is_one_of(own.back(), words))
    return all.substr(0, all.size() - own.back().size());
  return "";
}

bool starts_with_header(const Table& table, const EdgeListOptions& options) {
  const Sources& sources = table.input.draft.sources;
  const Header given = table.input.layout.header;
  if (given != Header::automatic) return given == Header::present;
  const std::deque<Row>& rows = table.preview;
  const Row& first = rows[0];
  for (const std::string& end : {sources.source_column, sources.target_column}) {
    if (!end.empty() && !looks_numeric(end)) return true;
  }
  if (options.is_node && options.is_node(first[0]) && options.is_node(first[1])) return false;
  const auto is_value = [](auto& cell) { return looks_numeric(cell) || looks_like_date(cell); };
  if (std::ranges::any_of(first.cells, is_value)) return false;
  if (heads_edges(first)) return true;
  if (options.is_node) return !options.is_node(first[0]) && !options.is_node(first[1]);
  return rows.size() > 1 && std::ranges::any_of(rows[1].cells, is_value);
}

struct EdgeSchemaFinder {
  Schema& schema;
  const EdgeListOptions& options;
  const Sources& sources = schema.table.input.draft.sources;
  const Row& header = schema.header;

  void find() {
    schema.assign(Role::value, schema.only(schema.require(sources.weight_column), "the weight",
                                           "one --weight-column"));
    schema.assign(Role::source, schema.require(sources.source_column));
    schema.assign(Role::target, schema.require(sources.target_column));
    for (const std::string& name : sources.edge_features)
      schema.assign(Role::feature, schema.require(name));
    if (sources.end_time_column != no_time_column)
      schema.assign_time(Role::end_time, schema.require(sources.end_time_column));
    // Beside signals, the name is that of their column, which the edges need not share.
    const Spelling& layout = schema.table.input.layout;
    if (layout.time_column != no_time_column)
      schema.assign_time(Role::time, layout.borrowed ? schema.find(layout.time_column)
                                                     : schema.require(layout.time_column));
    if (schema.has_header) {
      find_named();
    } else {
      find_unnamed();
    }
    if (options.events && !schema.has(Role::time))
      schema.fail("events need a time column: give --time-column");
    if (!sources.trips.empty() && sources.end_time_column.empty() && !schema.has(Role::end_time))
      require_no_other_time();
    if (!sources.distances.empty() && schema.values.empty())
      schema.fail(
          "no column is known for the distances: name it distance, or give --weight-column");
  }

  [[nodiscard]] bool is_timed(std::size_t column) const {
    return looks_like_date(schema.sample(column)) || looks_like_time_of_day(schema.sample(column));
  }

  /// A trip's target would show before it is known, if its time of arrival were passed over.
  void require_no_other_time() const {
    const std::string_view start = schema.sample(schema[Role::time].back());
    const Columns others = schema.holding([&](std::string_view cell) {
      if (all_digits(start))
        return cell.size() >= 9 && cell.size() == start.size() && cell > start &&
               cell.starts_with(start.substr(0, 3));
      return cell != start && cell.find(':') != std::string_view::npos &&
             (looks_like_date(cell) || looks_like_time_of_day(cell));
    });
    if (!others.empty())
      schema.fail(
          "column {} could be the time of arrival: give it as --end-time-column, after any column "
          "with its date, or give --end-time-column none",
          shown(schema.names(others)));
  }

  /// What no flag names is source, target, weight and time, in that order.
  void find_unnamed() {
    const bool ends_given = schema.has(Role::source) && schema.has(Role::target);
    for (const Role end : {Role::source, Role::target}) {
      if (schema.open().empty() && !schema.has(end))
        schema.fail("an edge needs a source and a target, but the row has one cell");
      if (!schema.has(end)) schema.assign(end, {schema.open()[0]});
    }
    Columns rest = schema.open();
    if (rest.size() > (schema.has(Role::time) ? 0U : 1U) + (schema.values.empty() ? 1U : 0U)) {
      if (ends_given) return;
      schema.fail(
          "the row has {} cells, and no header says which are the source, target, "
          "weight and time. Give "
          "--source-column and the like by number, or give a matrix as --adjacency",
          schema.width());
    }
    if (!schema.has(Role::time) && !rest.empty() &&
        (options.events || rest.size() == 2 || is_timed(rest[0])))
      schema.assign(Role::time, {rest.back()});
    if (schema.values.empty()) schema.assign(Role::value, schema.open());
    const Texts words = parts_of(schema.sample(0), " ");
    if (schema.table.separator == '\t' && !ends_given && words.size() > 1 &&
        std::ranges::all_of(words, all_digits))
      schema.fail(
          "{} could be one id or two: write tabs between all cells, or if it is one, give "
          "--source-column 1 --target-column 2",
          shown(schema.sample(0)));
    if (options.events && !ends_given && schema.has(Role::time) && starts_with_time())
      schema.fail(
          "the first column could be the time: give --time-column, --source-column and "
          "--target-column by number");
  }

  /// Whether the first column looks more like times than the one that was taken for them.
  [[nodiscard]] bool starts_with_time() const {
    std::array<std::vector<std::int64_t>, 2> own;
    for (const Row& row : schema.table.preview) {
      own[0].push_back(whole_number(row[0]).value_or(-1));
      own[1].push_back(whole_number(row[schema[Role::time][0]]).value_or(INT64_MAX));
    }
    return schema[Role::time][0] != 0 && std::ranges::max(own[1]) < 100'000'000 &&
           run_one_way(own[0]) &&
           (own[0][0] >= 600'000'000 || (TimeHints{sources.layout}.durations() &&
                                         own[0][0] < own[0].back() && !run_one_way(own[1])));
  }

  void find_named() {
    // LibCity's type says what the ids refer to.
    if (schema.assign(Role::unused, schema.named({"relid"})))
      schema.assign(Role::unused, schema.named({"type"}));
    find_ends();
    if (!sources.trips.empty() && sources.end_time_column.empty())
      find_timed(Role::end_time, end_words, "--end-time-column");
    if (options.events && !schema.has(Role::time))
      find_timed(Role::time, start_words, "--time-column");
    const Columns times = schema.named_like_times();
    if (!schema.has(Role::time) && options.events) schema.find_time({sources.layout});
    if (!schema.has(Role::time))
      schema.assign(Role::time, schema.only(times, "the time", "--time-column"));
    schema.assign(Role::sequence, first_found({schema.find(sources.layout.sequence_column, false),
                                               schema.named({"sequence"})}));
    const Columns type = schema.only(schema.named({"type", "edgetype", "relation", "reltype"}),
                                     "the edges' type", "all but one another name");
    // Gephi's Type is the direction.
    const bool gephi =
        !type.empty() && is_one_of(schema.sample(type[0]), {"directed", "undirected"});
    schema.assign(gephi ? Role::direction : Role::type, type);
    if (schema.values.empty() && sources.trips.empty()) find_weights();
    const Columns counts = schema.named({"count", "trips", "tripcount", "flow", "n", "weight"});
    if (schema.values.empty() && !sources.trips.empty() && !sources.unweighted && !counts.empty())
      schema.fail("column {} may count the trips: give it as --weight-column, or give --unweighted",
                  shown(header[counts[0]]));
  }

  void find_timed(Role role, ColumnNames words, std::string_view flag) {
    const Columns found = schema.open([&](std::size_t column) {
      // Unix times and spreadsheets' days show only by their names.
      const bool counted = looks_numeric(schema.sample(column)) &&
                           has_word(header[column], {"at", "time", "date", "datetime", "timestamp",
                                                     "starttime", "endtime", "stoptime"});
      return (is_timed(column) || counted) && has_word(header[column], words);
    });
    const bool split = found.size() == 2 && looks_like_time_of_day(schema.sample(found[1])) &&
                       looks_like_date(schema.sample(found[0]));
    if (split) schema.assign(role, found);
    if (!split)
      schema.assign_time(
          role, schema.only(found, role == Role::time ? "the time" : "the time of arrival", flag));
  }

  /// Columns such as `from_stop` and `to_stop`. Of several such pairs, those of ids.
  [[nodiscard]] Columns find_pairs(ColumnNames from, ColumnNames to) const {
    Columns pairs;
    Columns of_ids;
    const Columns candidates = schema.open([&](std::size_t column) {
      return column < 1000 && !is_timed(column) && !has_word(header[column], time_names) &&
             !has_word(header[column],
                       {"lat", "latitude", "lon", "lng", "long", "longitude", "x", "y"});
    });
    for (const std::size_t source : candidates) {
      const std::string rest = rest_of(header[source], from);
      for (const std::size_t target : rest.empty() ? Columns() : candidates) {
        if (rest_of(header[target], to) != rest) continue;
        pairs.insert(pairs.end(), {source, target});
        if (rest.ends_with("id") || rest.ends_with("code") || rest.ends_with("number"))
          of_ids.insert(of_ids.end(), {source, target});
      }
    }
    return first_found({of_ids, pairs});
  }

  /// Such as u and v, or node1 and node2, or `origin` and `dest_airport`, for want of others.
  [[nodiscard]] Columns find_loose_pair() const {
    const Columns unknown = schema.open([&](std::size_t column) {
      const std::string_view name = header[column];
      return !name.empty() && !is_one_of(name, weight_names) && !has_word(name, distance_words) &&
             !is_timed(column) && !is_one_of(name, time_names);
    });
    const Columns sources_found = schema.with_first_word(source_words);
    const Columns targets_found = schema.with_first_word(target_words);
    if (unknown.size() < 2) return {};
    if (unknown.size() > 3 && !has_digit(header[unknown[0]])) return {};
    if (unknown.size() < 4 && sources_found.size() == 1 && targets_found.size() == 1 &&
        !is_timed(sources_found[0]))
      return {sources_found[0], targets_found[0]};
    std::string second = simplified(header[unknown[1]]);
    if (!second.empty()) --second.back();
    return unknown[0] == (header[0].empty() ? 1 : 0) && simplified(header[unknown[0]]) == second
               ? Columns{unknown[0], unknown[1]}
               : Columns();
  }

  void find_ends() {
    const auto known = [&](Role role, std::string_view name, ColumnNames names, ColumnNames words) {
      Columns found = first_found({schema[role], schema.named({name}), schema.named(names),
                                   schema.has(Role::source) || schema.has(Role::target)
                                       ? schema.with_first_word(words)
                                       : Columns()});
      std::erase_if(found, [&](std::size_t column) { return is_timed(column); });
      return found;
    };
    Columns source = known(Role::source, "source", source_names, source_words);
    Columns target = known(Role::target, "target", target_names, target_words);
    const bool is_given = schema.has(Role::source) || schema.has(Role::target);
    if (!is_given && (source.size() != 1 || target.size() != 1)) {
      const Columns pair = first_found({find_pairs(source_words, target_words), find_loose_pair(),
                                        find_pairs(start_words, end_words)});
      source = pair.size() == 2 ? Columns{pair[0]} : Columns();
      target = pair.size() == 2 ? Columns{pair[1]} : Columns();
    }
    for (const auto& [role, found] : {std::pair(Role::source, source), {Role::target, target}}) {
      if (schema.has(role) || (found.size() == 1 && schema.assign(role, found))) continue;
      schema.fail(
          "it is not clear which columns are the two ends of an edge: give "
          "--source-column and --target-column. The columns are {}",
          shown(header.cells));
    }
  }

  void find_weights() {
    const Columns distances = schema.with_first_word(distance_words);
    const Columns weights = first_found({schema.named({"weight"}), schema.named(weight_names)});
    const Columns numeric = schema.open([&](std::size_t column) {
      return looks_numeric(schema.sample(column)) && !is_row_number(header[column]) &&
             !is_one_of(header[column], {"id", "edgeid"});
    });
    if (!sources.distances.empty()) {
      schema.assign(Role::value, schema.only(first_found({distances, weights, numeric}),
                                             "the distance", "--weight-column"));
    } else if (!schema.assign(Role::value, schema.only(weights, "the weight", "--weight-column")) &&
               !numeric.empty() && !sources.unweighted) {
      if (distances.empty() || options.events)
        schema.fail(
            "column {} may or may not be the weights: give it as --weight-column, or give "
            "--unweighted",
            shown(header[numeric[0]]));
      schema.fail(
          "column {} holds distances, but a weight grows with closeness: give the file as "
          "--distances, or give --unweighted",
          shown(header[distances[0]]));
    }
  }
};

}  // namespace

bool heads_edges(const Row& row) {
  const auto has = [&](ColumnNames names, ColumnNames words) {
    return std::ranges::any_of(row.cells, [&](auto& cell) {
      // A matrix's corner may read `from/to`.
      return is_one_of(cell, names) ||
             (!rest_of(cell, words).empty() &&
              !(has_word(cell, source_words) && has_word(cell, target_words)));
    });
  };
  return (has(source_names, source_words) && has(target_names, target_words)) ||
         (has({}, start_words) && has({}, end_words));
}

bool heads_distances(const Row& row) {
  return !has_name(row, weight_names) &&
         std::ranges::any_of(row.cells, [](auto& cell) { return has_word(cell, distance_words); });
}

Schema find_edge_schema(Table& table, const EdgeListOptions& options) {
  const Sources& sources = table.input.draft.sources;
  table.find_start([&](const Row& row) {
    return (heads_edges(row) ||
            has_name(row, {}, {sources.source_column, sources.target_column})) &&
           row.count(looks_numeric) == 0;
  });
  Schema schema(table, starts_with_header(table, options));
  schema.short_rows = true;
  EdgeSchemaFinder{schema, options}.find();
  return schema;
}

}  // namespace halograph
