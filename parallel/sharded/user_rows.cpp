#include "sharded/user_rows.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <halograph/graph/host_arrays.hpp>
#include <halograph/graph/host_threads.hpp>
#include <halograph/parallel/rows.hpp>
#include <halograph/parallel/user_order.hpp>

namespace halograph {
namespace {

/// `[..., rows, batch, channels]` with the leading axes merged.
struct Extents {
  explicit Extents(const Shape& shape)
      : outer(element_count({shape.begin(), shape.end() - 3})),
        batch(shape.end()[-2]),
        channels(shape.end()[-1]) {}

  std::int64_t outer;
  std::int64_t batch;
  std::int64_t channels;
};

/// Calls `visit(index, place)`, on any thread, with the index of each of this rank's rows of
/// channels and its place among all of them.
template <class Visit>
void for_each_row(const UserRows& rows, const Extents& whole, int replicas, const Visit& visit) {
  const int replica = rows.ctx.replica();
  const std::int64_t samples = samples_of(replica, replicas, whole.batch);
  for_each_range(rows.own, rows.own * whole.outer * samples, [&](auto first, auto last) {
    for (std::int64_t outer = 0; outer < whole.outer; ++outer) {
      for (std::int64_t row = first; row < last; ++row) {
        const std::int64_t place =
            (outer * rows.total + rows.position(row)) * whole.batch + replica;
        for (std::int64_t sample = 0; sample < samples; ++sample)
          visit((outer * rows.own + row) * samples + sample, place + sample * replicas);
      }
    }
  });
}

}  // namespace

template <class T>
Tensor UserRows::scatter(std::string_view op, const std::vector<T>& values,
                         const Shape& shape) const {
  if (shape.size() < 3 || shape.end()[-3] != total || element_count(shape) != std::ssize(values)) {
    throw Error(fmt::format(
        "{}: needs values of shape [..., {} {}, batch, channels], but got {} values and shape {}",
        op, total, what, values.size(), to_string(shape)));
  }
  const Extents whole(shape);
  Shape local = shape;
  local.end()[-3] = own;
  local.end()[-2] = samples_of(ctx.replica(), ctx.grid().replicas, whole.batch);
  const HostArray<T> mine(element_count(local));
  for_each_row(*this, whole, ctx.grid().replicas, [&](std::int64_t index, std::int64_t place) {
    std::copy_n(values.begin() + place * whole.channels, whole.channels,
                mine.begin() + index * whole.channels);
  });
  Tensor tensor = Tensor::empty(ctx, local, Sharding::features());
  tensor.assign_rows(std::span<const T>(mine));
  return tensor;
}

template <class T>
std::vector<T> UserRows::gather(std::string_view op, const Tensor& features) const {
  require_rows(op, ctx, features, own, what);
  const std::uint32_t samples = features.sharding().replica_axes;
  if (samples != 0 && (samples & 2U) == 0)
    throw Error(fmt::format("{}: the samples must be on the second last axis", op));
  // Replicas that hold the same have nothing to add to the first.
  const Grid grid{ctx.grid().shards, samples != 0 ? ctx.grid().replicas : 1};
  const std::vector<Shape> shapes = ctx.all_gather(features.shape());

  Extents whole(features.shape());
  whole.batch = 0;
  for (int rank = 0; rank < grid.ranks(); rank += grid.shards)
    whole.batch += shapes[rank].end()[-2];
  for (int rank = 0; rank < grid.ranks(); ++rank) {
    Shape expected = features.shape();
    expected.end()[-3] = shapes[rank].end()[-3];
    expected.end()[-2] = samples_of(rank / grid.shards, grid.replicas, whole.batch);
    if (shapes[rank] != expected) {
      throw Error(fmt::format("{}: rank {} holds shape {}, but its part would be {}", op, rank,
                              to_string(shapes[rank]), to_string(expected)));
    }
  }
  std::vector<std::int64_t> places;
  if (ctx.rank() < grid.ranks()) {
    places.resize(whole.outer * own * features.dim(-2));
    for_each_row(*this, whole, grid.replicas,
                 [&](std::int64_t index, std::int64_t place) { places[index] = place; });
  }
  return RowCollector<T>(whole.channels, std::move(places), features.rows_to_vector<T>())
      .collect(ctx, whole.outer * total * whole.batch);
}

template Tensor UserRows::scatter(std::string_view, const std::vector<float>&, const Shape&) const;
template Tensor UserRows::scatter(std::string_view, const std::vector<double>&, const Shape&) const;
template std::vector<float> UserRows::gather(std::string_view, const Tensor&) const;
template std::vector<double> UserRows::gather(std::string_view, const Tensor&) const;

}  // namespace halograph
