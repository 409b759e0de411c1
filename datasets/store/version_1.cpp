#include "store/version_1.hpp"

#include <utility>

#include "store/named_values.hpp"
#include "store/stored_columns.hpp"
#include "store/stored_readings.hpp"

namespace halograph::version_1 {
namespace {

const Names<PartitionBy> kinds = {{PartitionBy::nodes, "nodes"}, {PartitionBy::edges, "edges"}};

std::string group_of(std::int64_t sequence) { return fmt::format("sequences/{}", sequence); }

Locations read_locations(const Hdf5File& file, const std::string& group) {
  if (!file.has(group)) return {};
  Locations locations{.geographic = file.number(group + "/geographic") != 0};
  const auto flat = file.read<double>(group + "/points");
  for (std::size_t i = 0; i + 1 < flat.size(); i += 2)
    locations.points.push_back({flat[i], flat[i + 1]});
  return locations;
}

}  // namespace

bool has_sequence_groups(const Hdf5File& file) { return file.has(group_of(0) + "/node_ids"); }

std::vector<Sequence> read_sequences(const Hdf5File& file) {
  std::vector<Sequence> sequences;
  for (std::int64_t i = 0, count = file.number("sequences/count"); i < count; ++i) {
    const std::string group = group_of(i);
    Sequence sequence{.name = file.text(group + "/name"),
                      .node_ids = file.read_strings(group + "/node_ids"),
                      .locations = read_locations(file, group + "/locations")};
    if (file.has(group + "/graph"))
      sequence.graphs = version_1::read_graphs(file, group + "/graph", sequence.nodes());
    sequences.push_back(std::move(sequence));
  }
  return sequences;
}

void read_series(const Hdf5File& file, std::vector<Sequence>& sequences) {
  for (std::int64_t i = 0; i < std::ssize(sequences); ++i) {
    const std::string group = group_of(i);
    Sequence& sequence = sequences[i];
    sequence.start = file.number(group + "/start");
    sequence.readings = open_own_readings(file, group);
    if (!file.has(group + "/partition")) continue;
    const std::int64_t shards = file.number(group + "/partition/shards");
    if (!std::in_range<int>(shards)) file.reject(fmt::format("it has {} shards", shards));
    const auto owners = file.read<std::int32_t>(group + "/partition/owner");
    const PartitionBy by = get_named(file, group + "/partition/by", kinds);
    sequence.partition = blaming(
        file, [&] { return Partition(sequence.graphs, static_cast<int>(shards), owners, by); });
  }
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

  std::vector<Snapshot> graphs(count);
  for (std::int64_t i = 0; i < count; ++i) {
    std::vector<Edge> edges;
    edges.reserve(offsets[i + 1] - offsets[i]);
    for (std::int64_t edge = offsets[i]; edge < offsets[i + 1]; ++edge)
      edges.push_back({NodeId{sources[edge]}, NodeId{targets[edge]}, weights[edge], types[edge]});
    graphs[i] =
        blaming(file, [&] { return Snapshot(nodes, edges, "snapshot " + std::to_string(i)); });
    if (present.empty()) continue;
    const auto first = present.begin() + i * nodes;
    graphs[i] = graphs[i].with_present({first, first + nodes});
  }
  return graphs;
}

}  // namespace halograph::version_1
