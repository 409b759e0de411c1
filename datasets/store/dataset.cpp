#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include <halograph/core/tensor.hpp>
#include <halograph/datasets/dataset.hpp>

namespace halograph {
namespace {

/// An open-addressed table, since a million ids are checked each time that a dataset is used.
void require_distinct(const std::vector<std::string>& names, std::string_view what) {
  std::vector<const std::string*> slots(std::bit_ceil(2 * names.size()));
  for (const std::string& name : names) {
    std::size_t at = std::hash<std::string>()(name);
    for (; slots[at &= slots.size() - 1] != nullptr; ++at) {
      if (*slots[at] == name) throw Error(fmt::format("two {} are named '{}'", what, name));
    }
    slots[at] = &name;
  }
}

std::string name_of(const Sequence& sequence) {
  return sequence.name.empty() ? "the series" : "sequence " + sequence.name;
}

/// `channels` is how many features each edge must have, once that is known.
void validate_graphs(const Sequence& sequence, std::int64_t types,
                     std::optional<std::int64_t>& channels) {
  for (std::size_t step = 0; step < sequence.graphs.size(); ++step) {
    const SnapshotSize graph = sequence.graphs.size_of(step);
    if (types > 0 && graph.types > types) {
      throw Error(fmt::format("{} has edges of {} types, but {} are named", name_of(sequence),
                              graph.types, types));
    }
    if (graph.nodes != sequence.nodes()) {
      throw Error(fmt::format("{} has {} nodes, but one of its graphs has {}", name_of(sequence),
                              sequence.nodes(), graph.nodes));
    }
    if (graph.edges == 0) continue;
    if (channels && graph.edge_channels != *channels) {
      throw Error(fmt::format("graph {} of {} has {} edge feature(s), but the dataset has {}", step,
                              name_of(sequence), graph.edge_channels, *channels));
    }
    channels = graph.edge_channels;
  }
}

void validate_sizes(const Sequence& sequence, std::int64_t features) {
  const Readings& readings = sequence.readings;
  if (readings.nodes() != sequence.nodes() || readings.features() != features) {
    throw Error(fmt::format("{} has {} node ids and {} features, but readings for {} and {}",
                            name_of(sequence), sequence.nodes(), features, readings.nodes(),
                            readings.features()));
  }
  const std::int64_t graphs = std::ssize(sequence.graphs);
  if (graphs == 0 || (graphs != 1 && features > 0 && graphs != sequence.steps())) {
    throw Error(fmt::format("{} has {} steps and {} graphs, but needs one graph or one a step",
                            name_of(sequence), sequence.steps(), graphs));
  }
  const std::int64_t located = std::ssize(sequence.locations.points);
  if (located != 0 && located != sequence.nodes()) {
    throw Error(fmt::format("{} has {} nodes, but {} locations", name_of(sequence),
                            sequence.nodes(), located));
  }
  if (sequence.partition && sequence.partition->nodes() != sequence.nodes()) {
    throw Error(fmt::format("{} has {} nodes, but its partition has {}", name_of(sequence),
                            sequence.nodes(), sequence.partition->nodes()));
  }
}

/// `values` must have from `least` to `most` rows.
void validate_attributes(const std::vector<Attribute>& columns, const std::vector<double>& values,
                         std::int64_t least, std::int64_t most, std::string_view what) {
  const std::int64_t width = std::ssize(columns);
  const std::int64_t rows = width == 0 ? least : std::ssize(values) / width;
  if (rows < least || rows > most || rows * width != std::ssize(values)) {
    throw Error(
        fmt::format("{} {} for {} rows cannot have {} values", width, what, least, values.size()));
  }
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto& [name, categories] = columns[i % width];
    const double value = values[i];
    const bool listed =
        value >= 0 && value < static_cast<double>(categories.size()) && value == std::floor(value);
    if (std::isinf(value) || (!categories.empty() && !std::isnan(value) && !listed))
      throw Error(fmt::format("'{}' of the {} cannot be {}", name, what, value));
  }
}

void validate_split(const Split& split, bool independent) {
  if (!(split.train > 0 && split.validation >= 0 && split.train + split.validation < 1 + 1e-9)) {
    throw Error(fmt::format(
        "`split` has shares of {} and {}, but the first must be above 0 and their sum at most 1",
        split.train, split.validation));
  }
  if (!split.times) return;
  if (independent)
    throw Error("`split` must be shares, since independent sequences are dealt whole");
  if ((*split.times)[0] > (*split.times)[1])
    throw Error("`split` is out of order: training must not end after validation does");
}

/// For each shard, the largest figures over the snapshots.
std::vector<ShardSize> largest_shards(const Snapshots& graphs, const Partition& partition) {
  std::vector<ShardSize> largest(partition.shards());
  graphs.each([&](const Snapshot& graph) {
    const std::vector<ShardSize> sizes = shard_sizes({graph}, partition);
    for (int shard = 0; shard < partition.shards(); ++shard) {
      for (const auto field :
           {&ShardSize::nodes, &ShardSize::edges, &ShardSize::cut, &ShardSize::halo})
        largest[shard].*field = std::max(largest[shard].*field, sizes[shard].*field);
    }
  });
  return largest;
}

}  // namespace

