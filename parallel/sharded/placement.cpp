#include <fmt/format.h>

#include <algorithm>
#include <map>

#include <halograph/parallel/rows.hpp>
#include <halograph/parallel/user_order.hpp>

namespace halograph {
namespace {

/// One rank runs METIS, so that all get one answer whatever their machine.
Partition partition_together(Context& ctx, const std::vector<Snapshot>& snapshots, PartitionBy by) {
  const int shards = ctx.grid().shards;
  if (shards == 1) return Partition::balanced(snapshots, shards, by);
  std::vector<std::int32_t> owners;
  if (ctx.is_main()) owners = Partition::balanced(snapshots, shards, by).owners();
  return {snapshots, shards, std::move(ctx.all_gather(owners)[0]), by};
}

/// `[..., nodes, batch, channels]` with the leading axes merged.
struct Extents {
  explicit Extents(const Shape& shape)
      : outer(element_count({shape.begin(), shape.end() - 3})),
        nodes(shape.end()[-3]),
        batch(shape.end()[-2]),
        channels(shape.end()[-1]) {}

  std::int64_t outer;
  std::int64_t nodes;
  std::int64_t batch;
  std::int64_t channels;
};

/// Calls `visit` with the place of each of a rank's rows among all rows, in local order.
template <class Visit>
void for_each_row(const Extents& whole, const Partition& partition, Grid grid, int rank,
                  const Visit& visit) {
  for (std::int64_t outer = 0; outer < whole.outer; ++outer) {
    for (const NodeId node : partition.owned(rank % grid.shards)) {
      const std::int64_t first = (outer * whole.nodes + number(node)) * whole.batch;
      for (std::int64_t sample = rank / grid.shards; sample < whole.batch;
           sample += grid.replicas) {
        visit(first + sample);
      }
    }
  }
}

}  // namespace

/// Also between a joined placement and its first parts.
struct Placement::Shared {
  std::vector<Placement> parts{};
  std::vector<std::int64_t> samples{};
  std::optional<Placement> pooled{};
  std::map<std::int64_t, std::shared_ptr<Pooling>> poolings{};
};

Placement::Placement(Context& ctx, const std::vector<Snapshot>& snapshots, PartitionBy by)
    : Placement(ctx, partition_together(ctx, snapshots, by)) {}

Placement::Placement(Context& ctx, Partition nodes)
    : partition_(std::move(nodes)), shared_(std::make_shared<Shared>()) {
  if (partition().shards() != ctx.grid().shards) {
    throw Error(fmt::format("the partition has {} shards, but the launch has {}",
                            partition().shards(), ctx.grid().shards));
  }
  std::vector<std::int64_t> keys;
  for (const NodeId node : partition().owned(ctx.shard())) keys.push_back(number(node));
  rows_ = std::ssize(keys);
  mean_rows_ = partition().nodes() / partition().shards();
  keys_ = ctx.upload(keys);
}

Placement Placement::join(Context& ctx, const std::vector<Placement>& parts,
                          const std::vector<std::int64_t>& samples) {
  std::vector<std::int64_t> keys;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    for (const NodeId node : parts[i].nodes()) keys.push_back(samples.at(i) << 32 | number(node));
  }
  Placement joined;
  for (const Placement& part : parts) joined.mean_rows_ += part.mean_rows_;
  joined.rows_ = std::ssize(keys);
  joined.keys_ = ctx.upload(keys);
  joined.part_count_ = std::ssize(parts);
  joined.shared_ = std::make_shared<Shared>(Shared{parts, samples});
  return joined;
}

Placement Placement::first_parts(std::int64_t count) const {
  if (!joined() || count < 0 || count > part_count_) {
    throw Error(fmt::format("first_parts: needs a joined placement of at least {} parts", count));
  }
  Placement prefix = *this;
  prefix.part_count_ = count;
  for (const Placement& part : parts().subspan(count)) prefix.rows_ -= part.rows_;
  return prefix;
}

std::span<const Placement> Placement::parts() const {
  return {joined() ? shared_->parts.data() : this, static_cast<std::size_t>(part_count_)};
}

Placement Placement::pooled() const {
  std::optional<Placement>& known = shared_->pooled;
  if (!known) {
    const Placement one(context(), Partition({Snapshot(1, {})}, context().grid().shards, {0}));
    known =
        joined() ? join(context(), std::vector(shared_->parts.size(), one), shared_->samples) : one;
  }
  return joined() ? known->first_parts(part_count_) : *known;
}

std::shared_ptr<Pooling>& Placement::pooling() const { return shared_->poolings[part_count_]; }

