#include <fmt/format.h>
#include <fmt/ranges.h>

#include "arguments.hpp"

namespace halograph::cli {
namespace {

void add_missing(TableLayout& layout, const std::string& list) {
  const std::vector<std::string> words = CLI::detail::split(list, ',');
  double number = 0;
  if (words.size() == 2 && CLI::detail::lexical_cast(words[0] + "." + words[1], number)) {
    throw Error(fmt::format("--missing-value {} could be one number or two: write {}.{}, or {} {}",
                            list, words[0], words[1], words[0], words[1]));
  }
  for (const std::string& word : words) {
    if (CLI::detail::lexical_cast(word, number) && !word.empty()) {
      layout.missing_values.push_back(number);
    } else {
      layout.missing_words.push_back(word);
    }
  }
}

void add_signals(CLI::App& command, Sources& sources) {
  TableLayout& layout = sources.layout;
  command.option_defaults()->group("Signals");
  command.add_option("--signals", sources.signals,
                     "A wide or long table, .npy, .npz, pandas HDF5 or LibCity .dyna");
  command.add_option("--time-column", layout.time_column,
                     "One or several, such as date,hour; none if the rows have no times");
  command.add_option("--node-column", layout.node_column,
                     "Marks a long table: a row a node and time. One or several");
  command.add_flag("--times-across", layout.times_across,
                   "A row for each node, a column for each time");
  command.add_option("--node-ids", sources.node_ids,
                     "A list of names for an array's or a headerless table's columns");
  add_columns(command, "--value-columns", layout.value_columns, "The columns to read, such as A,B");
  add_columns(command, "--ignore-columns", layout.ignored_columns, "The columns to leave out");
  add_columns(command, "--ignore-nodes", layout.ignored_nodes, "The nodes to leave out");
  command.add_flag("--keep-totals", layout.keep_totals, "Keep a node or a row that adds up others");
  command.add_option("--sequence-column", layout.sequence_column, "Marks independent sequences");
  command.add_option_function<std::vector<std::string>>(
      "--missing-value",
      [&layout](const std::vector<std::string>& lists) {
        for (const std::string& list : lists) add_missing(layout, list);
      },
      "Numbers or words that mean no reading, such as 0,-1");
  command.add_option("--step", layout.step, "Floors times to a grid, such as 5min, 1h, 1d or 1mo");
  add_choice<Combine>(command, "--combine", layout.combine,
                      {{"mean", Combine::mean},
                       {"sum", Combine::sum},
                       {"min", Combine::min},
                       {"max", Combine::max},
                       {"last", Combine::last}},
                      "For several readings in one step, or at one time");
}

void add_graph(CLI::App& command, Sources& sources) {
  command.option_defaults()->group("Graph");
  command.add_option("--edges", sources.edges,
                     "source, target and optionally weight, time, sequence, type");
  command.add_option(
      "--adjacency", sources.adjacency,
      "A matrix with a row for each source: text, .npy, SciPy's .npz or Matrix Market");
  command.add_option("--distances", sources.distances, "A list or a matrix of distances");
  command.add_option(
      "--coordinates", sources.coordinates,
      "id, latitude, longitude or id, x, y. Beside another graph, for the report's map");
  command
      .add_option("--correlation", sources.correlation,
                  "With no graph: links each node to that many others that move like it")
      ->check(positive);
  command
      .add_option("--correlation-share", sources.correlation_share,
                  "Of the steps, those that it reads: 0.7, or less for an earlier --split")
      ->needs("--correlation");
  command.add_option("--events", sources.events, "source, target, time and optionally weight");
  command.add_option("--trips", sources.trips,
                     "Like --events, for a series of departures and arrivals");
  command.add_option("--end-time-column", sources.end_time_column,
                     "When trips arrive; none for when they leave");
  command.add_option("--time-range", sources.time_range, "FROM,UNTIL: the events or trips to keep")
      ->delimiter(',')
      ->expected(2);
  command.add_option("--pgt", sources.pgt, "A JSON dataset of PyTorch Geometric Temporal");
  command
      .add_option("--neighbours", sources.neighbours,
                  "Of each node, by its coordinates; 8 by default")
      ->check(positive);
  command
      .add_option("--radius", sources.radius,
                  "Links nodes within that many kilometres, or units of x and y")
      ->check(above_zero);
  add_choice<Axes>(command, "--axes", sources.axes,
                   {{"lat-lon", Axes::latitude_longitude},
                    {"lon-lat", Axes::longitude_latitude},
                    {"x-y", Axes::planar}},
                   "What the coordinates are");
  add_columns(command, "--place-columns", sources.place_columns, "ID,LAT,LON of --coordinates")
      ->expected(2, 3);
  command.add_option("--sigma", sources.sigma, "A distance d weighs exp(-(d/sigma)^2)")
      ->check(above_zero);
  command.add_option("--cutoff", sources.cutoff,
                     "Drops distances that weigh less; 0.1 by default, but none of a sparse list");
  command.add_option("--source-column", sources.source_column,
                     "Where edges, distances or events start; found by its name if not given");
  command.add_option("--target-column", sources.target_column, "Where they end");
  command.add_option("--weight-column", sources.weight_column,
                     "The edges' column of weights or distances");
  command.add_flag("--affinities", sources.affinities,
                   "The values are weights, though they look like distances");
  command.add_flag("--unweighted", sources.unweighted, "Give every edge weight 1");
  command.add_flag("--drop-unknown-nodes", sources.drop_unknown_nodes,
                   "Drop the graph's nodes that the signals lack");
  command.add_flag("--drop-blank-ends", sources.drop_blank_ends,
                   "Drop rows without a source or a target");
  command.add_flag("--undirected", sources.undirected,
                   "Add the reverse of each edge that has none");
  command.add_flag("--bipartite", sources.bipartite,
                   "Sources and targets are two kinds of nodes, such as users and items");
  command.add_flag("--trim-to-graph", sources.trim_to_graph,
                   "Leave out the nodes, and the first and last steps, that have no edge");
}

void add_attributes(CLI::App& command, Sources& sources) {
  command.option_defaults()->group("Features");
  command.add_option("--node-features", sources.node_features, "A table with a row for each node");
  add_columns(command, "--node-feature-columns", sources.node_feature_columns,
              "Of that table, or else of the signals");
  command.add_option("--covariates", sources.covariates,
                     "A table with a row for each time, for all nodes");
  add_columns(command, "--covariate-columns", sources.covariate_columns,
              "Of that table, or else of the signals");
  add_columns(command, "--edge-features", sources.edge_features,
              "Columns of the edges, events or trips");
}

}  // namespace

CLI::Option* add_columns(CLI::App& command, const std::string& flag,
                         std::vector<std::string>& names, const std::string& help) {
  const auto join_quoted = [&names](const std::vector<std::string>& parts) {
    names.clear();
    for (auto part = parts.begin(); part != parts.end(); ++part) {
      const auto last =
          std::find_if(part, parts.end(), [](auto& own) { return own.ends_with('"'); });
      const bool quoted = part->starts_with('"') && part->size() > 1 && last != parts.end();
      const std::string name = fmt::to_string(fmt::join(part, quoted ? last + 1 : part + 1, ","));
      names.push_back(quoted ? name.substr(1, name.size() - 2) : name);
      if (quoted) part = last;
    }
  };
  return command.add_option_function<std::vector<std::string>>(flag, join_quoted, help)
      ->delimiter(',');
}

void declare_prepare(CLI::App& command, Arguments& arguments) {
  add_output(command, arguments, "The dataset file to write");
  add_signals(command, arguments.sources);
  add_graph(command, arguments.sources);
  add_attributes(command, arguments.sources);
  command.option_defaults()->group("Where a file is ambiguous");
  add_dialect(command, arguments.sources.layout);
}

void declare_fetch(CLI::App& command, Arguments& arguments) {
  std::string sets;
  for (const PublicSet& set : public_sets())
    sets += fmt::format("{}{}: {}", sets.empty() ? "" : "\n", set.name, set.summary);
  command.add_option("name", arguments.public_set, sets);
  command.add_option("-o,--output", arguments.output, "Also prepare it, as this dataset file");
  command.add_option("--cache", arguments.fetching.cache,
                     "Where it is kept; ~/.cache/halograph by default");
  command.add_option("--mirror", arguments.fetching.mirror,
                     "Another place that has COMMIT/dataset/NAME.json");
}

void declare_inspect(CLI::App& command, Arguments& arguments) {
  command.add_option("file", arguments.data, "A dataset or a model")->required();
  add_json(command, arguments);
}

void declare_partition(CLI::App& command, Arguments& arguments) {
  command.add_option("data", arguments.data, "A dataset")->required();
  command.add_option("--shards", arguments.job.launch.shards, "How many parts")
      ->required()
      ->check(positive);
  add_by(command, arguments.job);
  command.add_option("-o,--output", arguments.output, "Write the dataset with its partition here");
  add_json(command, arguments);
}

}  // namespace halograph::cli
