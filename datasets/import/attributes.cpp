#include "import/attributes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "import/limits.hpp"
#include "import/numbers.hpp"

namespace halograph {
namespace {

struct AttributeColumn {
  Attribute attribute;
  std::size_t key = 0;
  std::vector<double> values{};  ///< For each of the key's codes.
};

AttributeColumn read_attribute(const Records& records, std::size_t key) {
  const Schema& schema = records.schema;
  const TableLayout& layout = schema.table.input().layout();
  const std::vector<std::string>& cells = records.keys[key].texts();
  const auto absent = [&](const std::string& cell) {
    return cell.empty() || std::ranges::count(layout.missing_words, cell) > 0;
  };
  const auto numeric = [&](const std::string& cell) {
    const bool code = cell.size() > 1 && cell[0] == '0' && has_digit(cell.substr(1, 1));
    return absent(cell) || means_missing(cell) || (looks_numeric(cell) && !code);
  };
  AttributeColumn column{{schema.names(schema.keys[key].columns)[0]}, key};
  const std::string& name = column.attribute.name;
  if (const auto text = std::ranges::find_if_not(cells, numeric); text != cells.end()) {
    OrderedIds ordered(cells);
    std::erase_if(ordered.ids, absent);
    for (const std::int32_t place : match_names(cells, ordered.ids, false))
      column.values.push_back(place < 0 ? std::nan("") : place);
    column.attribute.categories = std::move(ordered.ids);
    if (std::ranges::any_of(cells, looks_numeric)) {
      schema.table.notes().push_back(
          fmt::format("Column {} holds categories, since {} is no number. If that means no value, "
                      "give it as --missing-value.",
                      shown(name), shown(*text)));
    }
    Interner looks;
    for (const std::string& category : column.attribute.categories) {
      const std::size_t before = looks.texts().size();
      if (std::cmp_equal(looks.intern(look_of(category)), before)) continue;
      schema.table.notes().push_back(
          fmt::format("In column {}, {} looks like another category, but is one of its own.",
                      shown(name), shown(category)));
      break;
    }
    return column;
  }
  NumberReader numbers(schema.table, schema.keys[key].columns);
  for (std::size_t code = 0; code < cells.size(); ++code) {
    const std::int64_t line = records.keys[key].lines[code];
    column.values.push_back(absent(cells[code])
                                ? std::nan("")
                                : numbers.parse(cells[code], line, name).value_or(HUGE_VAL));
    if (std::abs(column.values.back()) > 3.4e38)
      refuse_cell(schema.table, line, cells[code], name, "is infinite or too large");
  }
  return column;
}

std::vector<AttributeColumn> read_attributes(const Records& records) {
  std::vector<AttributeColumn> columns;
  for (std::size_t key = 0; key < records.keys.size(); ++key) {
    if (records.schema.keys[key].role == Role::feature)
      columns.push_back(read_attribute(records, key));
  }
  return columns;
}

/// The attributes of each node or each time. The rows of one must agree.
struct AttributeTable {
  std::vector<Attribute> attributes;
  DistinctTexts owners;        ///< None if the table has no such column: each row is then one.
  std::vector<double> values;  ///< `[owners, attributes]`
  std::size_t count = 0;

