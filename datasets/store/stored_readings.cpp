#include "store/stored_readings.hpp"

#include <cmath>
#include <tuple>

#include "store/stored_array.hpp"
#include "store/stored_boxes.hpp"
#include "store/stored_columns.hpp"

namespace halograph {
namespace {

/// The values of `sequences/storage`.
enum Storage { every_cell, listed_else_missing, listed_else_zero, storages };

constexpr const char* own_group = "sequences/0";
constexpr const char* counts_name = "readings/listed";
constexpr const char* nodes_name = "readings/node";
template <class T>
constexpr const char* values_name =
    std::is_same_v<T, float> ? "readings/floats" : "readings/doubles";

template <class T>
std::vector<T> finite(const Hdf5File& file, std::string_view name, std::vector<T> values) {
  int infinite = 0;
  for (const T value : values) infinite |= std::abs(static_cast<float>(value)) == HUGE_VALF ? 1 : 0;
  if (infinite != 0) file.reject(std::string(name) + " holds an infinite reading");
  return values;
}

/// A partitioned sequence stores each shard's nodes side by side, so a rank reads one box.
template <class T>
void write_own(Hdf5File& file, const std::string& group, const Sequence& sequence) {
  const Readings& readings = sequence.readings;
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
  ArrayWriter<T> array(file, group + "/values", {readings.nodes(), readings.features()});
  for (const Range block : readings.blocks({0, readings.steps()})) {
    array.append(reals_as<T>(order.empty() ? readings.read_steps(block)
                                           : readings.read_stored(order, block)));
  }
  array.finish();
}

template <class T>
Readings open_own(const Hdf5File& file, const std::string& group) {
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
            return finite(file, name, read_columns<T>(array, columns, range));
          }};
}

/// Appends one sequence after another to the arrays that they share.
class PackedWriter {
 public:
  explicit PackedWriter(Hdf5File& file)
      : floats_(file, values_name<float>),
        doubles_(file, values_name<double>),
        counts_(file, counts_name),
        nodes_(file, nodes_name) {}

  void add(const Readings& readings, bool doubles) {
    for (const Range block : readings.blocks({0, readings.steps()})) {
      Reals values =
          readings.sparse() ? add_lists(readings.listed(block)) : readings.read_steps(block);
      if (doubles) {
        doubles_.append(reals_as<double>(std::move(values)));
      } else {
        floats_.append(reals_as<float>(std::move(values)));
      }
    }
  }

  void finish() {
    floats_.finish();
    doubles_.finish();
    counts_.finish();
    nodes_.finish();
  }

 private:
  /// Returns their values.
  Reals add_lists(ListedReadings lists) {
    for (std::int64_t step = 0; step < lists.steps(); ++step)
      counts_.push_back(static_cast<std::int32_t>(lists.nodes_at(step).size()));
    for (const NodeId node : lists.nodes) nodes_.push_back(number(node));
    return std::move(lists.values);
  }

  ArrayWriter<float> floats_;
  ArrayWriter<double> doubles_;
  ArrayWriter<std::int32_t> counts_;
  ArrayWriter<std::int32_t> nodes_;
};

/// The open arrays that sequences share.
struct Packed {
  explicit Packed(const Hdf5File& in)
      : file(in),
        values({in, values_name<float>}, {in, values_name<double>}),
        nodes(in, nodes_name) {}

  template <class T>
  [[nodiscard]] const ArrayReader<T>& array() const {
    return std::get<ArrayReader<T>>(values);
  }

  Hdf5File file;
  std::tuple<ArrayReader<float>, ArrayReader<double>> values;
  ArrayReader<std::int32_t> nodes;
};

/// One sequence's `[steps, nodes, features]` among the packed values.
template <class T>
struct PackedCells {
  std::shared_ptr<const Packed> packed;
  std::int64_t first = 0;
  std::array<std::int64_t, 3> shape{};

  [[nodiscard]] const std::array<std::int64_t, 3>& extents() const { return shape; }

  void read(Range steps, Range columns, T* out) const {
    const std::int64_t together = columns.size() == shape[1] ? steps.size() : 1;
    const std::int64_t count = together * columns.size() * shape[2];
    for (std::int64_t step = steps.begin; step < steps.end; step += together, out += count) {
      const std::int64_t start = first + (step * shape[1] + columns.begin) * shape[2];
      packed->array<T>().read({start, start + count}, {0, 1}, out);
    }
  }

  Reals operator()(std::span<const NodeId> nodes, Range steps) const {
    return finite(packed->file, values_name<T>, read_columns<T>(*this, nodes, steps));
  }
};

/// One sequence's lists among the packed ones.
template <class T>
struct PackedLists {
  std::shared_ptr<const Packed> packed;
  std::vector<std::int64_t> offsets;
  std::int64_t first_entry = 0;
  std::int64_t first_value = 0;
  std::int64_t nodes = 0;
  std::int64_t features = 0;

