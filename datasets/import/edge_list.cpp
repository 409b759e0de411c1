#include <bit>

#include "import/graphs.hpp"

namespace halograph {
namespace {

/// What stands for no node at this end. Beside signals, their ids tell. Else a word such as `NULL`
/// does in trips, or where all other ids have digits: among words, `NA` may be Namibia.
Texts blank_ends(const TextColumn& ends, const EdgeListOptions& options, const Sources& sources) {
  if (options.is_node) return {""};
  Texts blanks = sources.layout.missing_words;
  for (const double code : sources.layout.missing_values) blanks.push_back(fmt::to_string(code));
  const auto is_word = [](const std::string& id) { return !has_digit(id) && !means_missing(id); };
  const bool numbered =
      std::ranges::any_of(ends.texts(), has_digit) && std::ranges::none_of(ends.texts(), is_word);
  std::ranges::copy_if(ends.texts(), std::back_inserter(blanks), [&](const std::string& id) {
    return id.empty() ||
           (means_missing(id) && (numbered || (!sources.trips.empty() && id != "NA")));
  });
  return blanks;
}

/// Leaves out the rows that are no edges, and refuses those that are bad ones.
void check_rows(const Schema& schema, const EdgeListOptions& options, EdgeList& list) {
  Draft& draft = schema.table.input.draft;
  const Sources& sources = draft.sources;
  const bool distances = !sources.distances.empty();
  const bool valued = distances || !sources.unweighted;
  if (valued) list.require_numbers(distances ? "Correct it" : "Correct it, give --unweighted");
  std::map<Role, Codes> blanks;
  for (const Role end : {Role::source, Role::target}) {
    for (const std::string& blank : blank_ends(list[end], options, sources)) {
      const std::int32_t code = list[end].find(blank);
      if (code >= 0 && !sources.drop_blank_ends)
        schema.table.fail(
            list[end].lines[code],
            "an edge needs a source and a target, but has {}: give --drop-blank-ends to leave out "
            "such rows",
            blank.empty() ? "an empty cell" : shown(blank));
      if (code >= 0) blanks[end].push_back(code);
    }
  }
  const auto has_ends = [&](std::int64_t row) {
    return std::ranges::none_of(blanks, [&](const auto& end) {
      return std::ranges::count(end.second, list[end.first][row]) > 0;
    });
  };
  if (!blanks.empty())
    draft.note_count(list.keep_rows(has_ends), "Dropped {} row(s) that lack a source or a target.");
  list.require_filled(Role::type, "type");
  for (const double& value : list.values) {
    if (valued && !(value >= 0 && (distances || std::isfinite(value))))
      refuse_value(list.path, list.line(&value - list.values.data()), "this edge", value,
                   distances);
  }
}

/// The ends that were kept as numbers: a bit for each, and how many lie below each word of bits.
class NumberedEnds {
 public:
  /// Appends their texts to `ids`.
  NumberedEnds(const EdgeList& list, Texts& ids) {
    for (const Role end : {Role::source, Role::target}) {
      for (const std::int32_t code : list[end].codes) {
        if (code >= 0) continue;
        if (std::cmp_greater_equal(~code / 64, words_.size())) words_.resize(~code / 32 + 1);
        words_[~code / 64].bits |= std::uint64_t{1} << (~code % 64);
      }
    }
    for (Word& word : words_) {
      word.first = ids.size();
      for (std::uint64_t bits = word.bits; bits != 0; bits &= bits - 1)
        ids.push_back(std::to_string(64 * (&word - words_.data()) + std::countr_zero(bits)));
    }
  }

  /// Among those ids.
  [[nodiscard]] std::size_t place_of(std::int32_t code) const {
    const auto [bits, first] = words_[~code / 64];
    return first + std::popcount(bits & ((std::uint64_t{1} << (~code % 64)) - 1));
  }

 private:
  struct Word {
    std::uint64_t bits = 0;
    std::size_t first = 0;
  };

