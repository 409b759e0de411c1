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
const Names<Combine> rules = {{Combine::automatic, "mean"}, {Combine::mean, "mean-of-all"},
                              {Combine::sum, "sum"},        {Combine::min, "min"},
                              {Combine::max, "max"},        {Combine::last, "last"}};
const Names<Absent> absences = {{Absent::automatic, "auto"},
                                {Absent::zero, "zero"},
                                {Absent::missing, "missing"},
                                {Absent::skipped, "skipped"}};

void write_layout(Hdf5File& file, const std::string& group, const TableLayout& layout) {
  file.set(group + "/time_column", layout.time_column);
  file.set(group + "/node_column", layout.node_column);
  file.set(group + "/sequence_column", layout.sequence_column);
  file.set(group + "/step", layout.step);
  set_named(file, group + "/decimal", layout.decimal, marks);
  set_named(file, group + "/date_order", layout.date_order, orders);
  set_named(file, group + "/header", layout.header, headers);
  file.write_strings(group + "/value_columns", layout.value_columns);
  file.write(group + "/missing_values", layout.missing_values);
  set_named(file, group + "/reading/time_format", layout.time_format, time_formats);
  set_named(file, group + "/reading/combine", layout.combine, rules);
  file.set(group + "/reading/time_zone", layout.time_zone);
  file.set(group + "/reading/encoding", layout.encoding);
  file.write_strings(group + "/reading/ignored_columns", layout.ignored_columns);
  file.write_strings(group + "/reading/missing_words", layout.missing_words);
  set_named(file, group + "/absent/means", layout.absent, absences);
  file.set(group + "/schema/time_pattern", layout.time_pattern);
  file.set(group + "/schema/times_across", layout.times_across ? 1 : 0);
  file.set(group + "/schema/hour_ending", layout.hour_ending ? 1 : 0);
  if (layout.keep_totals) file.set(group + "/totals/kept", 1);
  file.write(group + "/schema/skipped_lines", layout.skipped_lines);
  file.write_strings(group + "/schema/node_ids", layout.node_ids);
  if (!layout.ignored_marks.empty()) file.write_strings(group + "/marks", layout.ignored_marks);
  if (!layout.ignored_nodes.empty())
    file.write_strings(group + "/ignored_nodes", layout.ignored_nodes);
}

TableLayout read_layout(const Hdf5File& file, const std::string& group) {
  TableLayout layout{.time_column = file.text(group + "/time_column"),
                     .node_column = file.text(group + "/node_column"),
                     .value_columns = file.read_strings(group + "/value_columns"),
                     .sequence_column = file.text(group + "/sequence_column"),
                     .missing_values = file.read<double>(group + "/missing_values"),
                     .step = file.text(group + "/step"),
                     .decimal = get_named(file, group + "/decimal", marks),
                     .date_order = get_named(file, group + "/date_order", orders),
                     .header = get_named(file, group + "/header", headers)};
  if (file.has(group + "/marks")) layout.ignored_marks = file.read_strings(group + "/marks");
  if (file.has(group + "/ignored_nodes"))
    layout.ignored_nodes = file.read_strings(group + "/ignored_nodes");
  layout.keep_totals = file.has(group + "/totals");
  if (file.has(group + "/schema")) {
    layout.time_pattern = file.text(group + "/schema/time_pattern");
    layout.times_across = file.number(group + "/schema/times_across") != 0;
    layout.hour_ending = file.number(group + "/schema/hour_ending") != 0;
    layout.skipped_lines = file.read<std::int64_t>(group + "/schema/skipped_lines");
    layout.node_ids = file.read_strings(group + "/schema/node_ids");
  }
  if (!file.has(group + "/reading")) return layout;
  layout.time_format = get_named(file, group + "/reading/time_format", time_formats);
  layout.combine = get_named(file, group + "/reading/combine", rules);
  layout.time_zone = file.text(group + "/reading/time_zone");
  layout.encoding = file.text(group + "/reading/encoding");
  layout.ignored_columns = file.read_strings(group + "/reading/ignored_columns");
  layout.missing_words = file.read_strings(group + "/reading/missing_words");
  if (file.has(group + "/absent")) {
    layout.absent = get_named(file, group + "/absent/means", absences);
  } else if (layout.combine == Combine::sum) {
    layout.absent = Absent::skipped;
  }
  return layout;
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
  if (!dataset.edge_features.empty()) file.write_strings("edge_features", dataset.edge_features);
  if (dataset.correlated_steps > 0) file.set("correlation/steps", dataset.correlated_steps);
  write_layout(file, "table", dataset.layout);
  file.write_strings("table/schema/lines", dataset.schemas);
  // A model reads no other table again.
  for (const TableLayout& other : dataset.layout.others) {
    if (other.file == "covariates") write_layout(file, "table/covariates", other);
  }
}

Dataset read_description(const Hdf5File& file) {
  Dataset dataset{.features = file.read_strings("features"),
                  .cadence = {get_named(file, "time/clock", clocks),
                              get_named(file, "time/spacing", spacings), file.number("time/step")},
                  .independent = file.number("independent") != 0,
                  .layout = read_layout(file, "table")};
  if (file.has("edge_types")) dataset.edge_types = file.read_strings("edge_types");
  if (file.has("edge_features")) dataset.edge_features = file.read_strings("edge_features");
  if (file.has("time/zone")) dataset.cadence.zone = file.text("time/zone/name");
  if (file.has("correlation")) dataset.correlated_steps = file.number("correlation/steps");
  if (file.has("table/schema")) dataset.schemas = file.read_strings("table/schema/lines");
  if (file.has("table/covariates"))
    dataset.layout.others.emplace_back(read_layout(file, "table/covariates")).file = "covariates";
  return dataset;
}

}  // namespace halograph