  ListedReadings operator()(Range steps) const {
    const auto part = [&](std::int64_t first, std::int64_t width) {
      return Range{first + offsets[steps.begin] * width, first + offsets[steps.end] * width};
    };
    ListedReadings lists{.offsets = offsets_of(offsets, steps),
                         .nodes = as_nodes(packed->nodes.read(part(first_entry, 1))),
                         .values = packed->array<T>().read(part(first_value, features))};
    blaming(packed->file, [&] { lists.validate(nodes, features); });
    return lists;
  }
};

/// Finds one sequence after another in the arrays that they share.
class PackedFinder {
 public:
  PackedFinder(const Hdf5File& file, std::int64_t features)
      : packed_(std::make_shared<const Packed>(file)),
        features_(features),
        counts_(file.read<std::int32_t>(counts_name)),
        steps_(file, counts_name, std::ssize(counts_)),
        entries_(file, nodes_name, packed_->nodes.rows()),
        floats_(file, values_name<float>, packed_->array<float>().rows()),
        doubles_(file, values_name<double>, packed_->array<double>().rows()) {}

  template <class T>
  Readings next(std::int64_t steps, std::int64_t nodes, std::int64_t storage) {
    RowDealer& values = std::is_same_v<T, float> ? floats_ : doubles_;
    if (storage == every_cell) {
      const std::int64_t first = values.take(steps * nodes, features_).begin;
      return {steps, nodes, features_, PackedCells<T>{packed_, first, {steps, nodes, features_}}};
    }
    const Range own = steps_.take(steps);
    const std::int64_t first_entry = entries_.take(0).begin;
    std::vector<std::int64_t> offsets(steps + 1);
    for (std::int64_t step = 0; step < steps; ++step)
      offsets[step + 1] = entries_.take(counts_[own.begin + step]).end - first_entry;
    const std::int64_t first_value = values.take(offsets.back(), features_).begin;
    return Readings::from_lists(
        nodes, features_, offsets,
        PackedLists<T>{packed_, offsets, first_entry, first_value, nodes, features_},
        storage == listed_else_zero ? 0 : std::nan(""));
  }

  void require_all_found() const {
    for (const RowDealer* rows : {&steps_, &entries_, &floats_, &doubles_})
      rows->require_all_taken();
  }

 private:
  std::shared_ptr<const Packed> packed_;
  std::int64_t features_;
  std::vector<std::int32_t> counts_;
  RowDealer steps_;
  RowDealer entries_;
  RowDealer floats_;
  RowDealer doubles_;
};

}  // namespace

void write_readings(Hdf5File& file, const Dataset& dataset) {
  const Sequence& first = dataset.sequences[0];
  if (dataset.sequences.size() == 1 && !first.readings.sparse() &&
      first.nodes() * first.readings.features() > 0) {
    return (first.readings.holds_doubles() ? write_own<double> : write_own<float>)(file, own_group,
                                                                                   first);
  }
  const std::size_t count = dataset.sequences.size();
  Column steps(count);
  Column storage(count, every_cell);
  Column doubles(count);
  PackedWriter packed(file);
  for (std::size_t i = 0; i < count; ++i) {
    const Readings& readings = dataset.sequences[i].readings;
    steps[i] = readings.steps();
    if (readings.sparse())
      storage[i] = readings.unlisted() == 0 ? listed_else_zero : listed_else_missing;
    doubles[i] = readings.holds_doubles() ? 1 : 0;
    packed.add(readings, doubles[i] != 0);
  }
  packed.finish();
  write_column(file, "sequences/steps", steps);
  write_column(file, "sequences/storage", storage);
  write_column(file, "sequences/doubles", doubles);
}

void open_readings(const Hdf5File& file, Dataset& dataset) {
  const std::size_t count = dataset.sequences.size();
  if (count == 1 && file.has(own_group)) {
    dataset.sequences[0].readings = open_own_readings(file, own_group);
    return;
  }
  const Column steps = read_column(file, "sequences/steps", count);
  const Column storage = read_column(file, "sequences/storage", count, {0, storages});
  const Column doubles = read_column(file, "sequences/doubles", count, {0, 2});
  PackedFinder packed(file, std::ssize(dataset.features));
  for (std::size_t i = 0; i < count; ++i) {
    Sequence& sequence = dataset.sequences[i];
    sequence.readings = doubles[i] != 0
                            ? packed.next<double>(steps[i], sequence.nodes(), storage[i])
                            : packed.next<float>(steps[i], sequence.nodes(), storage[i]);
  }
  packed.require_all_found();
}

Readings open_own_readings(const Hdf5File& file, const std::string& group) {
  return (file.holds_doubles(group + "/values") ? open_own<double> : open_own<float>)(file, group);
}

}  // namespace halograph