  std::vector<Word> words_;
};

/// Gives the ends their places in `list.ids`, and the types theirs among the dataset's.
void number_nodes(Draft& draft, const EdgeListOptions& options, bool bipartite, EdgeList& list) {
  Texts ids = list[Role::source].texts();
  const auto first_target = static_cast<std::int32_t>(ids.size());
  std::ranges::copy(list[Role::target].texts(), std::back_inserter(ids));
  const NumberedEnds numbers(list, ids);
  // NumPy and pandas write numbered nodes as 7.0 or 7.000e+00 once they share an array with
  // weights, or their column has a blank. R writes 100000 as 1e+05.
  const auto dotted = [](const std::string& id) { return id.find_first_of(".+", 1) < id.size(); };
  const auto numbered = [&](const std::string& id) {
    return whole_number(id) && !(dotted(id) && options.is_node && options.is_node(id));
  };
  if (std::ranges::any_of(ids, dotted) && std::ranges::all_of(ids, numbered)) {
    const std::int64_t before = std::ssize(OrderedIds(ids).ids);
    for (std::string& id : ids) id = dotted(id) ? std::to_string(whole_number(id).value_or(0)) : id;
    draft.note_count(before - std::ssize(OrderedIds(ids).ids),
                     "Took {} id(s) such as 7.0 for the node without the decimals.");
  }
  for (std::int32_t i = 0; bipartite && i < std::ssize(ids); ++i)
    ids[i].insert(0, i < first_target ? "source/" : "target/");
  OrderedIds nodes(ids);
  for_each_task(2, list.count, [&](std::int64_t end) {
    const std::int32_t* places = nodes.positions.data();
    for (std::int32_t& code : list[end == 0 ? Role::source : Role::target].codes)
      code = places[code < 0 ? numbers.place_of(code) : code + end * first_target];
  });
  list.ids = std::move(nodes.ids);
  const OrderedIds types(list[Role::type].texts());
  for (std::int32_t& code : list[Role::type].codes) code = types.positions[code];
  draft.dataset.edge_types = types.ids;
}

/// Without a header, nothing but the values themselves says what the rows and columns are.
void check_unnamed(const Schema& schema, const EdgeListOptions& options, const EdgeList& list) {
  const Table& table = schema.table;
  const Sources& sources = table.input.draft.sources;
  const Row comment = table.last_comment(table.separator, true);
  const auto marked = [&](const std::string& id) { return id[0] == comment[0][0]; };
  if (comment.cells.size() == schema.width() && comment[0].size() > 1 && comment[0][1] != ' ' &&
      (std::ranges::any_of(list.ids, marked) || (options.is_node && options.is_node(comment[0]))))
    table.fail(comment.line,
               "this line could be a comment or an edge: put a header, such as source,target, "
               "above the first edge");
  if (options.events || list.count == 0) return;
  const Edge first = list.edge(0);
  std::int64_t joining_first = 0;
  std::array<double, 2> heaviest{-1, -1};  // Of the other edges, and of the loops.
  for (std::uint32_t row = 0; row < list.count; ++row) {
    const auto [source, target, weight, type] = list.edge(row);
    for (const NodeId end : {source, target})
      joining_first += end == first.source || end == first.target ? 1 : 0;
    heaviest[source == target ? 1 : 0] = std::max(heaviest[source == target ? 1 : 0], weight);
  }
  const Texts names = picked(list.ids, std::array{first.source, first.target});
  if (!options.is_node && schema.width() == 2 && sources.source_column.empty() &&
      table.input.layout.header == Header::automatic && list.count > 1 &&
      !looks_numeric(names[0]) && joining_first == 2)
    schema.fail(
        "{} and {} could be two nodes or the names of the columns: give them as --source-column "
        "and --target-column, or if they are nodes, give --source-column 1",
        shown(names[0]), shown(names[1]));
  if (list.values.empty() || !sources.distances.empty() || sources.affinities) return;
  if (heaviest[1] == 0 && heaviest[0] > 0)
    refuse_distances(list.path, "the weights are 0 from each node to itself");
  table.input.draft.note(
      "The edges' unnamed values were taken for weights, which grow with closeness. Give distances "
      "as --distances.");
}

/// Gephi marks the edges that run both ways.
void add_way_back(EdgeList& list) {
  for (std::int64_t row = 0, given = list.count; list[Role::direction] && row < given; ++row) {
    if (list[Role::source][row] == list[Role::target][row] ||
        !is_one_of(list[Role::direction].text(row), {"undirected"}))
      continue;
    for (TextColumn& key : list.keys) {
      if (key) key.codes.push_back(key[row]);
    }
    std::swap(list[Role::source].codes.back(), list[Role::target].codes.back());
    if (!list.values.empty()) list.values.push_back(list.values[row]);
    list.add_row(list.line(row));
  }
}

}  // namespace

void refuse_value(const std::filesystem::path& path, std::int64_t line, std::string_view edge,
                  double value, bool distance) {
  fail_at(path, line, "the {} of {} is {}, but must be {}", distance ? "distance" : "weight", edge,
          std::isnan(value) ? "missing or NaN" : fmt::to_string(value),
          distance ? "0 or more. Correct it, or remove it"
                   : "finite and not negative. Correct it, or give --unweighted");
}

void refuse_distances(const std::filesystem::path& path, std::string_view sign) {
  fail_at(path, 0,
          "{}, as distances are. Give the file as --distances, or add --affinities if larger "
          "values do mean closer nodes",
          sign);
}

EdgeList read_edge_list(Schema& schema, const EdgeListOptions& options) {
  Draft& draft = schema.table.input.draft;
  const bool weights = draft.sources.distances.empty();
  const bool unweighted = weights && draft.sources.unweighted;
  const bool libcity = has_name(schema.header, {"relid"});
  if (unweighted && !libcity) schema.assign(Role::unused, std::exchange(schema.values, {}));
  // A blank end is found by its text.
  const TableLayout& layout = draft.sources.layout;
  const bool no_codes = layout.missing_values.empty() && layout.missing_words.empty();
  // KONECT numbers each of its two kinds of nodes from 1.
  const bool bipartite = draft.sources.bipartite ||
                         (!options.is_node && schema.table.input.banner.starts_with("% bip"));
  schema.numbered_ends = !bipartite && (options.is_node || no_codes);
  EdgeList list;
  list.read(schema);
  check_rows(schema, options, list);
  // LibCity lists every pair, with weight 0 where there is no link.
  if (libcity && weights && !list.values.empty())
    list.keep_rows([&](std::int64_t row) { return list.values[row] != 0; });
  number_nodes(draft, options, bipartite, list);
  if (unweighted) list.values.clear();
  if (!schema.has_header) check_unnamed(schema, options, list);
  add_way_back(list);
  add_edge_features(schema, list);
  return list;
}

Snapshot EdgeList::snapshot(SnapshotBuilder builder, std::vector<Edge> edges) const {
  builder.name = path.native();
  builder.channels = features.empty() ? 0 : std::ssize(features) / count;
  std::vector<float> own;
  for (std::size_t i = 0; builder.channels > 0 && i < edges.size(); ++i) {
    std::copy_n(&features[edges[i].type * builder.channels], builder.channels,
                std::back_inserter(own));
    edges[i].type = true_type(edges[i]);
  }
  builder.features = own;
  return builder.build(edges);
}

}  // namespace halograph
