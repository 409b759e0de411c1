#include <algorithm>

#include <halograph/datasets/stored_parts.hpp>
#include <halograph/kernels/error.hpp>

#include "store/named_values.hpp"

namespace halograph {
namespace {

const Names<Clock> clocks = {{Clock::index, "index"}, {Clock::local, "local"}, {Clock::utc, "utc"}};
const Names<Spacing> spacings = {
    {Spacing::fixed, "fixed"}, {Spacing::months, "months"}, {Spacing::month_ends, "month_ends"}};
const Names<DecimalMark> marks = {
    {DecimalMark::automatic, "auto"}, {DecimalMark::point, "point"}, {DecimalMark::comma, "comma"}};
const Names<DateOrder> orders = {{DateOrder::automatic, "auto"},
                                 {DateOrder::day_first, "day-first"},
                                 {DateOrder::month_first, "month-first"},
                                 {DateOrder::month_first_except_dots, "month-first-except-dots"}};
const Names<Header> headers = {
    {Header::automatic, "auto"}, {Header::present, "yes"}, {Header::absent, "no"}};
const Names<TimeFormat> time_formats = {{TimeFormat::automatic, "auto"},
                                        {TimeFormat::steps, "steps"},
                                        {TimeFormat::unix_time, "unix"},
                                        {TimeFormat::spreadsheet, "spreadsheet"}};
const Names<Combine> rules = {{Combine::mean, "mean"},
                              {Combine::sum, "sum"},
                              {Combine::min, "min"},
                              {Combine::max, "max"},
                              {Combine::last, "last"}};
const Names<Absent> absences = {{Absent::automatic, "auto"},
                                {Absent::zero, "zero"},
                                {Absent::missing, "missing"},
                                {Absent::skipped, "skipped"}};

/// The parts that a file may lack.
void read_optional_parts(const Hdf5File& file, Dataset& dataset) {
  if (file.has("edge_types")) dataset.edge_types = file.read_strings("edge_types");
  if (file.has("time/zone")) dataset.cadence.zone = file.text("time/zone/name");
  if (!file.has("table/reading")) return;
  TableLayout& layout = dataset.layout;
  layout.time_format = get_named(file, "table/reading/time_format", time_formats);
  layout.combine = get_named(file, "table/reading/combine", rules);
  layout.time_zone = file.text("table/reading/time_zone");
  layout.encoding = file.text("table/reading/encoding");
  layout.ignored_columns = file.read_strings("table/reading/ignored_columns");
  layout.missing_words = file.read_strings("table/reading/missing_words");
  if (file.has("table/absent")) {
    layout.absent = get_named(file, "table/absent/means", absences);
  } else if (layout.combine == Combine::sum) {
    layout.absent = Absent::skipped;
  }
}

}  // namespace

void write_description(Hdf5File& file, const Dataset& dataset) {
  file.write_strings("features", dataset.features);
  file.set("independent", dataset.independent ? 1 : 0);
  set_named(file, "time/clock", dataset.cadence.clock, clocks);
  set_named(file, "time/spacing", dataset.cadence.spacing, spacings);
  file.set("time/step", dataset.cadence.step);
  if (!dataset.cadence.zone.empty()) file.set("time/zone/name", dataset.cadence.zone);
  if (!dataset.edge_types.empty()) file.write_strings("edge_types", dataset.edge_types);

  const TableLayout& layout = dataset.layout;
  file.set("table/time_column", layout.time_column);
  file.set("table/node_column", layout.node_column);
  file.set("table/sequence_column", layout.sequence_column);
  file.set("table/step", layout.step);
  set_named(file, "table/decimal", layout.decimal, marks);
  set_named(file, "table/date_order", layout.date_order, orders);
  set_named(file, "table/header", layout.header, headers);
  file.write_strings("table/value_columns", layout.value_columns);
  file.write("table/missing_values", layout.missing_values);
  set_named(file, "table/reading/time_format", layout.time_format, time_formats);
  set_named(file, "table/reading/combine", layout.combine, rules);
  file.set("table/reading/time_zone", layout.time_zone);
  file.set("table/reading/encoding", layout.encoding);
  file.write_strings("table/reading/ignored_columns", layout.ignored_columns);
  file.write_strings("table/reading/missing_words", layout.missing_words);
  set_named(file, "table/absent/means", layout.absent, absences);
}

Dataset read_description(const Hdf5File& file) {
  Dataset dataset{.features = file.read_strings("features"),
                  .cadence = {get_named(file, "time/clock", clocks),
                              get_named(file, "time/spacing", spacings), file.number("time/step")},
                  .independent = file.number("independent") != 0,
                  .layout = {.time_column = file.text("table/time_column"),
                             .node_column = file.text("table/node_column"),
                             .value_columns = file.read_strings("table/value_columns"),
                             .sequence_column = file.text("table/sequence_column"),
                             .missing_values = file.read<double>("table/missing_values"),
                             .step = file.text("table/step"),
                             .decimal = get_named(file, "table/decimal", marks),
                             .date_order = get_named(file, "table/date_order", orders),
                             .header = get_named(file, "table/header", headers)}};
  read_optional_parts(file, dataset);
  return dataset;
}

void write_graphs(Hdf5File& file, const std::string& group, const std::vector<Snapshot>& graphs) {
  std::vector<std::int64_t> offsets = {0};
  std::vector<std::int32_t> sources;
  std::vector<std::int32_t> targets;
  std::vector<double> weights;
  std::vector<std::int32_t> types;
  const bool typed = std::any_of(graphs.begin(), graphs.end(),
                                 [](const Snapshot& graph) { return graph.types() > 1; });
  for (const Snapshot& graph : graphs) {
    for (const Edge& edge : graph.edges()) {
      sources.push_back(number(edge.source));
      targets.push_back(number(edge.target));
      weights.push_back(edge.weight);
      if (typed) types.push_back(edge.type);
    }
    offsets.push_back(std::ssize(weights));
  }
  file.write(group + "/offsets", offsets);
  file.write(group + "/source", sources);
  file.write(group + "/target", targets);
  file.write(group + "/weight", weights);
  if (typed) file.write(group + "/type", types);

  const auto complete = [](const Snapshot& graph) { return graph.all_present(); };
  if (std::all_of(graphs.begin(), graphs.end(), complete)) return;
  const std::int64_t nodes = graphs[0].nodes();
  std::vector<std::uint8_t> present(graphs.size() * nodes, 1);
  for (std::int64_t i = 0; i < std::ssize(graphs); ++i) {
    if (!graphs[i].all_present()) std::fill_n(present.begin() + i * nodes, nodes, 0);
    for (const NodeId node : graphs[i].present_nodes()) present[i * nodes + number(node)] = 1;
  }
  file.write(group + "/present", present, {std::ssize(graphs), nodes});
}

std::vector<Snapshot> read_graphs(const Hdf5File& file, const std::string& group,
                                  std::int64_t nodes) {
  const auto offsets = file.read<std::int64_t>(group + "/offsets");
  const auto sources = file.read<std::int32_t>(group + "/source");
  const auto targets = file.read<std::int32_t>(group + "/target");
  const auto weights = file.read<double>(group + "/weight");
  const auto types = file.has(group + "/type") ? file.read<std::int32_t>(group + "/type")
                                               : std::vector<std::int32_t>(weights.size());
  const auto present = file.has(group + "/present") ? file.read<std::uint8_t>(group + "/present")
                                                    : std::vector<std::uint8_t>();
  const std::int64_t count = std::ssize(offsets) - 1;
  if (count < 1 || offsets[0] != 0 || !std::is_sorted(offsets.begin(), offsets.end()) ||
      offsets.back() != std::ssize(weights) || sources.size() != weights.size() ||
      targets.size() != weights.size() || types.size() != weights.size() ||
      (!present.empty() && std::ssize(present) != count * nodes)) {
    file.reject("the arrays in " + group + " do not fit each other");
  }

  std::vector<Snapshot> graphs;
  for (std::int64_t i = 0; i < count; ++i) {
    std::vector<Edge> edges;
    edges.reserve(offsets[i + 1] - offsets[i]);
    for (std::int64_t edge = offsets[i]; edge < offsets[i + 1]; ++edge) {
      edges.push_back({NodeId{sources[edge]}, NodeId{targets[edge]}, weights[edge], types[edge]});
    }
    try {
      graphs.emplace_back(nodes, edges, "snapshot " + std::to_string(i));
    } catch (const Error& fault) {
      file.reject(fault.what());
    }
    if (present.empty()) continue;
    const auto first = present.begin() + i * nodes;
    graphs.back() = graphs.back().with_present({first, first + nodes});
  }
  return graphs;
}

void write_locations(Hdf5File& file, const std::string& group, const Locations& locations) {
  if (locations.points.empty()) return;
  std::vector<double> flat;
  for (const auto& point : locations.points) flat.insert(flat.end(), point.begin(), point.end());
  file.write(group + "/points", flat, {std::ssize(locations.points), 2});
  file.set(group + "/geographic", locations.geographic ? 1 : 0);
}

Locations read_locations(const Hdf5File& file, const std::string& group) {
  if (!file.has(group)) return {};
  Locations locations{.geographic = file.number(group + "/geographic") != 0};
  const auto flat = file.read<double>(group + "/points");
  for (std::size_t i = 0; i + 1 < flat.size(); i += 2)
    locations.points.push_back({flat[i], flat[i + 1]});
  return locations;
}

}  // namespace halograph
