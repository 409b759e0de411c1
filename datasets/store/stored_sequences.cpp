#include <bit>
#include <unordered_map>

#include <halograph/core/host_limits.hpp>
#include <halograph/datasets/stored_parts.hpp>
#include <halograph/kernels/random.hpp>

#include "store/fixed_graph.hpp"
#include "store/stored_columns.hpp"
#include "store/stored_graphs.hpp"
#include "store/version_1.hpp"

namespace halograph {
namespace {

/// The values of `nodes/located`.
enum Located { nowhere, planar, geographic, kinds_of_location };

/// Calls `write` for each sequence that is not `alike` an earlier one. Returns for each sequence
/// which of those calls, counted from 0, was for it or its like.
Column write_distinct(const std::vector<Sequence>& sequences, const auto& hash, const auto& alike,
                      const auto& write) {
  Column which(sequences.size());
  std::unordered_map<std::uint64_t, std::size_t> first_with;
  std::int64_t written = 0;
  for (std::size_t i = 0; i < sequences.size(); ++i) {
    const std::size_t first =
        sequences.size() == 1 ? i : first_with.try_emplace(hash(sequences[i]), i).first->second;
    if (first != i && alike(sequences[first], sequences[i])) {
      which[i] = which[first];
    } else {
      which[i] = written++;
      write(sequences[i]);
    }
  }
  return which;
}

/// As bytes, in which NaN equals itself.
std::string_view bytes_of(const Locations& locations) {
  return {reinterpret_cast<const char*>(locations.points.data()),
          locations.points.size() * sizeof(locations.points[0])};
}

std::uint64_t hash_nodes(const Sequence& sequence) {
  const std::hash<std::string_view> hash;
  std::uint64_t bits = hash(bytes_of(sequence.locations));
  for (const std::string& id : sequence.node_ids) bits = kernels::mix(bits, hash(id));
  return bits;
}

bool same_nodes(const Sequence& a, const Sequence& b) {
  return a.node_ids == b.node_ids && bytes_of(a.locations) == bytes_of(b.locations) &&
         a.locations.geographic == b.locations.geographic;
}

std::uint64_t hash_graphs(const Sequence& sequence) {
  std::uint64_t bits = sequence.nodes();
  const auto add = [&](std::uint64_t value) { bits = kernels::mix(bits, value); };
  sequence.graphs.each([&](const Snapshot& graph) {
    add(graph.edges().size());
    for (const Edge& edge : graph.edges()) {
      add(std::bit_cast<std::uint64_t>(std::array{edge.source, edge.target}));
      add(std::bit_cast<std::uint64_t>(edge.weight) + edge.type);
    }
    for (const float value : graph.edge_features()) add(std::bit_cast<std::uint32_t>(value));
    for (const NodeId node : graph.present_nodes()) add(number(node));
  });
  return bits;
}

bool same_graphs(const Sequence& a, const Sequence& b) {
  if (a.graphs.size() != b.graphs.size()) return false;
  for (std::size_t step = 0; step < a.graphs.size(); ++step) {
    if (!stored_alike(a.graphs.read(step), b.graphs.read(step))) return false;
  }
  return true;
}

void write_node_sets(Hdf5File& file, const std::vector<Sequence>& sequences) {
  Column counts;
  Column located;
  std::vector<std::string> ids;
  std::vector<double> points;
  const auto write = [&](const Sequence& sequence) {
    const Locations& locations = sequence.locations;
    counts.push_back(sequence.nodes());
    located.push_back(locations.points.empty() ? nowhere
                      : locations.geographic   ? geographic
                                               : planar);
    ids.insert(ids.end(), sequence.node_ids.begin(), sequence.node_ids.end());
    for (const auto& point : locations.points)
      points.insert(points.end(), point.begin(), point.end());
  };
  write_column(file, "sequences/nodes", write_distinct(sequences, hash_nodes, same_nodes, write));
  file.write("nodes/count", counts);
  write_column(file, "nodes/located", located);
  file.write_strings("nodes/id", ids);
  if (!points.empty()) file.write("nodes/point", points, {std::ssize(points) / 2, 2});
}

void write_graph_runs(Hdf5File& file, const std::vector<Sequence>& sequences) {
  Column counts;
  GraphWriter writer(file, "graphs");
  const auto write = [&](const Sequence& sequence) {
    counts.push_back(std::ssize(sequence.graphs));
    if (const FixedGraph* stored = FixedGraph::of(sequence.graphs)) return stored->copy_to(writer);
    sequence.graphs.each([&](const Snapshot& graph) { writer.add(graph); });
  };
  write_column(file, "sequences/graph", write_distinct(sequences, hash_graphs, same_graphs, write));
  writer.finish();
  file.write("graphs/count", counts);
}

void read_node_sets(const Hdf5File& file, std::vector<Sequence>& sequences) {
  const Column counts = file.read<std::int64_t>("nodes/count");
  const Column located = read_column(file, "nodes/located", counts.size(), {0, kinds_of_location});
  const Column which =
      read_column(file, "sequences/nodes", sequences.size(), {0, std::ssize(counts)});
  const std::vector<std::string> ids = file.read_strings("nodes/id");
  const auto points =
      file.has("nodes/point") ? file.read<double>("nodes/point") : std::vector<double>();
  RowDealer id_rows(file, "nodes/id", std::ssize(ids));
  RowDealer point_rows(file, "nodes/point", std::ssize(points));
  std::vector<std::pair<Range, Range>> sets(counts.size());
  for (std::size_t set = 0; set < sets.size(); ++set)
    sets[set] = {id_rows.take(counts[set]),
                 point_rows.take(counts[set], located[set] == nowhere ? 0 : 2)};
  id_rows.require_all_taken();
  point_rows.require_all_taken();

  // Each sequence gets its own copy of a set, so a small file can claim any amount.
  double bytes = 0;
  for (const std::int64_t set : which)
    bytes += static_cast<double>(counts[set]) * sizeof(std::string);
  if (bytes > most_host_memory()) file.reject("its sequences have more nodes than fit in memory");
  for (std::size_t i = 0; i < sequences.size(); ++i) {
    const auto [own_ids, own_points] = sets[which[i]];
    sequences[i].node_ids.assign(ids.begin() + own_ids.begin, ids.begin() + own_ids.end);
    Locations& locations = sequences[i].locations;
    locations.geographic = located[which[i]] == geographic;
    locations.points.reserve(own_points.size() / 2);
    for (std::int64_t at = own_points.begin; at < own_points.end; at += 2)
      locations.points.push_back({points[at], points[at + 1]});
  }
}

/// The snapshots of a file from some one on.
class GraphRun final : public Snapshots::Source {
 public:
  GraphRun(std::shared_ptr<const GraphReader> all, std::size_t first)
      : all_(std::move(all)), first_(first) {}