void TableLayout::respell(const TableLayout& other) {
  if (other.decimal != DecimalMark::automatic) decimal = other.decimal;
  if (other.date_order != DateOrder::automatic) date_order = other.date_order;
  if (other.header != Header::automatic) header = other.header;
  if (other.time_format != TimeFormat::automatic || !other.time_pattern.empty()) {
    time_format = other.time_format;
    time_pattern = other.time_pattern;
  }
  if (!other.skipped_lines.empty()) skipped_lines = other.skipped_lines;
  if (!other.ignored_marks.empty()) ignored_marks = other.ignored_marks;
  hour_ending = (hour_ending && !other.hour_starting) || other.hour_ending;
  if (!other.time_zone.empty()) time_zone = other.time_zone;
  if (!other.encoding.empty()) encoding = other.encoding;
  if (!other.step.empty()) step = other.step;
  if (other.absent != Absent::automatic) absent = other.absent;
  start = other.start;
  for (const TableLayout& own : other.others) {
    std::erase_if(others, [&](const TableLayout& known) { return known.file == own.file; });
    others.push_back(own);
  }
}

Dataset with_features(Dataset dataset, const std::vector<std::string>& names) {
  if (dataset.features == names) return dataset;
  const std::vector<std::string> given = std::exchange(dataset.features, names);
  std::vector<std::size_t> order;
  for (const std::string& name : names) {
    order.push_back(std::find(given.begin(), given.end(), name) - given.begin());
    if (order.back() < given.size()) continue;
    throw Error(
        fmt::format("there is no feature '{}': the features are {}", name, fmt::join(given, ", ")));
  }
  for (Sequence& sequence : dataset.sequences)
    sequence.readings = sequence.readings.with_features(order);
  return dataset;
}

std::int64_t Dataset::nodes() const {
  std::int64_t count = 0;
  for (const Sequence& sequence : sequences) count += sequence.nodes();
  return count;
}

void Dataset::validate() const {
  if (sequences.empty()) throw Error("a dataset needs at least one sequence");
  if (sequences.size() > 1 && !independent) {
    throw Error("a dataset of several sequences must be marked as independent");
  }
  if (cadence.step < 1) throw Error("a dataset's step must be positive");
  validate_split(split, independent);
  require_distinct(features, "features");
  require_distinct(edge_types, "edge types");
  require_distinct(edge_features, "edge features");
  std::optional<std::int64_t> channels;
  if (!edge_features.empty()) channels = std::ssize(edge_features);
  for (const Sequence& sequence : sequences) {
    validate_sizes(sequence, std::ssize(features));
    validate_graphs(sequence, std::ssize(edge_types), channels);
    require_distinct(sequence.node_ids, "nodes");
    validate_attributes(node_features, sequence.node_features, sequence.nodes(), sequence.nodes(),
                        "node features");
    validate_attributes(covariates, sequence.covariates, sequence.steps(), INT64_MAX, "covariates");
  }
}

bool Dataset::regular() const { return !independent && sequences.at(0).graphs.fixed(); }

std::vector<ShardSize> partition_dataset(Dataset& dataset, int shards, PartitionBy by) {
  std::vector<ShardSize> totals;
  std::vector<ShardSize> sizes;
  const Sequence* last = nullptr;
  for (Sequence& sequence : dataset.sequences) {
    if (last != nullptr && last->graphs == sequence.graphs) {
      sequence.partition = last->partition;
    } else {
      const Partition partition = Partition::balanced(sequence.graphs.sample(), shards, by);
      sizes = largest_shards(sequence.graphs, partition);
      sequence.partition = partition;
    }
    totals.resize(shards);
    for (int shard = 0; shard < shards; ++shard) totals[shard] += sizes[shard];
    last = &sequence;
  }
  return totals;
}

}  // namespace halograph
