#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include <halograph/datasets/dataset_file.hpp>
#include <halograph/datasets/stored_parts.hpp>
#include <halograph/kernels/error.hpp>

#include "store/named_values.hpp"

namespace halograph {
namespace {

const Names<PartitionBy> kinds = {{PartitionBy::nodes, "nodes"}, {PartitionBy::edges, "edges"}};

std::string group_of(std::int64_t sequence) { return fmt::format("sequences/{}", sequence); }

/// A partitioned sequence stores each shard's nodes side by side, so a rank reads one box.
void write_values(Hdf5File& file, const std::string& group, const Sequence& sequence) {
  const Hdf5File::Extents shape = {sequence.steps(), sequence.nodes(),
                                   sequence.readings.features()};
  const auto write = [&](const auto& values) { file.write(group + "/values", values, shape); };
  if (!sequence.partition) return std::visit(write, *sequence.readings.share_all());
  std::vector<NodeId> order;
  std::vector<std::int32_t> columns;
  for (std::int32_t node = 0; node < sequence.nodes(); ++node) {
    order.push_back(sequence.partition->original(GlobalId{node}));
    columns.push_back(number(sequence.partition->global(NodeId{node})));
  }
  file.write(group + "/column_of_node", columns);
  std::visit(write, sequence.readings.read_stored(order));
}

/// Reads a few steps at a time, and only the span of columns that the nodes lie in.
template <class T>
Reals read_columns(const Hdf5File& file, const std::string& name, std::int64_t steps,
                   std::int64_t features, const std::vector<std::int32_t>& columns) {
  std::vector<T> values(steps * columns.size() * features);
  if (values.empty()) return values;
  const auto [lowest, highest] = std::minmax_element(columns.begin(), columns.end());
  const std::int64_t width = *highest - *lowest + 1;
  const std::int64_t block =
      std::max<std::int64_t>(1, (std::int64_t{1} << 24) / (width * features));
  auto next = values.begin();
  for (std::int64_t first = 0; first < steps; first += block) {
    const std::int64_t count = std::min(block, steps - first);
    const auto box = file.read<T>(name, {first, *lowest, 0}, {count, width, features});
    for (std::int64_t step = 0; step < count; ++step) {
      for (const std::int32_t column : columns) {
        next =
            std::copy_n(box.begin() + (step * width + column - *lowest) * features, features, next);
      }
    }
  }
  if (std::any_of(values.begin(), values.end(),
                  [](T value) { return std::isinf(static_cast<float>(value)); })) {
    file.reject(name + " holds an infinite reading");
  }
  return values;
}

Readings open_values(const Hdf5File& file, const std::string& group) {
  const std::string name = group + "/values";
  const Hdf5File::Extents shape = file.extents(name);
  if (shape.size() != 3) file.reject(name + " does not have three axes");
  auto column_of = std::make_shared<std::vector<std::int32_t>>();
  if (file.has(group + "/column_of_node")) {
    *column_of = file.read<std::int32_t>(group + "/column_of_node");
    const auto outside = [&](std::int32_t column) { return column < 0 || column >= shape[1]; };
    if (std::ssize(*column_of) != shape[1] || std::ranges::any_of(*column_of, outside))
      file.reject(name + " does not fit column_of_node");
  }
  const auto read = file.holds_doubles(name) ? read_columns<double> : read_columns<float>;
  return {shape[0], shape[1], shape[2], [=](std::span<const NodeId> nodes) {
            std::vector<std::int32_t> columns;
            for (const NodeId node : nodes) {
              columns.push_back(column_of->empty() ? number(node) : (*column_of)[number(node)]);
            }
            return read(file, name, shape[0], shape[2], columns);
          }};
}

Sequence read_sequence(const Hdf5File& file, const std::string& group) {
  Sequence sequence{.name = file.text(group + "/name"),
                    .node_ids = file.read_strings(group + "/node_ids"),
                    .start = file.number(group + "/start"),
                    .readings = open_values(file, group),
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
      write_values(file, group, sequence);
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