  [[nodiscard]] SnapshotSize size_of(std::size_t index) const override {
    return all_->size_of(first_ + index);
  }
  [[nodiscard]] Snapshot read(std::size_t index) const override {
    return all_->read(first_ + index);
  }

 private:
  std::shared_ptr<const GraphReader> all_;
  std::size_t first_;
};

void read_graph_runs(const Hdf5File& file, std::vector<Sequence>& sequences) {
  const Column counts = file.read<std::int64_t>("graphs/count");
  const Column which =
      read_column(file, "sequences/graph", sequences.size(), {0, std::ssize(counts)});
  const auto reader = std::make_shared<const GraphReader>(file, "graphs");
  Column users(counts.size());
  for (const std::int64_t run : which) ++users[run];
  RowDealer rows(file, "graphs/sizes", static_cast<std::int64_t>(reader->count()));
  std::vector<Snapshots> runs(counts.size());
  for (std::size_t run = 0; run < runs.size(); ++run) {
    const Range own = rows.take(counts[run]);
    if (own.size() == 1 && sequences.size() == 1 &&
        FixedGraph::suits(file, reader->size_of(own.begin))) {
      runs[run] = Snapshots(std::make_shared<const FixedGraph>(reader, own.begin), 1);
    } else if (own.size() == 1 && (sequences.size() == 1 || users[run] > 1)) {
      // A single snapshot that serves the whole dataset, or many sequences, is used all the time.
      runs[run] = {reader->read(own.begin)};
    } else if (own.size() > 0) {
      runs[run] = Snapshots(std::make_shared<const GraphRun>(reader, own.begin), own.size());
    }
  }
  rows.require_all_taken();
  for (std::size_t i = 0; i < sequences.size(); ++i) {
    const Snapshots& graphs = sequences[i].graphs = runs[which[i]];
    if (!graphs.empty() && graphs.size_of(0).nodes != sequences[i].nodes())
      file.reject("its graphs do not fit its nodes");
  }
}

}  // namespace

void write_rows(Hdf5File& file, const std::string& name, std::int64_t rows, std::int64_t width,
                const std::function<void(std::int64_t, std::span<double>)>& fill) {
  ArrayWriter<double> array(file, name, {width});
  std::vector<double> values(width);
  for (std::int64_t row = 0; row < rows; ++row) {
    fill(row, values);
    array.append(values);
  }
  array.finish();
}

std::function<std::vector<double>(Range)> open_rows(const Hdf5File& file, const std::string& name,
                                                    std::int64_t rows, std::int64_t width) {
  const ArrayReader<double> array(file, name, 2);
  if (array.rows() != rows || array.extents()[1] != width)
    file.reject(name + " does not fit the other arrays");
  return [array](Range some) { return array.read(some); };
}

void write_sequences(Hdf5File& file, const std::vector<Sequence>& sequences) {
  std::vector<std::string> names(sequences.size());
  std::ranges::transform(sequences, names.begin(), &Sequence::name);
  file.write_strings("sequences/name", names);
  write_node_sets(file, sequences);
  write_graph_runs(file, sequences);
}

std::vector<Sequence> read_sequences(const Hdf5File& file) {
  std::vector<Sequence> sequences;
  if (version_1::has_sequence_groups(file)) {
    sequences = version_1::read_sequences(file);
  } else {
    std::vector<std::string> names = file.read_strings("sequences/name");
    sequences.resize(names.size());
    for (std::size_t i = 0; i < names.size(); ++i) sequences[i].name = std::move(names[i]);
    read_node_sets(file, sequences);
    read_graph_runs(file, sequences);
  }
  if (sequences.empty()) file.reject("it has no sequence");
  return sequences;
}

}  // namespace halograph