  AttributeTable(Schema& schema, Role owner, const std::vector<std::string>& wanted) {
    for (const std::string& name : wanted) schema.assign(Role::feature, schema.require(name));
    for (const std::size_t column : wanted.empty() ? schema.open() : Columns()) {
      const std::string_view name = schema.header[column];
      if (!is_row_number(name) && !is_one_of(name, remark_names) && !is_one_of(name, {"extid"}))
        schema.assign(Role::feature, {column});
    }
    if (!schema.key(Role::feature)) schema.fail("there is no column of values");
    RecordBlock all{.codes = std::vector<std::vector<std::int32_t>>(schema.keys.size())};
    const Records records = read_records(schema, [&](const RecordBlock& block, const Records&) {
      all.lines.insert(all.lines.end(), block.lines.begin(), block.lines.end());
      for (std::size_t key = 0; key < all.codes.size(); ++key)
        std::ranges::copy(block.codes[key], std::back_inserter(all.codes[key]));
    });
    if (all.lines.empty()) schema.fail("there are no rows below the header");
    const std::optional<std::size_t> key = schema.key(owner);
    if (key) owners = records.keys[*key];
    count = key ? owners.lines.size() : all.lines.size();
    const TableLayout& layout = schema.table.input().layout();
    // Of an hour that came twice, the first row counts.
    const bool repeats = owner == Role::time && !layout.time_zone.empty();
    const std::vector<AttributeColumn> columns = read_attributes(records);
    values.assign(count * columns.size(), std::nan(""));
    for (const AttributeColumn& column : columns) {
      for (std::size_t row = 0; row < all.lines.size(); ++row) {
        const std::size_t own = key ? all.codes[*key][row] : row;
        const double value = column.values[all.codes[column.key][row]];
        double& kept = values[own * columns.size() + attributes.size()];
        if (std::isnan(kept)) kept = value;
        if (std::isnan(value) || kept == value || repeats) continue;
        schema.table.fail(all.lines[row],
                          fmt::format("{} has another {} in an earlier row, but can have only one",
                                      shown(owners.texts()[own]), shown(column.attribute.name)));
      }
      attributes.push_back(column.attribute);
    }
  }
};

Schema start_table(Table& table, const std::vector<std::string>& wanted) {
  table.find_start([&](const Row& row) {
    return std::ranges::none_of(row.cells, looks_numeric) &&
           (has_name(row, time_names, wanted) || std::ranges::any_of(row.cells, id_rank));
  });
  const Row& first = table.preview()[0];
  return {table,
          has_name(first, time_names, wanted) || std::ranges::none_of(first.cells, looks_numeric)};
}

}  // namespace

void add_node_features(Signals& signals, const Sources& sources, Notes& notes) {
  const auto& path = sources.node_features.empty() ? sources.signals : sources.node_features;
  Table table(Input(path, sources), notes);
  Schema schema = start_table(table, sources.node_feature_columns);
  Dataset& dataset = signals.dataset;
  const std::vector<std::string> known = all_node_ids(dataset);
  schema.assign(Role::node, find_ids(schema, dataset.layout.node_column, known));
  const AttributeTable features(schema, Role::node, sources.node_feature_columns);
  const std::vector<std::int32_t> nodes =
      match_rows(path, features.owners.texts(), features.count, signals, notes);
  std::vector<std::int64_t> row_of(known.size(), -1);
  for (std::size_t row = 0; row < nodes.size(); ++row) {
    if (nodes[row] >= 0) row_of[nodes[row]] = static_cast<std::int64_t>(row);
  }
  const std::int64_t lacking = std::ranges::count(row_of, -1);
  if (lacking == std::ssize(known))
    schema.fail(
        fmt::format("no row is for one of the nodes, whose ids look like {}", shown(known[0])));
  note_count(notes, lacking, "{} node(s) have no row of features.");
  const std::size_t width = features.attributes.size();
  const std::vector<std::vector<std::int32_t>> members = places_among_all(dataset);
  for (std::size_t index = 0; index < members.size(); ++index) {
    for (const std::int32_t node : members[index]) {
      for (std::size_t i = 0; i < width; ++i)
        dataset.sequences[index].node_features.push_back(
            row_of[node] < 0 ? std::nan("") : features.values[row_of[node] * width + i]);
    }
  }
  dataset.node_features = features.attributes;
  dataset.schemas.push_back(schema.describe(""));
}

void add_covariates(Dataset& dataset, const Sources& sources, Notes& notes) {
  const auto& path = sources.covariates.empty() ? sources.signals : sources.covariates;
  Table table(Input(path, sources), notes);
  Schema schema = start_table(table, sources.covariate_columns);
  const Cadence& cadence = dataset.cadence;
  schema.find_time({dataset.layout, false, cadence.clock});
  const AttributeTable rows(schema, Role::time, sources.covariate_columns);
  const bool timed = schema.key(Role::time).has_value();
  Times times;
  if (timed)
    times = times_beside({path, schema.names(schema.columns_of(Role::time)), rows.owners}, dataset,
                         true);
  // Without times, the rows' numbers stand for them.
  std::vector<std::pair<std::int64_t, std::size_t>> order(rows.count);
  for (std::size_t row = 0; row < rows.count; ++row)
    order[row] = {timed ? times.values[row] : row, row};
  std::ranges::sort(order);
  const std::size_t width = rows.attributes.size();
  std::int64_t lacking = 0;
  for (Sequence& sequence : dataset.sequences) {
    if (!timed && std::cmp_not_equal(rows.count, sequence.steps()))
      schema.fail(
          fmt::format("there is no column of times, and the {} rows are not the signals' {} steps",
                      rows.count, sequence.steps()));
    std::vector<double>& values = sequence.covariates;
    values.assign(sequence.steps() * width, std::nan(""));
    std::vector<double> counts(2 * values.size());
    // What is known in advance is kept for as long again as the series lasts.
    std::vector<bool> filled(2 * sequence.steps());
    const std::pair<std::int64_t, std::size_t> first(timed ? sequence.start : 0, 0);
    for (const auto& [time, row] : std::span(std::ranges::lower_bound(order, first), order.end())) {
      const std::int64_t step = timed ? step_at(cadence, sequence.start, time) : time;
      if (step >= std::ssize(filled)) break;
      filled[step] = true;
      values.resize(std::max(values.size(), (step + 1) * width), std::nan(""));
      for (std::size_t i = 0, at = step * width; i < width; ++i, ++at) {
        const double value = rows.values[row * width + i];
        if (std::isnan(value)) continue;
        const bool replaces = ++counts[at] == 1 || !rows.attributes[i].categories.empty();
        values[at] = replaces ? value : values[at] + (value - values[at]) / counts[at];
      }
    }
    lacking += std::count(filled.begin(), filled.begin() + sequence.steps(), false);
    if (!dataset.independent && lacking == sequence.steps())
      schema.fail(fmt::format("no row lies within the times of the signals, which start at {}",
                              cadence.format(sequence.start)));
  }
  note_count(notes, lacking, "{} step(s) have no row of covariates.");
  dataset.covariates = rows.attributes;
  dataset.schemas.push_back(schema.describe("", times.format));
}

void add_edge_features(const Records& records, const std::vector<std::vector<std::int32_t>>& codes,
                       EdgeList& list) {
  const std::vector<AttributeColumn> columns = read_attributes(records);
  for (const auto& [attribute, key, values] : columns) {
    if (attribute.categories.empty()) list.feature_names.push_back(attribute.name);
    for (const std::string& category : attribute.categories)
      list.feature_names.push_back(fmt::format("{}={}", attribute.name, category));
  }
  check_memory(list.path,
               12.0 * static_cast<double>(list.entries.size() * list.feature_names.size()),
               fmt::format("{} edge features", list.feature_names.size()),
               "leave out a column of many categories");
  for (EdgeList::Entry& entry : list.entries) {
    const auto row = static_cast<std::int32_t>(list.feature_types.size());
    list.feature_types.push_back(std::exchange(entry.type, row));
    for (const auto& [attribute, key, values] : columns) {
      const double value = values[codes[key][row]];
      for (std::size_t i = 0; i < attribute.categories.size(); ++i)
        list.features.push_back(value == static_cast<double>(i) ? 1 : 0);
      if (!attribute.categories.empty()) continue;
      if (std::isnan(value))
        fail_at(list.path, entry.line,
                fmt::format("the edge has no {}: fill it in, or leave that out of --edge-features",
                            shown(attribute.name)));
      list.features.push_back(static_cast<float>(value));
    }
  }
}

}  // namespace halograph
