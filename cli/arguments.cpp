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

/// The flags that say how one file is written.
void add_spelling(CLI::App& command, TableLayout& layout) {
  add_choice<DecimalMark>(command, "--decimal", layout.decimal,
                          {{"point", DecimalMark::point}, {"comma", DecimalMark::comma}},
                          "Where the file leaves it open");
  add_choice<DateOrder>(
      command, "--date-order", layout.date_order,
      {{"day-first", DateOrder::day_first}, {"month-first", DateOrder::month_first}},
      "For dates such as 01/02/2024");
  add_choice<Header>(command, "--header", layout.header,
                     {{"yes", Header::present}, {"no", Header::absent}},
                     "Whether the first row names the columns");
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
      .add_flag("--hour-starting", layout.hour_starting,
                "A time is the start of its hour, whatever the main file's or the model's are")
      ->excludes("--hour-ending");
  command
      .add_option("--skip-lines", layout.skipped_lines,
                  "Lines to leave out, such as 3,-1; negative ones count from the end")
      ->delimiter(',')
      ->allow_extra_args(false);
  command.add_option("--time-zone", layout.time_zone,
                     "Where the clocks were, such as Europe/Berlin");
  command.add_option("--encoding", layout.encoding,
                     "Of text that is not UTF-8, such as windows-1252 or utf-16");
}

void add_other(TableLayout& layout, const std::string& file, const std::string& flags) {
  TableLayout own{.file = file};
  CLI::App command;
  command.set_help_flag();
  add_spelling(command, own);
  command.add_option("--time-column", own.time_column);
  command.add_option("--node-column", own.node_column);
  try {
    command.parse(flags);
  } catch (const CLI::ParseError& fault) {
    throw CLI::ValidationError("--read-as " + file, fault.what());
  }
  layout.respell({.start = layout.start, .others = {own}});
}

}  // namespace

void add_by(CLI::App& command, JobOptions& job) {
  add_choice<std::optional<PartitionBy>, PartitionBy>(
      command, "--by", job.by, {{"nodes", PartitionBy::nodes}, {"edges", PartitionBy::edges}},
      "Partition by nodes, or by edges for a graph with hubs. A job's default is as stored, else "
      "nodes");
}

void add_output(CLI::App& command, Arguments& arguments, const std::string& help) {
  const auto named = [](const std::string& name) {
    return name.empty() ? "the name is empty" : "";
  };
  command.add_option("-o,--output", arguments.output, help)->required()->check(named);
}

void add_json(CLI::App& command, Arguments& arguments) {
  command.add_flag("--json", arguments.json, "Print one JSON object");
}

void add_dialect(CLI::App& command, TableLayout& layout) {
  add_spelling(command, layout);
  add_choice<Absent>(command, "--absent", layout.absent,
                     {{"zero", Absent::zero}, {"missing", Absent::missing}},
                     "What it means that a node has no row at some time");
  command
      .add_option_function<std::vector<std::pair<std::string, std::string>>>(
          "--read-as",
          [&layout](const auto& files) {
            for (const auto& [file, flags] : files) add_other(layout, file, flags);
          },
          "Another file's own flags, as in: covariates '--time-zone UTC'")
      ->type_name("FILE FLAGS")
      ->allow_extra_args(false);
  command.add_option("--start", layout.start,
                     "The time of the first row, where the rows have none");
}

}  // namespace halograph::cli
