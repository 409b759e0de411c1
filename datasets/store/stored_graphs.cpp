#include "store/stored_graphs.hpp"

#include <halograph/datasets/stored_parts.hpp>
#include <halograph/graph/snapshot_builder.hpp>

#include "store/boxes.hpp"
#include "store/stored_columns.hpp"
#include "store/version_1.hpp"

namespace halograph {
namespace {

/// A row of `sizes` has the fields of a `SnapshotSize`, in their order.
using SizeRow = std::array<std::int32_t, 5>;
constexpr SizeRow repeats_the_last = {-1, -1, -1, -1, -1};

/// How many of its nodes are in `present`.
std::int64_t listed_in(const SnapshotSize& size) {
  return size.present < size.nodes ? size.present : 0;
}

template <class T>
ArrayReader<T> open_optional(const Hdf5File& file, const std::string& name, std::int64_t rows) {
  if (!file.has(name)) return {};
  ArrayReader<T> array(file, name);
  if (array.rows() != rows) file.reject(name + " does not fit the other arrays");
  return array;
}

}  // namespace

bool stored_alike(const Snapshot& a, const Snapshot& b) {
  if (a != b || a.types() != b.types()) return false;
  for (std::size_t edge = 0; edge < a.edges().size(); ++edge) {
    if (a.given_position(edge) != b.given_position(edge)) return false;
  }
  return true;
}

template <class T>
void GraphWriter::OptionalArray<T>::append(std::span<const T> values) {
  needed_ = needed_ || std::ranges::count(values, usual_) < std::ssize(values);
  if (!needed_) {
    skipped_ += std::ssize(values);
    return;
  }
  for (; skipped_ > 0; --skipped_) array_.push_back(usual_);
  array_.append(values);
}

template <class T>
void GraphWriter::OptionalArray<T>::finish() {
  if (needed_) array_.finish();
}

GraphWriter::GraphWriter(Hdf5File& file, const std::string& group)
    : sizes_(file, group + "/sizes", {std::ssize(SizeRow())}),
      sources_(file, group + "/source"),
      targets_(file, group + "/target"),
      weights_(file, group + "/weight", 1),
      types_(file, group + "/type", 0),
      features_(file, group + "/features"),
      present_(file, group + "/present") {}

void GraphWriter::add(const Snapshot& graph) {
  if (last_ && stored_alike(*last_, graph)) return sizes_.append(repeats_the_last);
  last_ = graph;
  sizes_.append(std::bit_cast<SizeRow>(SnapshotSize::of(graph)));
  const auto add_edges = [&](const auto& edges) {
    const auto copy = [&](auto& array, const auto& field) {
      std::array<decltype(field(Edge())), 1024> block;
      for (std::size_t first = 0; first < edges.size(); first += block.size()) {
        const std::size_t count = std::min(block.size(), edges.size() - first);
        for (std::size_t i = 0; i < count; ++i) block[i] = field(edges[first + i]);
        array.append({block.data(), count});
      }
    };
    copy(sources_, [](const Edge& edge) { return number(edge.source); });
    copy(targets_, [](const Edge& edge) { return number(edge.target); });
    copy(weights_, [](const Edge& edge) { return edge.weight; });
    copy(types_, [](const Edge& edge) { return edge.type; });
  };
  if (graph.in_given_order()) {
    add_edges(graph.edges());
  } else {
    add_edges(graph.given_edges());
  }
  features_.append(graph.given_features().values);
  for (const NodeId node : graph.present_nodes()) present_.push_back(number(node));
}

void GraphWriter::add(const GraphReader& reader, std::size_t index) {
  const GraphReader::Place& place = reader.places_[index];
  const SnapshotSize& size = place.size;
  last_.reset();
  sizes_.append(std::bit_cast<SizeRow>(size));
  const auto copy = [](const auto& from, std::int64_t first, std::int64_t count, auto& to,
                       auto usual) {
    constexpr std::int64_t block = 1 << 18;
    for (std::int64_t at = first; at < first + count; at += block) {
      const Range rows{at, std::min(at + block, first + count)};
      to.append(from.rows() > 0 ? from.read(rows) : std::vector(rows.size(), usual));
    }
  };
  copy(reader.sources_, place.first_edge, size.edges, sources_, 0);
  copy(reader.targets_, place.first_edge, size.edges, targets_, 0);
  copy(reader.weights_, place.first_edge, size.edges, weights_, 1.0);
  copy(reader.types_, place.first_edge, size.edges, types_, 0);
  copy(reader.features_, place.first_feature, std::int64_t{size.edges} * size.edge_channels,
       features_, 0.0F);
  copy(reader.present_, place.first_present, listed_in(size), present_, 0);
}

void GraphWriter::finish() {
  for (ArrayWriter<std::int32_t>* array : {&sizes_, &sources_, &targets_, &present_})
    array->finish();
  weights_.finish();
  types_.finish();
  features_.finish();
}

GraphReader::GraphReader(const Hdf5File& file, const std::string& group)
    : file_(file),
      sources_(file, group + "/source"),
      targets_(file, group + "/target"),
      weights_(open_optional<double>(file, group + "/weight", sources_.rows())),
      types_(open_optional<std::int32_t>(file, group + "/type", sources_.rows())),
      features_(file, group + "/features"),
      present_(file, group + "/present") {
  const ArrayReader<std::int32_t> sizes(file, group + "/sizes", 2);
  if (sizes.extents()[1] != std::ssize(SizeRow()) || targets_.rows() != sources_.rows())
    file.reject("the arrays in " + group + " do not fit each other");
  RowDealer edges(file, group + "/source", sources_.rows());
  RowDealer features(file, group + "/features", features_.rows());
  RowDealer present(file, group + "/present", present_.rows());
  places_.reserve(sizes.rows());
  for (std::int64_t i = 0; i < sizes.rows(); ++i) {
    SizeRow row{};
    sizes.read({i, i + 1}, {0, std::ssize(row)}, row.data());
    if (i > 0 && row == repeats_the_last) {
      places_.push_back(places_.back());
      continue;
    }
    const auto size = std::bit_cast<SnapshotSize>(row);
    if (std::ranges::min(row) < 0 || size.present > size.nodes || size.types < 1)
      file.reject(fmt::format("snapshot {} has a size that cannot be", i));
    places_.push_back({size, edges.take(size.edges).begin,
                       features.take(size.edges, size.edge_channels).begin,
                       present.take(listed_in(size)).begin});
  }
  for (const RowDealer* rows : {&edges, &features, &present}) rows->require_all_taken();
}

Snapshot GraphReader::read(std::size_t index) const {
  const Place& place = places_[index];
  const SnapshotSize& size = place.size;
  std::vector<Edge> edges(size.edges);
  const auto fill = [&]<class T, class Field>(const ArrayReader<T>& array, Field Edge::*field) {
    if (array.rows() == 0) return;
    const std::vector<T> values = array.read({place.first_edge, place.first_edge + size.edges});
    for (std::size_t i = 0; i < edges.size(); ++i) edges[i].*field = Field{values[i]};
  };
  fill(sources_, &Edge::source);
  fill(targets_, &Edge::target);
  fill(weights_, &Edge::weight);
  fill(types_, &Edge::type);
  const std::vector<float> features = features_.read(
      {place.first_feature, place.first_feature + std::int64_t{size.edges} * size.edge_channels});
  const std::vector<NodeId> present =
      as_nodes(present_.read({place.first_present, place.first_present + listed_in(size)}));

  const std::string name = "snapshot " + std::to_string(index);
  Snapshot graph = blaming(file_, [&] {
    const Snapshot whole = SnapshotBuilder{.nodes = size.nodes,
                                           .name = name,
                                           .channels = size.edge_channels,
                                           .features = features,
                                           .types = size.types}
                               .build(edges);
    return size.present < size.nodes ? whole.with_present_nodes(present) : whole;
  });
  if (std::ssize(graph.edges()) != size.edges || graph.types() != size.types)
    file_.reject(name + " does not have its stated size");
  return graph;
}

void write_graphs(Hdf5File& file, const std::string& group, const std::vector<Snapshot>& graphs) {
  GraphWriter writer(file, group);
  for (const Snapshot& graph : graphs) writer.add(graph);
  writer.finish();
}

std::vector<Snapshot> read_graphs(const Hdf5File& file, const std::string& group,
                                  std::int64_t nodes) {
  if (file.has(group + "/offsets")) return version_1::read_graphs(file, group, nodes);
  const GraphReader reader(file, group);
  std::vector<Snapshot> graphs;
  graphs.reserve(reader.count());
  for (std::size_t index = 0; index < reader.count(); ++index) {
    if (reader.size_of(index).nodes != nodes) file.reject("its graphs do not fit its nodes");
    graphs.push_back(reader.read(index));
  }
  return graphs;
}

}  // namespace halograph
