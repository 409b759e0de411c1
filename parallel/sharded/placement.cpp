#include <fmt/format.h>

#include <algorithm>
#include <map>

#include <halograph/parallel/rows.hpp>

#include "sharded/user_rows.hpp"

namespace halograph {
namespace {

/// One rank runs METIS, so that all get one answer whatever their machine.
Partition partition_together(Context& ctx, const std::vector<Snapshot>& snapshots, PartitionBy by) {
  const int shards = ctx.grid().shards;
  if (!Partition::repays_balancing(snapshots, shards))
    return Partition::quick(snapshots, shards, by);
  std::vector<std::int32_t> owners;
  if (ctx.is_main()) owners = Partition::balanced(snapshots, shards, by).owners();
  return {snapshots, shards, std::move(ctx.all_gather(owners)[0]), by};
}

UserRows nodes_of(const Placement& placement) {
  const std::span<const NodeId> nodes = placement.nodes();
  return {placement.context(), "nodes", placement.partition().nodes(), std::ssize(nodes),
          [nodes](std::int64_t row) { return number(nodes[row]); }};
}

}  // namespace

/// Also between a joined placement and its first parts.
struct Placement::Shared {
  std::vector<Placement> parts{};
  std::vector<std::int64_t> samples{};
  Buffer keys{};
  std::optional<Placement> pooled{};
  std::map<std::int64_t, std::shared_ptr<Pooling>> poolings{};
};

Placement::Placement(Context& ctx, const std::vector<Snapshot>& snapshots, PartitionBy by)
    : Placement(ctx, partition_together(ctx, snapshots, by)) {}

Placement::Placement(Context& ctx, Partition nodes)
    : partition_(std::move(nodes)), anchor_(ctx, 0), shared_(std::make_shared<Shared>()) {
  if (partition().shards() != ctx.grid().shards) {
    throw Error(fmt::format("the partition has {} shards, but the launch has {}",
                            partition().shards(), ctx.grid().shards));
  }
  rows_ = std::ssize(partition().owned(ctx.shard()));
  mean_rows_ = partition().nodes() / partition().shards();
}

Placement Placement::join(Context& ctx, const std::vector<Placement>& parts,
                          const std::vector<std::int64_t>& samples) {
  if (samples.size() != parts.size()) {
    throw Error(fmt::format("join: needs a position for each of {} parts, but got {}", parts.size(),
                            samples.size()));
  }
  Placement joined;
  for (const Placement& part : parts) {
    joined.rows_ += std::ssize(part.nodes());
    joined.mean_rows_ += part.mean_rows_;
  }
  joined.anchor_ = Buffer(ctx, 0);
  joined.part_count_ = std::ssize(parts);
  joined.shared_ = std::make_shared<Shared>(Shared{parts, samples});
  return joined;
}

const Buffer& Placement::row_keys() const {
  if (shared_->keys.defined()) return shared_->keys;
  std::vector<std::int64_t> keys;
  const std::span<const Placement> all = joined() ? std::span(shared_->parts) : parts();
  for (std::size_t i = 0; i < all.size(); ++i) {
    const std::int64_t sample = joined() ? shared_->samples[i] : 0;
    for (const NodeId node : all[i].nodes()) keys.push_back(sample << 32 | number(node));
  }
  return shared_->keys = context().upload(keys);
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

bool Placement::joins_several() const { return shared_->parts.size() > 1; }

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
  if (joined() || other.joined()) return shared_ == other.shared_;
  return partition().same_rows(other.partition());
}

const Partition& Placement::partition() const {
  if (partition_) return *partition_;
  throw Error("a batch of several graphs has no single node order: its loader gathers its results");
}

void require_rows(std::string_view op, const Context& ctx, const Tensor& x, std::int64_t rows,
                  std::string_view what) {
  require_context(op, ctx, x);
  const char* cure = what == "edges" ? "scatter_edges gives each rank its edges"
                                     : "Placement::scatter gives each rank its nodes";
  if (x.ndim() < 3 || x.dim(-3) != rows) {
    throw Error(
        fmt::format("{}: needs [..., {}, batch, channels] with the {} {} of {}, but got {}. {}", op,
                    what, rows, what, ctx.name(), to_string(x.shape()), cure));
  }
  if ((x.sharding().shard_axes & Sharding::nodes().shard_axes) != 0) return;
  throw Error(
      fmt::format("{}: the third last axis of shape {} does not hold the {} of {}, which lie in an "
                  "order of their own. {}",
                  op, to_string(x.shape()), what, ctx.name(), cure));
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
  return nodes_of(*this).scatter("scatter", values, shape);
}

template <class T>
std::vector<T> Placement::gather(const Tensor& features) const {
  require_features("gather", features);
  return nodes_of(*this).gather<T>("gather", features);
}

template Tensor Placement::scatter(const std::vector<float>&, const Shape&) const;
template Tensor Placement::scatter(const std::vector<double>&, const Shape&) const;
template std::vector<float> Placement::gather(const Tensor&) const;
template std::vector<double> Placement::gather(const Tensor&) const;

}  // namespace halograph
