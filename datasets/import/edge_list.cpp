#include "import/edge_list.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "import/attributes.hpp"
#include "import/numbers.hpp"

namespace halograph {
namespace {

using Entry = EdgeList::Entry;

/// NumPy and pandas write numbered nodes as 7.0 or 7.000e+00 once they share an array with weights,
/// or their column has a blank.
void drop_decimals(EdgeList& list, const EdgeListOptions& options, Notes& notes) {
  Interner whole;
  std::vector<std::int32_t> places;
  for (const std::string& id : list.ids) {
    const bool dotted = id.find('.') != std::string::npos;
    const auto value = whole_number(id);
    if (!value || (dotted && options.is_node && options.is_node(id))) return;
    places.push_back(whole.intern(dotted ? std::to_string(*value) : id));
  }
  if (whole.texts() == list.ids) return;
  note_count(notes, std::ssize(list.ids) - std::ssize(whole.texts()),
             "Took {} id(s) such as 7.0 for the node without the decimals.");
  list.ids = whole.texts();
  for (Entry& entry : list.entries)
    std::tie(entry.source, entry.target) = std::pair(places[entry.source], places[entry.target]);
}

struct EdgeTable {
  Schema& schema;
  const EdgeListOptions& options;
  const Sources& sources = options.sources;
  bool distances = options.measure == Measure::distance;
  bool libcity = has_name(schema.header, {"relid"});
  bool valued = !schema.values.empty() && (distances || !sources.unweighted);
  EdgeList list{.path = schema.table.path()};
  Interner ids{};
  /// For the codes of sources and of targets: the place in `ids`, or -1 so far, or `blank`.
  std::array<std::vector<std::int32_t>, 2> id_of{};
  std::vector<std::vector<std::int32_t>> feature_codes{schema.keys.size()};
  std::int64_t dropped = 0;
  static constexpr std::int32_t blank = -2;

  EdgeList read() {
    if (!valued && !libcity) schema.assign(Role::unused, std::exchange(schema.values, {}));
    list.entries.reserve(schema.table.expected_rows());
    const Records records = read_records(schema, std::bind_front(&EdgeTable::add, this));
    records.require_filled(Role::type, "type");
    note_count(schema.table.notes(), dropped, "Dropped {} row(s) that lack a source or a target.");
    list.ids = ids.texts();
    drop_decimals(list, options, schema.table.notes());
    list.sequences = records.texts_of(Role::sequence);
    if (schema.key(Role::time)) list.times = records.times();
    list.end_times = records.times(Role::end_time);
    OrderedIds types(records.texts_of(Role::type));
    list.types = std::move(types.ids);
    if (schema.key(Role::type)) {
      for (Entry& entry : list.entries) entry.type = types.positions[entry.type];
    }
    if (schema.key(Role::feature)) add_edge_features(records, feature_codes, list);
    if (!schema.has_header) check_unnamed();
    list.schema = schema.describe(distances ? "distance" : "weight");
    return std::move(list);
  }

  void add(const RecordBlock& block, const Records& records) {
    if (valued && !records.texts.empty())
      records.refuse_text(0, distances ? "Correct it" : "Correct it, give --unweighted");
    const std::array texts = {&records.texts_of(Role::source), &records.texts_of(Role::target)};
    for (std::size_t end = 0; end < 2; ++end) {
      for (const std::string& id : std::span(*texts[end]).subspan(id_of[end].size())) {
        const bool missing =
            id.empty() ||
            (!options.is_node && std::ranges::count(sources.layout.missing_words, id) > 0);
        id_of[end].push_back(missing ? blank : -1);
      }
    }
    const auto codes = [&](Role role) { return block.codes_of(schema, role); };
    const auto [from, to, times, end_times, sequences, types, directions] = std::array{
        codes(Role::source),   codes(Role::target), codes(Role::time),     codes(Role::end_time),
        codes(Role::sequence), codes(Role::type),   codes(Role::direction)};
    const bool has_features = schema.key(Role::feature).has_value();
    const std::vector<std::string>& ways = records.texts_of(Role::direction);
    const std::vector<std::string>& arrivals = records.texts_of(Role::end_time);
    for (std::size_t row = 0; row < block.lines.size(); ++row) {
      Entry entry{.time = times[row],
                  .sequence = sequences[row],
                  .type = types[row],
                  .line = block.lines[row]};
      std::int32_t& source = id_of[0][from[row]];
      std::int32_t& target = id_of[1][to[row]];
      if (source == blank || target == blank) {
        if (!sources.drop_blank_ends)
          schema.table.fail(
              entry.line,
              "an edge needs a source and a target: give --drop-blank-ends to leave out such rows");
        ++dropped;
        continue;
      }
      entry.source = source = source < 0 ? ids.intern((*texts[0])[from[row]]) : source;
      entry.target = target = target < 0 ? ids.intern((*texts[1])[to[row]]) : target;
      if (valued)
        check_value(list.path, entry.line, "this edge", entry.value = block.values[row],
                    options.measure);
      // LibCity lists every pair, with weight 0 where there is no link.
      if (libcity && !distances && !block.values.empty() && block.values[row] == 0) continue;
      const bool both_ways =
          !ways.empty() && source != target && is_one_of(ways[directions[row]], {"undirected"});
      for (int way = both_ways ? 2 : 1; way > 0; --way, std::swap(entry.source, entry.target)) {
        list.entries.push_back(entry);
        if (!arrivals.empty()) list.arrivals.push_back(end_times[row]);
        for (std::size_t key = 0; has_features && key < feature_codes.size(); ++key)
          feature_codes[key].push_back(block.codes[key][row]);
      }
    }
  }

