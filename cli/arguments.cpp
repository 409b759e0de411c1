#include "arguments.hpp"

namespace halograph::cli {
namespace {

void set_time_format(TableLayout& layout, const std::string& word) {
  const std::map<std::string, TimeFormat> counts = {{"steps", TimeFormat::steps},
                                                    {"unix", TimeFormat::unix_time},
                                                    {"spreadsheet", TimeFormat::spreadsheet}};
  if (counts.contains(word)) {
    layout.time_format = counts.at(word);
  } else if (word.find('%') != std::string::npos) {
    layout.time_pattern = word;
  } else {
    throw CLI::ValidationError(
        "--time-format", word + " is not steps, unix, spreadsheet or a pattern such as %d/%m/%Y");
  }
}

}  // namespace

void add_by(CLI::App& command, JobOptions& job) {
  add_choice<std::optional<PartitionBy>, PartitionBy>(
      command, "--by", job.by, {{"nodes", PartitionBy::nodes}, {"edges", PartitionBy::edges}},
      "Partition by nodes, or by edges for a graph with hubs. A job's default is as stored, else "
      "nodes");
}

void add_output(CLI::App& command, Arguments& arguments, const std::string& help) {
  command.add_option("-o,--output", arguments.output, help)->required();
}

void add_json(CLI::App& command, Arguments& arguments) {
  command.add_flag("--json", arguments.json, "Print one JSON object");
}

void add_dialect(CLI::App& command, TableLayout& layout) {
  add_choice<DecimalMark>(command, "--decimal", layout.decimal,
                          {{"point", DecimalMark::point}, {"comma", DecimalMark::comma}},
                          "Where the file leaves it open");
  add_choice<DateOrder>(
      command, "--date-order", layout.date_order,
      {{"day-first", DateOrder::day_first}, {"month-first", DateOrder::month_first}},
      "For dates such as 01/02/2024");
  add_choice<Header>(command, "--header", layout.header,
                     {{"yes", Header::present}, {"no", Header::absent}},
                     "Whether the signals' first row names the columns");
  command.add_option_function<std::string>(
      "--time-format", [&layout](const std::string& word) { set_time_format(layout, word); },
      "steps, unix, spreadsheet, or a strftime pattern such as '%d/%m/%y %H'");
  command
      .add_option("--ignore-marks", layout.ignored_marks,
                  "Text beside numbers, such as p,e for '6.1 p', or %")
      ->delimiter(',')
      ->allow_extra_args(false);
  command.add_flag("--hour-ending", layout.hour_ending, "A time is the end of its hour");
  command
      .add_option("--skip-lines", layout.skipped_lines,
                  "Lines to leave out, such as 3,-1; negative ones count from the end")
      ->delimiter(',')
      ->allow_extra_args(false);
  add_choice<Absent>(command, "--absent", layout.absent,
                     {{"zero", Absent::zero}, {"missing", Absent::missing}},
                     "What it means that a node has no row at some time");
  command.add_option("--time-zone", layout.time_zone,
                     "Where the clocks were, such as Europe/Berlin");
  command.add_option("--encoding", layout.encoding,
                     "Of text that is not UTF-8, such as windows-1252 or utf-16");
  command.add_option("--start", layout.start,
                     "The time of the first row, where the rows have none");
}

}  // namespace halograph::cli
