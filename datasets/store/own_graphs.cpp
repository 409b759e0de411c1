#include "store/own_graphs.hpp"

#include <bit>
#include <mutex>

#include "store/boxes.hpp"
#include "store/fixed_graph.hpp"
#include "store/stored_columns.hpp"

// A *cut* is one snapshot's own graphs. The snapshots that repeat the one before share its cut.
namespace halograph {
namespace {

/// A row of `rim_degrees` has the fields of `Degrees`, in their order.
using DegreeRow = std::array<double, sizeof(Degrees) / sizeof(double)>;

std::string in_group(const char* name) { return std::string("partition/own/") + name; }

Checksum checksum_of_names(const Dataset& dataset) {
  Checksum sum;
  for (const std::string& type : dataset.edge_types) sum.add_text(type);
  for (const std::string& feature : dataset.edge_features) sum.add_text(feature);
  return sum;
}

/// Beside `sparse` readings, presence counts as a list. Otherwise it is a flag for each node.
void add_graph(Checksum& sum, const Snapshot& graph, bool sparse) {
  sum.add(std::ssize(graph.edges()));
  for (const Edge& edge : graph.edges()) {
    for (const int part : {number(edge.source), number(edge.target), edge.type}) sum.add(part);
    sum.add_real(edge.weight);
  }
  for (const float value : graph.edge_features()) sum.add_real(value);
  if (graph.all_present()) return;
  if (sparse) {
    sum.add(graph.present_count());
    for (const NodeId node : graph.present_nodes()) sum.add(number(node));
    return;
  }
  for (std::int32_t node = 0; node < graph.nodes(); ++node)
    sum.add(graph.is_present(NodeId{node}) ? 1 : 0);
}

/// A row of `facts` has the fields of `SplitFacts`, in their order.
constexpr std::int64_t facts_width = 5;

/// The part of a sequence's `Snapshots::Source` that has the shards' own graphs.
class ShardGraphs {
 public:
  ShardGraphs(const Hdf5File& file, const Snapshots& whole, Partition made)
      : partition(std::move(made)),
        checksums(read_column(file, in_group("checksums"), 2, {INT64_MIN, INT64_MAX})),
        file_(file),
        whole_(whole),
        parts_(file, in_group("graphs")),
        positions_(file, in_group("position")),
        rim_(file, in_group("rim")),
        degrees_(file, in_group("rim_degrees"), 2) {
    const Column repeats = read_column(file, in_group("repeats"), whole.size(), {0, 2});
    if (repeats.empty() || repeats[0] != 0) refuse();
    for (std::size_t i = 0; i < repeats.size(); ++i) {
      if (repeats[i] == 0) cuts_.push_back({i});
      cut_of_.push_back(cuts_.size() - 1);
    }
    const Column facts = read_column(file, in_group("facts"), cuts_.size() * facts_width);
    for (auto row = facts.begin(); Cut & cut : cuts_) {
      cut.facts = {row[0] != 0, row[1] != 0, row[2] != 0, row[3] != 0, row[4]};
      row += facts_width;
    }
    find_places();
  }
  virtual ~ShardGraphs() = default;

  [[nodiscard]] static const ShardGraphs* of(const Snapshots& graphs) {
    return dynamic_cast<const ShardGraphs*>(graphs.source());
  }

  [[nodiscard]] const SplitFacts& first_facts() const { return cuts_[0].facts; }

  [[nodiscard]] std::shared_ptr<const OwnGraph> own_graph(std::size_t snapshot, int shard) const {
    const std::size_t index = cut_of_.at(snapshot) * partition.shards() + shard;
    std::weak_ptr<const OwnGraph>& held = places_.at(index).held;
    std::unique_lock lock(mutex_);
    if (auto own = held.lock()) return own;
    lock.unlock();
    auto read = std::make_shared<const OwnGraph>(read_part(index));
    lock.lock();
    if (auto own = held.lock()) return own;
    held = read;
    return read;
  }

  Partition partition;
  Column checksums;  ///< `checksum_of_graphs` before these graphs are added, and after.

 protected:
  [[nodiscard]] const Snapshots& whole() const { return whole_; }

 private:
  struct Cut {
    std::size_t snapshot = 0;
    SplitFacts facts{};
  };
  /// Of an own graph's rows in the arrays.
  struct Place {
    Range edges;
    Range rim;
    Range degrees;
    mutable std::weak_ptr<const OwnGraph> held{};
  };

  [[noreturn]] void refuse() const { file_.reject("its shards' own graphs do not fit its graph"); }
  void require_below(const std::vector<std::int32_t>& numbers, std::int32_t end) const {
    if (std::ranges::any_of(numbers, [end](std::int32_t one) { return one < 0 || one >= end; }))
      refuse();
  }

