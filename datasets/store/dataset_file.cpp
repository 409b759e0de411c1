#include <algorithm>
#include <cmath>

#include <halograph/datasets/dataset_file.hpp>
#include <halograph/datasets/stored_parts.hpp>

#include "store/own_graphs.hpp"
#include "store/stored_columns.hpp"
#include "store/stored_readings.hpp"
#include "store/version_1.hpp"

namespace halograph {
namespace {

void write_starts(Hdf5File& file, const std::vector<Sequence>& sequences) {
  Column starts(sequences.size());
  std::ranges::transform(sequences, starts.begin(), &Sequence::start);
  file.write("sequences/start", starts);
}

void read_starts(const Hdf5File& file, std::vector<Sequence>& sequences) {
  const Column starts =
      read_column(file, "sequences/start", sequences.size(), {INT64_MIN, INT64_MAX});
  for (std::size_t i = 0; i < sequences.size(); ++i) sequences[i].start = starts[i];
}

void write_partitions(Hdf5File& file, const std::vector<Sequence>& sequences) {
  Column shards(sequences.size());
  Column by_edges(sequences.size());
  std::vector<std::int32_t> owners;
  for (std::size_t i = 0; i < sequences.size(); ++i) {
    const std::optional<Partition>& partition = sequences[i].partition;
    if (!partition) continue;
    shards[i] = partition->shards();
    by_edges[i] = partition->by() == PartitionBy::edges ? 1 : 0;
    owners.insert(owners.end(), partition->owners().begin(), partition->owners().end());
  }
  if (std::ranges::max(shards) == 0) return;
  file.write("partition/shards", shards);
  write_column(file, "partition/by_edges", by_edges);
  file.write("partition/owner", owners);
}

void read_partitions(const Hdf5File& file, std::vector<Sequence>& sequences) {
  if (!file.has("partition")) return;
  const Column shards = read_column(file, "partition/shards", sequences.size());
  const Column by_edges = read_column(file, "partition/by_edges", sequences.size(), {0, 2});
  const auto all_owners = file.read<std::int32_t>("partition/owner");
  RowDealer rows(file, "partition/owner", std::ssize(all_owners));
  for (std::size_t i = 0; i < sequences.size(); ++i) {
    if (shards[i] == 0) continue;
    const Range own = rows.take(sequences[i].nodes());
    const std::vector owners(all_owners.begin() + own.begin, all_owners.begin() + own.end);
    const PartitionBy by = by_edges[i] != 0 ? PartitionBy::edges : PartitionBy::nodes;
    if (has_own_graphs(file)) {
      open_own_graphs(file, static_cast<int>(shards[i]), owners, by, sequences[i]);
      continue;
    }
    const std::optional<Partition>& last = sequences[i > 0 ? i - 1 : 0].partition;
    if (last && shards[i] == shards[i - 1] && by_edges[i] == by_edges[i - 1] &&
        last->owners() == owners && sequences[i].graphs == sequences[i - 1].graphs) {
      sequences[i].partition = last;
      continue;
    }
    const std::vector<Snapshot> graphs = sequences[i].graphs.sample();
    sequences[i].partition =
        blaming(file, [&] { return Partition(graphs, static_cast<int>(shards[i]), owners, by); });
  }
  rows.require_all_taken();
}

/// Node features or covariates.
struct AttributeGroup {
  std::string name;
  std::vector<Attribute> Dataset::*columns;
  std::vector<double> Sequence::*values;
};

const std::array attribute_groups = {
    AttributeGroup{"node_features", &Dataset::node_features, &Sequence::node_features},
    AttributeGroup{"covariates", &Dataset::covariates, &Sequence::covariates}};

void write_group(Hdf5File& file, const Dataset& dataset, const AttributeGroup& group) {
  const std::vector<Attribute>& columns = dataset.*group.columns;
  if (columns.empty()) return;
  std::vector<std::string> names;
  for (const Attribute& column : columns) {
    file.write_strings(fmt::format("{}/categories/{}", group.name, names.size()),
                       column.categories);
    names.push_back(column.name);
  }
  Column rows;
  std::vector<double> values;
  for (const Sequence& sequence : dataset.sequences) {
    const std::vector<double>& own = sequence.*group.values;
    rows.push_back(std::ssize(own) / std::ssize(columns));
    values.insert(values.end(), own.begin(), own.end());
  }
  file.write_strings(group.name + "/name", names);
  file.write(group.name + "/rows", rows);
  file.write(group.name + "/values", values,
             {std::ssize(values) / std::ssize(columns), std::ssize(columns)});
}

void read_group(const Hdf5File& file, Dataset& dataset, const AttributeGroup& group) {
  if (!file.has(group.name)) return;
  std::vector<Attribute>& columns = dataset.*group.columns;
  for (const std::string& name : file.read_strings(group.name + "/name")) {
    columns.push_back(
        {name, file.read_strings(fmt::format("{}/categories/{}", group.name, columns.size()))});
  }
  const Column rows = read_column(file, group.name + "/rows", dataset.sequences.size());
  const auto values = file.read<double>(group.name + "/values");
  RowDealer dealer(file, group.name + "/values", std::ssize(values));
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const Range own = dealer.take(rows[i], std::ssize(columns));
    (dataset.sequences[i].*group.values)
        .assign(values.begin() + own.begin, values.begin() + own.end);
  }
  dealer.require_all_taken();
}

/// Times are 64-bit numbers, and a forecast needs some room beyond the last one.
void require_countable_times(const Hdf5File& file, const Cadence& cadence,
                             const Sequence& sequence) {
  constexpr double longest_month = 31 * 86'400e6;
  const double step =
      static_cast<double>(cadence.step) * (cadence.spacing == Spacing::fixed ? 1 : longest_month);
  const double reach = std::abs(static_cast<double>(sequence.start)) +
                       step * static_cast<double>(sequence.steps() + 1);
  if (reach >= 0x1p63) file.reject("its start and step give times that are too large to count");
}

}  // namespace

void write_attributes(Hdf5File& file, const Dataset& dataset) {
  for (const AttributeGroup& group : attribute_groups) write_group(file, dataset, group);
}

void read_attributes(const Hdf5File& file, Dataset& dataset) {
  for (const AttributeGroup& group : attribute_groups) read_group(file, dataset, group);
}

void save_dataset(const Dataset& dataset, const std::filesystem::path& path) {
  dataset.validate();
  Hdf5File::create(path, dataset_format, [&](Hdf5File& file) {
    write_description(file, dataset);
    file.write_strings("notes", dataset.notes);
    write_sequences(file, dataset.sequences);
    write_starts(file, dataset.sequences);
    write_partitions(file, dataset.sequences);
    write_own_graphs(file, dataset);
    write_attributes(file, dataset);
    write_readings(file, dataset);
  });
}

Dataset load_dataset(const std::filesystem::path& path) {
  const Hdf5File file = Hdf5File::open(path, dataset_format);
  Dataset dataset = read_description(file);
  if (file.has("notes")) dataset.notes = file.read_strings("notes");
  dataset.sequences = read_sequences(file);
  if (version_1::has_sequence_groups(file)) {
    version_1::read_series(file, dataset.sequences);
  } else {
    read_starts(file, dataset.sequences);
    read_partitions(file, dataset.sequences);
    read_attributes(file, dataset);
    open_readings(file, dataset);
  }
  for (const Sequence& sequence : dataset.sequences)
    require_countable_times(file, dataset.cadence, sequence);
  blaming(file, [&] { dataset.validate(); });
  return dataset;
}

}  // namespace halograph
