#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include <halograph/datasets/dataset_file.hpp>
#include <halograph/datasets/stored_parts.hpp>
#include <halograph/kernels/error.hpp>

#include "store/named_values.hpp"
#include "store/series_array.hpp"

namespace halograph {
namespace {

const Names<PartitionBy> kinds = {{PartitionBy::nodes, "nodes"}, {PartitionBy::edges, "edges"}};

std::string group_of(std::int64_t sequence) { return fmt::format("sequences/{}", sequence); }

Sequence read_sequence(const Hdf5File& file, const std::string& group) {
  Sequence sequence{.name = file.text(group + "/name"),
                    .node_ids = file.read_strings(group + "/node_ids"),
                    .start = file.number(group + "/start"),
                    .readings = open_series_array(file, group),
                    .locations = read_locations(file, group + "/locations")};
  sequence.graphs = read_graphs(file, group + "/graph", sequence.nodes());
  if (!file.has(group + "/partition")) return sequence;
  const std::int64_t shards = file.number(group + "/partition/shards");
  if (!std::in_range<int>(shards)) file.reject(fmt::format("it has {} shards", shards));
  auto owners = file.read<std::int32_t>(group + "/partition/owner");
  const PartitionBy by = get_named(file, group + "/partition/by", kinds);
  try {
    sequence.partition.emplace(sequence.graphs, static_cast<int>(shards), std::move(owners), by);
  } catch (const Error& fault) {
    file.reject(fault.what());
  }
  return sequence;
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

void save_dataset(const Dataset& dataset, const std::filesystem::path& path) {
  dataset.validate();
  Hdf5File::create(path, dataset_format, [&](Hdf5File& file) {
    write_description(file, dataset);
    file.write_strings("notes", dataset.notes);
    file.set("sequences/count", std::ssize(dataset.sequences));
    for (std::int64_t i = 0; i < std::ssize(dataset.sequences); ++i) {
      const Sequence& sequence = dataset.sequences[i];
      const std::string group = group_of(i);
      file.set(group + "/name", sequence.name);
      file.set(group + "/start", sequence.start);
      file.write_strings(group + "/node_ids", sequence.node_ids);
      write_series_array(file, group, sequence);
      write_graphs(file, group + "/graph", sequence.graphs);
      write_locations(file, group + "/locations", sequence.locations);
      if (!sequence.partition) continue;
      file.set(group + "/partition/shards", sequence.partition->shards());
      set_named(file, group + "/partition/by", sequence.partition->by(), kinds);
      file.write(group + "/partition/owner", sequence.partition->owners());
    }
  });
}

Dataset load_dataset(const std::filesystem::path& path) {
  const Hdf5File file = Hdf5File::open(path, dataset_format);
  Dataset dataset = read_description(file);
  if (file.has("notes")) dataset.notes = file.read_strings("notes");
  const std::int64_t count = file.number("sequences/count");
  for (std::int64_t i = 0; i < count; ++i) {
    dataset.sequences.push_back(read_sequence(file, group_of(i)));
    require_countable_times(file, dataset.cadence, dataset.sequences.back());
  }
  try {
    dataset.validate();
  } catch (const Error& fault) {
    file.reject(fault.what());
  }
  return dataset;
}

}  // namespace halograph