  void find_places() {
    const std::size_t shards = partition.shards();
    if (parts_.count() != cuts_.size() * shards || degrees_.extents()[1] != std::ssize(DegreeRow()))
      refuse();
    const Column rims = read_column(file_, in_group("rim_count"), parts_.count());
    RowDealer edges(file_, in_group("position"), positions_.rows());
    RowDealer nodes(file_, in_group("rim"), rim_.rows());
    RowDealer degrees(file_, in_group("rim_degrees"), degrees_.rows());
    places_.reserve(rims.size());
    for (std::size_t i = 0; i < rims.size(); ++i) {
      const SnapshotSize size = parts_.size_of(i);
      const SnapshotSize all = whole_.size_of(cuts_[i / shards].snapshot);
      if (size.nodes != all.nodes || (size.present < all.nodes) != (all.present < all.nodes) ||
          size.types != all.types || size.edge_channels != all.edge_channels)
        refuse();
      places_.push_back({edges.take(size.edges), nodes.take(rims[i]),
                         degrees.take(rims[i], std::int64_t{1} + size.types)});
    }
    for (const RowDealer* rows : {&edges, &nodes, &degrees}) rows->require_all_taken();
  }

  [[nodiscard]] OwnGraph read_part(std::size_t index) const {
    const Place& place = places_[index];
    const Cut& cut = cuts_[index / partition.shards()];
    const std::vector<std::int32_t> rim = rim_.read(place.rim);
    OwnGraph own{.edges = parts_.read(index),
                 .positions = positions_.read(place.edges),
                 .rim = as_nodes(rim),
                 .facts = cut.facts,
                 .whole = [all = whole_, step = cut.snapshot] { return all.read(step); }};
    require_below(rim, partition.nodes());
    require_below(own.positions, whole_.size_of(cut.snapshot).edges);
    const std::vector<double> rows = degrees_.read(place.degrees);
    if (!std::ranges::all_of(rows, [](double sum) { return sum >= 0 && sum < HUGE_VAL; })) refuse();
    own.rim_degrees.reserve(place.degrees.size());
    for (DegreeRow row; std::ssize(own.rim_degrees) < place.degrees.size();) {
      std::copy_n(&rows[own.rim_degrees.size() * row.size()], row.size(), row.begin());
      own.rim_degrees.push_back(std::bit_cast<Degrees>(row));
    }
    return own;
  }

  Hdf5File file_;
  Snapshots whole_;
  GraphReader parts_;
  ArrayReader<std::int32_t> positions_;
  ArrayReader<std::int32_t> rim_;
  ArrayReader<double> degrees_;
  std::vector<Cut> cuts_;
  std::vector<std::size_t> cut_of_;  ///< For each snapshot.
  std::vector<Place> places_;        ///< `[cuts, shards]`
  mutable std::mutex mutex_;
};

class FixedSplit final : public FixedGraph, public ShardGraphs {
 public:
  FixedSplit(const Hdf5File& file, const Snapshots& graphs, const Partition& made)
      : FixedGraph(*FixedGraph::of(graphs)), ShardGraphs(file, graphs, made) {}
};

class ChangingSplit final : public Snapshots::Source, public ShardGraphs {
 public:
  using ShardGraphs::ShardGraphs;

