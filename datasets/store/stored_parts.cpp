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

/// The parts that a file may lack.
void read_optional_parts(const Hdf5File& file, Dataset& dataset) {
  if (file.has("edge_types")) dataset.edge_types = file.read_strings("edge_types");
  if (file.has("edge_features")) dataset.edge_features = file.read_strings("edge_features");
  if (file.has("time/zone")) dataset.cadence.zone = file.text("time/zone/name");
  if (file.has("correlation")) dataset.correlated_steps = file.number("correlation/steps");
  TableLayout& layout = dataset.layout;
  if (file.has("table/marks")) layout.ignored_marks = file.read_strings("table/marks");
  if (file.has("table/schema")) {
    dataset.schemas = file.read_strings("table/schema/lines");
    layout.time_pattern = file.text("table/schema/time_pattern");
    layout.times_across = file.number("table/schema/times_across") != 0;
    layout.hour_ending = file.number("table/schema/hour_ending") != 0;
    layout.skipped_lines = file.read<std::int64_t>("table/schema/skipped_lines");
    layout.node_ids = file.read_strings("table/schema/node_ids");
  }
  if (!file.has("table/reading")) return;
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
  if (!dataset.edge_features.empty()) file.write_strings("edge_features", dataset.edge_features);
  if (dataset.correlated_steps > 0) file.set("correlation/steps", dataset.correlated_steps);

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
  file.write_strings("table/schema/lines", dataset.schemas);
  file.set("table/schema/time_pattern", layout.time_pattern);
  file.set("table/schema/times_across", layout.times_across ? 1 : 0);
  file.set("table/schema/hour_ending", layout.hour_ending ? 1 : 0);
  file.write("table/schema/skipped_lines", layout.skipped_lines);
  file.write_strings("table/schema/node_ids", layout.node_ids);
  if (!layout.ignored_marks.empty()) file.write_strings("table/marks", layout.ignored_marks);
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

}  // namespace halograph
