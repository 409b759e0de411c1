#include <halograph/datasets/usual_range.hpp>

#include "import/graphs.hpp"

// Node features, covariates and edge features.
namespace halograph {
namespace {

/// The signals' code for no reading may be an ordinary value here, as 0 is among flags and -1 among
/// temperatures. So it counts only if it is not 0, and lies beyond all other values.
void blank_codes(std::vector<double>& values, const std::string& name, const Input& input) {
  std::vector<double> others = values;
  blank_missing(others, input.layout);
  Extent range{HUGE_VAL, -HUGE_VAL};
  for (const double value : others)
    range = {std::min(range.low, value), std::max(range.high, value)};
  for (double& value : values) {
    if (value == 0 || !(value < range.low || value > range.high)) continue;
    input.draft.note("In column {}, {} was taken for no value.", shown(name), value);
    value = std::nan("");
  }
}

/// Adds a column to `attributes`, and returns its value in each row.
std::vector<double> read_attribute(const Schema& schema, const Records& rows, std::size_t key,
                                   std::vector<Attribute>& attributes) {
  const Table& table = schema.table;
  const TextColumn& column = rows.keys[key];
  const Texts& cells = column.texts();
  const auto absent = [&](const std::string& cell) {
    return cell.empty() || std::ranges::count(table.input.layout.missing_words, cell) > 0;
  };
  const auto numeric = [&](const std::string& cell) {
    const bool code = cell.size() > 1 && cell[0] == '0' && has_digit(cell.substr(1, 1));
    return absent(cell) || means_missing(cell) ||
           (looks_numeric(trimmed(cell, table.input.layout.ignored_marks)) && !code);
  };
  auto& [name, categories] = attributes.emplace_back(Attribute{column.names[0]});
  std::vector<double> values;
  const auto text = std::ranges::find_if_not(cells, numeric);
  if (text == cells.end()) {
    NumberReader numbers(table, schema.keys[key]);
    for (const std::string& cell : cells) {
      const std::int64_t line = column.lines[values.size()];
      if (std::abs(values.emplace_back(numbers.parse(cell, line, name).value_or(HUGE_VAL))) >
          3.4e38)
        table.fail(line, "{} in column {} is infinite or too large", shown(cell), shown(name));
    }
    blank_codes(values, name, table.input);
    return picked(values, column.codes);
  }
  // Codes may be whole numbers, but hardly fractions.
  const auto fraction = [](const std::string& cell) {
    return looks_numeric(cell) && cell.find_first_of(".,") < cell.size();
  };
  if (std::ranges::any_of(cells, fraction) &&
      2 * std::ranges::count_if(cells, numeric) > std::ssize(cells))
    table.fail(column.lines[text - cells.begin()],
               "{} in column {} is not a number, as most others are. Correct it, give it as "
               "--missing-value, or name only the other columns",
               shown(*text), shown(name));
  categories = OrderedIds(cells).ids;
  std::erase_if(categories, absent);
  for (const std::int32_t place : match_names(cells, categories, false))
    values.push_back(place < 0 ? std::nan("") : place);
  if (std::ranges::any_of(cells, looks_numeric))
    table.input.draft.note(
        "Column {} holds categories, since {} is no number. If that means no value, give it as "
        "--missing-value.",
        shown(name), shown(*text));
  Interner looks;
  for (std::int32_t i = 0; i < std::ssize(categories); ++i) {
    if (looks.intern(look_of(categories[i])) == i) continue;
    table.input.draft.note("In column {}, {} looks like another category, but is one of its own.",
                           shown(name), shown(categories[i]));
    break;
  }
  return picked(values, column.codes);
}

Schema start_table(Table& table, const Texts& wanted) {
  table.find_start([&](const Row& row) {
    return row.count(looks_numeric) == 0 &&
           (has_name(row, time_names, wanted) || row.count(id_rank) > 0);
  });
  return {table, table.has_header(has_name(table.preview[0], time_names, wanted) ||
                                  table.preview[0].count(looks_numeric) == 0)};
}

/// Of the `wanted` columns, or else of all that are open.
Records read_rows(Schema& schema, const Texts& wanted) {
  for (const std::string& name : wanted) schema.assign(Role::feature, schema.require(name));
  for (const std::size_t column : wanted.empty() ? schema.open() : Columns()) {
    const std::string_view name = schema.header[column];
    if (!is_row_number(name) && !is_one_of(name, remark_names) && !is_one_of(name, {"extid"}))
      schema.assign(Role::feature, {column});
  }
  if (schema.keys.size() == first_feature) schema.fail("there is no column of values");
  Records rows;
  rows.read(schema);
  if (rows.count == 0) schema.fail("there are no rows below the header");
  return rows;
}

/// `[owners, attributes]`, from each row's owner. The rows of one must agree.
std::vector<double> by_owner(const Schema& schema, const Records& rows, const Codes& owner_of,
                             std::size_t owners, std::vector<Attribute>& attributes) {
  const std::size_t width = rows.keys.size() - first_feature;
  std::vector<double> values(owners * width, std::nan(""));
  for (std::size_t i = 0; i < width; ++i) {
    const std::vector<double> own = read_attribute(schema, rows, first_feature + i, attributes);
    for (std::int64_t row = 0; row < rows.count; ++row) {
      if (std::isnan(own[row])) continue;
      double& kept = values[owner_of[row] * width + i];
      if (std::isnan(kept)) kept = own[row];
      if (kept != own[row])
        fail_at(rows.path, rows.line(row),
                "{} has another {} in an earlier row, but can have only one",
                shown(rows[rows[Role::node] ? Role::node : Role::time].text(row)),
                shown(attributes[i].name));
    }
  }
  return values;
}

}  // namespace

void add_node_features(Draft& draft) {
  const Sources& sources = draft.sources;
  Table table(
      Input(draft, sources.node_features.empty() ? sources.signals : sources.node_features));
  Schema schema = start_table(table, sources.node_feature_columns);
  find_ids(schema);
  Records rows = read_rows(schema, sources.node_feature_columns);
  schema.describe("");
  Dataset& dataset = draft.dataset;
  const AllNodes all(dataset);
  Codes nodes = match_rows(rows, all.ids, draft);
  // Text in a row of units or of another node must not turn numbers into categories.
  rows.keep_rows([&](std::int64_t row) { return nodes[row] >= 0; });
  std::erase(nodes, -1);
  const std::vector<double> values =
      by_owner(schema, rows, nodes, all.ids.size(), dataset.node_features);
  std::vector<bool> found(all.ids.size());
  for (const std::int32_t node : nodes) found[node] = true;
  const std::int64_t lacking = std::count(found.begin(), found.end(), false);
  if (lacking == std::ssize(found))
    schema.fail("no row is for one of the nodes, whose ids look like {}", shown(all.ids[0]));
  draft.note_count(lacking, "{} node(s) have no row of features.");
  const std::size_t width = dataset.node_features.size();
  for (std::size_t index = 0; index < all.members.size(); ++index) {
    for (const std::int32_t node : all.members[index])
      std::copy_n(&values[node * width], width,
                  std::back_inserter(dataset.sequences[index].node_features));
  }
}

void add_covariates(Draft& draft) {
  const Sources& sources = draft.sources;
  Table table(Input(draft, sources.covariates.empty() ? sources.signals : sources.covariates));
  Schema schema = start_table(table, sources.covariate_columns);
  Dataset& dataset = draft.dataset;
  const Cadence& cadence = dataset.cadence;
  const Spelling& layout = table.input.layout;
  if (!layout.file.empty() && !layout.borrowed && layout.time_column != no_time_column)
    std::ignore = schema.require(layout.time_column);
  schema.find_time({layout, cadence});
  const Records rows = read_rows(schema, sources.covariate_columns);
  const TextColumn& column = rows[Role::time];
  Codes time_of = column.codes;
  const Times times = column ? times_beside(rows, draft, &time_of) : Times();
  schema.describe("", times.format);
  // Without times, the rows' numbers stand for them.
  std::vector<std::pair<std::int64_t, std::int32_t>> order(column ? times.values.size()
                                                                  : rows.count);
  for (std::int32_t i = 0; i < std::ssize(order); ++i) {
    order[i] = {column ? times.values[i] : i, i};
    if (!column) time_of.push_back(i);
  }
  std::ranges::sort(order);
  std::vector<bool> has_row(order.size());
  for (const std::int32_t time : time_of) has_row[time] = true;
  const std::vector<double> given =
      by_owner(schema, rows, time_of, order.size(), dataset.covariates);
  const std::size_t width = dataset.covariates.size();
  std::int64_t lacking = 0;
  for (Sequence& sequence : dataset.sequences) {
    if (!column && rows.count != sequence.steps())
      schema.fail("there is no column of times, and the {} rows are not the signals' {} steps",
                  rows.count, sequence.steps());
    std::vector<double>& values = sequence.covariates;
    values.assign(sequence.steps() * width, std::nan(""));
    // What is known in advance is kept for as long again as the series lasts, or for a long
    // forecast from a short table.
    std::vector<bool> filled(2 * sequence.steps() + (draft.expected ? 10'000 : 0));
    std::vector<double> counts(filled.size() * width);
    const std::pair<std::int64_t, std::int32_t> first(column ? sequence.start : 0, 0);
    for (const auto& [time, row] : std::span(std::ranges::lower_bound(order, first), order.end())) {
      const std::int64_t step = column ? step_at(cadence, sequence.start, time) : time;
      if (step >= std::ssize(filled)) break;
      filled[step] = filled[step] || has_row[row];
      values.resize(std::max(values.size(), (step + 1) * width), std::nan(""));
      for (std::size_t i = 0, at = step * width; i < width; ++i, ++at) {
        const double value = given[row * width + i];
        if (std::isnan(value)) continue;
        const bool replaces = ++counts[at] == 1 || !dataset.covariates[i].categories.empty();
        values[at] = replaces ? value : values[at] + (value - values[at]) / counts[at];
      }
    }
    lacking += std::count(filled.begin(), filled.begin() + sequence.steps(), false);
    if (!dataset.independent && !draft.expected && lacking == sequence.steps())
      schema.fail("no row lies within the times of the signals, which start at {}",
                  cadence.format(sequence.start));
  }
  draft.note_count(lacking, "{} step(s) have no row of covariates.");
}

void add_edge_features(const Schema& schema, EdgeList& list) {
  Texts& names = schema.table.input.draft.dataset.edge_features;
  std::vector<Attribute> attributes;
  std::vector<std::vector<double>> columns;
  for (std::size_t key = first_feature; key < list.keys.size(); ++key) {
    columns.push_back(read_attribute(schema, list, key, attributes));
    const auto& [name, categories] = attributes.back();
    if (categories.empty()) names.push_back(name);
    for (const std::string& category : categories)
      names.push_back(fmt::format("{}={}", name, category));
  }
  check_memory(list.path, static_cast<double>(list.count * names.size()), 12,
               "values of edge features", "leave out a column of many categories");
  for (std::int64_t row = 0; !names.empty() && row < list.count; ++row) {
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const auto& [name, categories] = attributes[i];
      for (int category = 0; category < std::ssize(categories); ++category)
        list.features.push_back(columns[i][row] == category ? 1 : 0);
      if (categories.empty() && std::isnan(list.features.emplace_back(columns[i][row])))
        fail_at(list.path, list.line(row),
                "the edge has no {}: fill it in, or leave that out of --edge-features",
                shown(name));
    }
  }
}

}  // namespace halograph