  [[nodiscard]] SnapshotSize size_of(std::size_t index) const override {
    return whole().size_of(index);
  }
  [[nodiscard]] Snapshot read(std::size_t index) const override { return whole().read(index); }
};

Snapshot without_types(const Snapshot& graph) {
  if (graph.types() == 1) return graph;
  std::vector<Edge> edges(graph.edges().begin(), graph.edges().end());
  for (Edge& edge : edges) edge.type = 0;
  return {graph.nodes(), edges};
}

/// Where most edges cross, or there are many types of them, the rims' degrees outweigh the edges,
/// and a rank would read no less. A fixed graph is stored only once, so it is allowed more.
bool parts_are_small(const std::vector<Snapshot>& sample, const Partition& partition, bool fixed) {
  constexpr std::size_t edge_bytes = 20;
  constexpr std::size_t most_times_the_whole = 4;
  constexpr std::size_t allowed_if_fixed = std::size_t{16} << 20U;
  const Snapshot graph =
      std::ranges::max(sample, {}, [](const Snapshot& one) { return one.edges().size(); });
  if (fixed && graph.types() == 1) return true;
  // The types' degrees are counted, not made: they might not fit in memory.
  const GraphSplitter splitter(without_types(graph), partition);
  const std::size_t rim_bytes = (std::size_t{1} + graph.types()) * sizeof(Degrees);
  std::size_t bytes = 0;
  for (int shard = 0; shard < partition.shards(); ++shard) {
    const OwnGraph own = splitter.own_graph(shard);
    bytes += own.positions.size() * edge_bytes + own.rim.size() * rim_bytes;
  }
  return bytes <= std::max(most_times_the_whole * graph.edges().size() * edge_bytes,
                           fixed ? allowed_if_fixed : 0);
}

void write_cuts(Hdf5File& file, const Snapshots& whole, const Partition& partition) {
  GraphWriter graphs(file, in_group("graphs"));
  ArrayWriter<std::int32_t> positions(file, in_group("position"));
  ArrayWriter<std::int32_t> rim(file, in_group("rim"));
  ArrayWriter<double> degrees(file, in_group("rim_degrees"), {std::ssize(DegreeRow())});
  Column repeats;
  Column facts;
  Column rims;
  std::optional<Snapshot> last;
  whole.each([&](const Snapshot& graph) {
    repeats.push_back(last == graph ? 1 : 0);
    if (repeats.back() != 0) return;
    last = graph;
    const GraphSplitter splitter(graph, partition);
    const SplitFacts& found = splitter.facts();
    facts.insert(facts.end(), {found.sources_cross, found.targets_cross, found.tiles,
                               found.deep_halos, found.halo});
    for (int shard = 0; shard < partition.shards(); ++shard) {
      const OwnGraph own = splitter.own_graph(shard);
      graphs.add(own.edges);
      positions.append(own.positions);
      for (const NodeId node : own.rim) rim.push_back(number(node));
      for (const Degrees& node : own.rim_degrees) degrees.append(std::bit_cast<DegreeRow>(node));
      rims.push_back(std::ssize(own.rim));
    }
  });
  graphs.finish();
  positions.finish();
  rim.finish();
  degrees.finish();
  write_column(file, in_group("repeats"), repeats);
  write_column(file, in_group("rim_count"), rims);
  file.write(in_group("facts"), facts, {std::ssize(facts) / facts_width, facts_width});
}

}  // namespace

void write_own_graphs(Hdf5File& file, const Dataset& dataset) {
  const Sequence& sequence = dataset.sequences[0];
  if (dataset.independent || !sequence.partition || sequence.partition->shards() == 1) return;
  const bool fixed = dataset.regular();
  if (!fixed && sequence.readings.sparse()) return;
  const std::vector<Snapshot> sample = sequence.graphs.sample();
  const Partition& given = *sequence.partition;
  const Partition partition = fixed && given.made_for(sample[0])
                                  ? given
                                  : Partition(sample, given.shards(), given.owners(), given.by());
  if (!parts_are_small(sample, partition, fixed)) return;

  ArrayWriter<std::int32_t> order(file, in_group("order"));
  for (std::int32_t row = 0; row < partition.nodes(); ++row)
    order.push_back(number(partition.original(GlobalId{row})));
  order.finish();
  file.set(in_group("ordered_for_first"), partition.made_for(sample[0]) ? 1 : 0);
  write_column(file, in_group("degree"), partition.degrees());
  write_cuts(file, sequence.graphs, partition);
  file.write(in_group("checksums"),
             Column{std::bit_cast<std::int64_t>(checksum_of_names(dataset)),
                    std::bit_cast<std::int64_t>(checksum_of_graphs(dataset))});
}

bool has_own_graphs(const Hdf5File& file) { return file.has(in_group("order")); }

void open_own_graphs(const Hdf5File& file, int shards, std::vector<std::int32_t> owners,
                     PartitionBy by, Sequence& sequence) {
  const Snapshots whole = sequence.graphs;
  Partition::Findings findings{
      as_nodes(file.read<std::int32_t>(in_group("order"))),
      by == PartitionBy::edges ? read_column(file, in_group("degree"), owners.size()) : Column()};
  if (file.number(in_group("ordered_for_first")) != 0)
    findings.graph = [whole] { return whole.read(0); };
  const Partition partition =
      blaming(file, [&] { return Partition(shards, std::move(owners), by, std::move(findings)); });
  sequence.partition = partition;
  if (FixedGraph::of(whole) != nullptr) {
    sequence.graphs = {std::make_shared<const FixedSplit>(file, whole, partition), 1};
  } else {
    sequence.graphs = {std::make_shared<const ChangingSplit>(file, whole, partition), whole.size()};
  }
}

const SplitFacts* stored_split(const Sequence& sequence) {
  const ShardGraphs* split = ShardGraphs::of(sequence.graphs);
  const bool same = split != nullptr && sequence.partition &&
                    sequence.partition->same_rows(split->partition) &&
                    sequence.partition->degrees() == split->partition.degrees();
  return same ? &split->first_facts() : nullptr;
}

OwnGraphReader own_graph_reader(const Sequence& sequence, int shard) {
  if (stored_split(sequence) == nullptr) return {};
  // A copy stays in the file, whatever becomes of the original.
  const auto graphs = std::make_shared<const Snapshots>(sequence.graphs);
  const ShardGraphs* split = ShardGraphs::of(*graphs);
  if (split == nullptr) return {};
  return [graphs, split, shard](std::size_t snapshot) { return split->own_graph(snapshot, shard); };
}

Checksum checksum_of_graphs(const Dataset& dataset) {
  Checksum sum = checksum_of_names(dataset);
  for (const Sequence& sequence : dataset.sequences) {
    const ShardGraphs* split = ShardGraphs::of(sequence.graphs);
    if (split != nullptr && split->checksums[0] == std::bit_cast<std::int64_t>(sum)) {
      sum = std::bit_cast<Checksum>(split->checksums[1]);
      continue;
    }
    sequence.graphs.each(
        [&](const Snapshot& graph) { add_graph(sum, graph, sequence.readings.sparse()); });
  }
  return sum;
}

}  // namespace halograph
