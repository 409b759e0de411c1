#include "store/series_array.hpp"

#include <algorithm>
#include <numeric>

#include "store/boxes.hpp"
#include "store/stored_array.hpp"

namespace halograph {
namespace {

/// Columns that lie this close are read as one box, since they are likely to share their chunks.
constexpr std::int32_t widest_gap = 2048;

/// Fills `out` through boxes that span all the columns, a few steps at a time.
template <class T>
void read_span(const ArrayReader<T>& array, std::span<const NodeId> columns, Range steps,
               std::span<T> out) {
  const auto [lowest, highest] = std::ranges::minmax(columns);
  const Range span{number(lowest), number(highest) + 1};
  if (are_consecutive(columns)) return array.read(steps, span, out.data());
  const std::int64_t features = array.extents()[2];
  const std::int64_t width = std::ssize(columns) * features;
  const std::int64_t length =
      std::min(block_steps(span.size() * features),
               std::max<std::int64_t>(block_steps(span.size() * features, 1 << 16), 8));
  std::vector<T> box(std::min(length, steps.size()) * span.size() * features);
  for (Range part{steps.begin, steps.begin}; part.end < steps.end;) {
    part = {part.end, std::min((part.end / length + 1) * length, steps.end)};
    array.read(part, span, box.data());
    pick_nodes<T>(box, span, features, columns,
                  out.subspan((part.begin - steps.begin) * width, part.size() * width));
  }
}

/// Reads each cluster of columns by itself.
template <class T>
void read_scattered(const ArrayReader<T>& array, std::span<const NodeId> columns, Range steps,
                    std::span<T> out) {
  const std::int64_t features = array.extents()[2];
  std::vector<std::size_t> order(columns.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t i) { return columns[i]; });
  for (std::size_t first = 0; first < order.size();) {
    std::vector<NodeId> cluster{columns[order[first]]};
    for (std::size_t i = first + 1; i < order.size(); ++i) {
      if (number(columns[order[i]]) - number(cluster.back()) > widest_gap) break;
      cluster.push_back(columns[order[i]]);
    }
    std::vector<T> part(steps.size() * cluster.size() * features);
    read_span<T>(array, cluster, steps, part);
    for (std::size_t cell = 0; cell < steps.size() * cluster.size(); ++cell) {
      const std::size_t place =
          cell / cluster.size() * columns.size() + order[first + cell % cluster.size()];
      std::copy_n(&part[cell * features], features, &out[place * features]);
    }
    first += cluster.size();
  }
}

template <class T>
std::vector<T> read_columns(const ArrayReader<T>& array, std::span<const NodeId> columns,
                            Range steps) {
  std::vector<T> values(steps.size() * columns.size() * array.extents()[2]);
  if (values.empty()) return values;
  const auto [lowest, highest] = std::ranges::minmax(columns);
  const bool close = number(highest) - number(lowest) <= 8 * std::ssize(columns) + widest_gap;
  (close ? read_span<T> : read_scattered<T>)(array, columns, steps, values);
  return values;
}

template <class T>
Readings open_as(const Hdf5File& file, const std::string& group) {
  const std::string name = group + "/values";
  const ArrayReader<T> array(file, name, 3);
  const auto [steps, nodes, features] = array.extents();
  const auto column_of = std::make_shared<std::vector<std::int32_t>>();
  if (file.has(group + "/column_of_node")) {
    *column_of = file.read<std::int32_t>(group + "/column_of_node");
    const auto outside = [count = nodes](std::int32_t at) { return at < 0 || at >= count; };
    if (std::ssize(*column_of) != nodes || std::ranges::any_of(*column_of, outside))
      file.reject(name + " does not fit column_of_node");
  }
  return {steps, nodes, features, [=](std::span<const NodeId> wanted, Range range) -> Reals {
            std::vector<NodeId> columns(wanted.begin(), wanted.end());
            if (!column_of->empty()) {
              for (NodeId& column : columns) column = NodeId{(*column_of)[number(column)]};
            }
            std::vector<T> values = read_columns(array, columns, range);
            require_finite(file, name, values);
            return values;
          }};
}

template <class T>
void write_as(Hdf5File& file, const std::string& name, const Readings& readings,
              const std::vector<NodeId>& order) {
  ArrayWriter<T> array(file, name, {readings.nodes(), readings.features()});
  for (const Range block : readings.blocks({0, readings.steps()}))
    array.append(reals_as<T>(order.empty() ? readings.read_steps(block)
                                           : readings.read_stored(order, block)));
  array.finish();
}

}  // namespace

void write_series_array(Hdf5File& file, const std::string& group, const Sequence& sequence) {
  const Readings& readings = sequence.readings;
  if (readings.nodes() * readings.features() == 0) {
    return file.write(group + "/values", std::vector<float>(),
                      {readings.steps(), readings.nodes(), readings.features()});
  }
  std::vector<NodeId> order;
  if (sequence.partition) {
    order.resize(sequence.nodes());
    std::vector<std::int32_t> columns(sequence.nodes());
    for (std::int32_t node = 0; node < sequence.nodes(); ++node) {
      order[node] = sequence.partition->original(GlobalId{node});
      columns[node] = number(sequence.partition->global(NodeId{node}));
    }
    file.write(group + "/column_of_node", columns);
  }
  (readings.holds_doubles() ? write_as<double> : write_as<float>)(file, group + "/values", readings,
                                                                  order);
}

Readings open_series_array(const Hdf5File& file, const std::string& group) {
  return (file.holds_doubles(group + "/values") ? open_as<double> : open_as<float>)(file, group);
}

}  // namespace halograph