  /// Without a header, nothing but the values themselves says what the rows and columns are.
  void check_unnamed() const {
    const Table& table = schema.table;
    const std::vector<Entry>& entries = list.entries;
    const Row comment = table.last_comment(table.separator(), true);
    const auto marked = [&](const std::string& id) { return id[0] == comment[0][0]; };
    if (comment.cells.size() == schema.width() && comment[0].size() > 1 && comment[0][1] != ' ' &&
        (std::ranges::any_of(list.ids, marked) ||
         (options.is_node && options.is_node(comment[0])))) {
      table.fail(comment.line,
                 "this line could be a comment or an edge: put a header, such as source,target, "
                 "above the first edge");
    }
    const auto joins_first = [](const Entry& entry) {
      return entry.source < 2 || entry.target < 2;
    };
    if (!options.is_node && schema.width() == 2 && sources.source_column.empty() &&
        table.input().layout().header == Header::automatic && list.ids.size() > 2 &&
        !looks_numeric(list.ids[0]) && std::ranges::count_if(entries, joins_first) == 1) {
      schema.fail(fmt::format(
          "{} and {} could be two nodes or the names of the columns: give them as "
          "--source-column and --target-column, or if they are nodes, give --source-column 1",
          shown(list.ids[0]), shown(list.ids[1])));
    }
    if (!valued || distances || options.events || sources.affinities) return;
    const auto loop = [](const Entry& entry) { return entry.source == entry.target; };
    if (std::ranges::any_of(entries, loop) &&
        std::ranges::none_of(entries,
                             [&](auto& entry) { return loop(entry) && entry.value != 0; }) &&
        std::ranges::any_of(entries, [](auto& entry) { return entry.value > 0; }))
      refuse_distances(list.path, "the weights are 0 from each node to itself");
    table.notes().emplace_back(
        "The edges' unnamed values were taken for weights, which grow with closeness. Give "
        "distances as --distances.");
  }
};

}  // namespace

void check_value(const std::filesystem::path& path, std::int64_t line, std::string_view edge,
                 double value, Measure measure) {
  if (value >= 0 && (measure == Measure::distance || std::isfinite(value))) return;
  const std::string found = std::isnan(value) ? "missing or NaN" : fmt::to_string(value);
  if (measure == Measure::distance)
    fail_at(path, line,
            fmt::format("the distance of {} is {}, but must be 0 or more. Correct it, or remove it",
                        edge, found));
  fail_at(path, line,
          fmt::format("the weight of {} is {}, but must be finite and not negative. Correct it, or "
                      "give --unweighted",
                      edge, found));
}

void refuse_distances(const std::filesystem::path& path, std::string_view sign) {
  fail_at(path, 0,
          fmt::format("{}, as distances are. Give the file as --distances, or add --affinities if "
                      "larger values do mean closer nodes",
                      sign));
}

EdgeList read_edge_list(Table& table, const EdgeListOptions& options) {
  Schema schema = find_edge_schema(table, options);
  schema.to_minutes = options.to_minutes;
  return EdgeTable{schema, options}.read();
}

Snapshot EdgeList::snapshot(std::int64_t nodes, std::vector<Edge> edges) const {
  EdgeFeatures own{std::ssize(feature_names)};
  for (std::size_t i = 0; own.channels > 0 && i < edges.size(); ++i) {
    const auto first = features.begin() + edges[i].type * own.channels;
    own.values.insert(own.values.end(), first, first + own.channels);
    edges[i].type = feature_types[edges[i].type];
  }
  return {nodes, edges, own, path.native()};
}

}  // namespace halograph