bool Placement::same_rows(const Placement& other) const {
  if (joined() || other.joined())
    return joined() == other.joined() && keys_.data() == other.keys_.data();
  return partition().same_rows(other.partition());
}

const Partition& Placement::partition() const {
  if (partition_) return *partition_;
  throw Error("a batch of several graphs has no single node order: its loader gathers its results");
}

void require_rows(std::string_view op, const Context& ctx, const Tensor& x, std::int64_t rows,
                  std::string_view what) {
  require_context(op, ctx, x);
  if (x.ndim() < 3 || x.dim(-3) != rows) {
    throw Error(
        fmt::format("{}: needs [..., {}, batch, channels] with the {} {} of {}, but got {}. "
                    "Placement::scatter gives each rank its nodes",
                    op, what, rows, what, ctx.name(), to_string(x.shape())));
  }
  if ((x.sharding().shard_axes & Sharding::nodes().shard_axes) != 0) return;
  throw Error(
      fmt::format("{}: the third last axis of shape {} does not hold the {} of {}, which lie in an "
                  "order of their own. Placement::scatter gives each rank its nodes",
                  op, to_string(x.shape()), what, ctx.name()));
}

void Placement::require_features(std::string_view op, const Tensor& features,
                                 std::size_t axes) const {
  require_rows(op, context(), features, rows(), "nodes");
  if (axes == 0 || features.shape().size() == axes) return;
  throw Error(fmt::format("{}: needs [{}nodes, batch, channels], but got {}", op,
                          axes == 4 ? "steps, " : "", to_string(features.shape())));
}

template <class T>
Tensor Placement::scatter(const std::vector<T>& values, const Shape& shape) const {
  if (shape.size() < 3 || shape.end()[-3] != partition().nodes() ||
      element_count(shape) != std::ssize(values)) {
    throw Error(fmt::format(
        "scatter: needs values of shape [..., {} nodes, batch, channels], but got {} values and "
        "shape {}",
        partition().nodes(), values.size(), to_string(shape)));
  }
  Context& ctx = context();
  const Extents whole(shape);
  Shape local = shape;
  local.end()[-3] = rows();
  local.end()[-2] = samples_of(ctx.replica(), ctx.grid().replicas, whole.batch);
  std::vector<T> mine(element_count(local));
  auto next = mine.begin();
  for_each_row(whole, partition(), ctx.grid(), ctx.rank(), [&](std::int64_t row) {
    next = std::copy_n(values.begin() + row * whole.channels, whole.channels, next);
  });
  return Tensor::from_rows(ctx, local, mine);
}

template <class T>
std::vector<T> Placement::gather(const Tensor& features) const {
  require_features("gather", features);
  if (const std::uint32_t samples = features.sharding().replica_axes;
      samples != 0 && (samples & 2U) == 0)
    throw Error("gather: the samples must be on the second last axis");
  Context& ctx = context();
  // Replicas that hold the same have nothing to add to the first.
  const Grid grid{ctx.grid().shards,
                  features.sharding().replica_axes != 0 ? ctx.grid().replicas : 1};
  const std::vector<Shape> shapes = ctx.all_gather(features.shape());

  Extents whole(features.shape());
  whole.nodes = partition().nodes();
  whole.batch = 0;
  for (int rank = 0; rank < grid.ranks(); rank += grid.shards)
    whole.batch += shapes[rank].end()[-2];
  for (int rank = 0; rank < grid.ranks(); ++rank) {
    Shape expected = features.shape();
    expected.end()[-3] = std::ssize(partition().owned(rank % grid.shards));
    expected.end()[-2] = samples_of(rank / grid.shards, grid.replicas, whole.batch);
    if (shapes[rank] != expected) {
      throw Error(fmt::format("gather: rank {} holds shape {}, but its part would be {}", rank,
                              to_string(shapes[rank]), to_string(expected)));
    }
  }
  std::vector<std::int64_t> places;
  if (ctx.rank() < grid.ranks())
    for_each_row(whole, partition(), grid, ctx.rank(),
                 [&](std::int64_t row) { places.push_back(row); });
  return RowCollector<T>(whole.channels, std::move(places), features.rows_to_vector<T>())
      .collect(ctx, whole.outer * whole.nodes * whole.batch);
}

template Tensor Placement::scatter(const std::vector<float>&, const Shape&) const;
template Tensor Placement::scatter(const std::vector<double>&, const Shape&) const;
template std::vector<float> Placement::gather(const Tensor&) const;
template std::vector<double> Placement::gather(const Tensor&) const;

}  // namespace halograph
