#include "forecast/windows/scaling.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <halograph/datasets/names.hpp>
#include <halograph/kernels/first_failure.hpp>
#include <halograph/parallel/user_order.hpp>

namespace halograph {
namespace {

/// Fewer readings say too little of a node.
constexpr double fewest_readings = 8;
/// In a loss, a node counts by how often it changes, within this factor of a typical one. So
/// sparse counts do not drown the busy ones, and a node's size does not matter.
constexpr double most_weight = 4;

/// Adds the profiles of the first `steps` of `[steps, cells]`.
template <class T>
void add_profiles(const std::vector<T>& values, std::int64_t steps, std::int64_t cells,
                  WindowSize size, std::vector<Profile>& profiles) {
  // Neighbouring cells are copied out together, since they share lines of the cache.
  constexpr std::int64_t together = 16;
  const std::size_t before = profiles.size();
  profiles.resize(before + cells);
  const auto measure = [&](std::int64_t first) {
    const std::int64_t count = std::min(together, cells - first);
    std::vector<double> columns(count * steps);
    for (std::int64_t step = 0; step < steps; ++step) {
      for (std::int64_t i = 0; i < count; ++i)
        columns[i * steps + step] = values[step * cells + first + i];
    }
    for (std::int64_t i = 0; i < count; ++i) {
      profiles[before + first + i] =
          profile_of(std::span(columns).subspan(i * steps, steps), size.window, size.horizon);
    }
  };
  FirstFailure failure;
#pragma omp parallel for schedule(dynamic) if (steps * cells > 1 << 16)
  for (std::int64_t first = 0; first < cells; first += together)
    failure.attempt([&] { measure(first); });
  failure.rethrow();
}

kernels::CellScale scale_of(const Profile& own, const Profile& all, double size, bool by_node) {
  // What never moved in training has taught nothing but which node is which.
  const bool flat = own.count >= fewest_readings && own.change == 0;
  if (flat || (all.change == 0 && (by_node || all.spread == 0))) {
    const double level =
        own.count > 0 && all.spread > 0 ? (own.centre - all.centre) / all.spread : 0;
    return {.centre = own.count > 0 ? own.centre : all.centre,
            .fixed_level = static_cast<float>(std::clamp(level, -6.0, 6.0))};
  }
  const bool profiled = own.count >= fewest_readings && own.change > 0;
  const Profile& usual = profiled ? own : all;
  const auto spreads = [&](double value) { return (value - usual.centre) / usual.spread; };
  // Where series have seldom swung, a level says when it was and not what comes next. Independent
  // sequences show each level many times.
  const double trust = by_node ? std::clamp((all.swings - 3) / 5, 0.0, 1.0) : 1;
  // Without nodes of its own, a scaler cannot tell a constant from a series that has yet to start.
  const bool wakes = !by_node && all.waking >= 0.05;
  return {.centre = usual.centre,
          .spread = usual.spread,
          .lowest = static_cast<float>(std::clamp(spreads(usual.range.low), -6.0, -0.1)),
          .highest = static_cast<float>(std::clamp(spreads(usual.range.high), 0.1, 6.0)),
          .trust = static_cast<float>(trust),
          .change = static_cast<float>(usual.change),
          .gain = static_cast<float>(usual.change > 0 ? usual.stride / usual.change : 0),
          .idle_unit = static_cast<float>(wakes ? all.stride : 0),
          .size = static_cast<float>(size),
          .weight = static_cast<float>(
              profiled ? std::clamp(own.moving / all.moving, 1 / most_weight, most_weight) : 1),
          .own = profiled,
          .rest = usual.rest};
}

Track track_of(const Profile& own, const Profile& all, bool profiled) {
  const Profile& usual = own.count >= fewest_readings ? own : all;
  return {.range = own.count > 0 ? own.range : Track().range,
          .ceiling = usual.ceiling,
          .longest_gap = static_cast<std::int32_t>(std::clamp(own.longest_gap, 0.0, 2e9)),
          .floored = usual.range.low >= 0,
          .profiled = profiled};
}

/// A fixed scaler knows only a mean and a deviation, so its range is a generous guess.
Cells fixed_cells(const Scaler& scaler, std::size_t nodes) {
  Cells cells;
  for (std::size_t k = 0; k < scaler.mean.size(); ++k) {
    const double far = 10 * std::abs(scaler.scale[k]);
    cells.plausible.push_back({scaler.mean[k] - far, scaler.mean[k] + far});
  }
  for (std::size_t node = 0; node < nodes; ++node) {
    for (std::size_t k = 0; k < scaler.mean.size(); ++k) {
      cells.scales.push_back({.centre = scaler.mean[k],
                              .spread = scaler.scale[k],
                              .size = static_cast<float>(scaler.scale[k])});
      cells.tracks.push_back({.range = cells.plausible[k],
                              .floored = scaler.mean[k] > 0,
                              .profiled = true,
                              .guessed = true});
    }
  }
  return cells;
}

}  // namespace

Scaler fit_scaler(const Dataset& dataset, const std::vector<Placement>& placements,
                  const std::vector<Reals>& readings, WindowSize size) {
  Context& ctx = placements.at(0).context();
  const std::int64_t features = std::ssize(dataset.features);
  std::vector<Profile> mine;
  std::vector<std::int64_t> places;
  std::int64_t nodes = 0;
  for (std::size_t i = 0; i < readings.size(); nodes += dataset.sequences[i++].nodes()) {
    const std::int64_t steps = steps_in(dataset, i, Part::train).size();
    const auto add = [&](const auto& values) {
      add_profiles(values, steps, placements[i].rows() * features, size, mine);
    };
    if (steps == 0 || ctx.replica() != 0) continue;
    std::visit(add, readings[i]);
    for (const NodeId node : placements[i].nodes()) places.push_back(nodes + number(node));
  }
  std::vector<Profile> profiles =
      RowCollector<Profile>(features, std::move(places), std::move(mine)).collect(ctx, nodes);

  Scaler scaler;
  for (std::int64_t feature = 0; feature < features; ++feature) {
    std::vector<Profile> each(nodes);
    for (std::int64_t node = 0; node < nodes; ++node)
      each[node] = profiles[node * features + feature];
    const Profile& all = scaler.features.emplace_back(pooled(std::move(each)));
    scaler.mean.push_back(all.mean);
    scaler.scale.push_back(all.stride > 0 ? all.stride : 1);
  }
  if (std::ranges::all_of(scaler.features, [](const Profile& all) { return all.count == 0; }))
    throw Error("every reading in the training part is missing");
  if (dataset.independent) return scaler;

  scaler.node_ids = dataset.sequences[0].node_ids;
  scaler.nodes = std::move(profiles);
  return scaler;
}

void require_scaler(const Scaler& scaler, std::size_t features) {
  if (scaler.mean.size() != features || scaler.scale.size() != features ||
      (!scaler.fixed() && scaler.features.size() != features)) {
    throw Error(fmt::format("the scaler has {} features, but the dataset has {}",
                            scaler.mean.size(), features));
  }
  if (scaler.nodes.size() != scaler.node_ids.size() * features)
    throw Error("the scaler needs a profile for each feature of each of its nodes");
  if (!std::ranges::all_of(scaler.scale, [](double scale) { return scale > 0; }))
    throw Error("a scaler's scales must be positive");
}

Cells cells_of(const Scaler& scaler, const std::vector<std::string>& ids,
               std::span<const NodeId> rows) {
  if (scaler.fixed()) return fixed_cells(scaler, rows.size());
  const bool same = ids == scaler.node_ids;
  const std::vector<std::int32_t> places =
      same ? std::vector<std::int32_t>() : match_names(ids, scaler.node_ids, false);
  const std::size_t features = scaler.features.size();
  Cells cells;
  cells.scales.reserve(rows.size() * features);
  cells.tracks.reserve(rows.size() * features);
  for (const Profile& all : scaler.features) cells.plausible.push_back(all.range);
  for (const NodeId node : rows) {
    const std::int32_t place = same ? number(node) : places[number(node)];
    for (std::size_t k = 0; k < features; ++k) {
      const Profile own = place < 0 ? Profile() : scaler.nodes[place * features + k];
      const Profile& all = scaler.features[k];
      cells.scales.push_back(scale_of(own, all, scaler.scale[k], !scaler.node_ids.empty()));
      cells.tracks.push_back(track_of(own, all, cells.scales.back().own));
    }
  }
  return cells;
}

}  // namespace halograph
