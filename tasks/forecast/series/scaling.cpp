#include "forecast/series/scaling.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include <halograph/datasets/names.hpp>
#include <halograph/graph/host_threads.hpp>
#include <halograph/kernels/error.hpp>
#include <halograph/kernels/forecast_kernels.hpp>

#include "forecast/series/node_profiles.hpp"

namespace halograph {
namespace {

/// Fewer readings say too little of a node.
constexpr double fewest_readings = 8;
/// In a loss, a node counts by how often it changes, within this factor of a typical one. So
/// sparse counts do not drown the busy ones, and a node's size does not matter.
constexpr double most_weight = 4;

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
          .lowest = static_cast<float>(
              std::clamp(spreads(usual.range.low), -kernels::most_spreads, -0.1)),
          .highest =
              static_cast<float>(std::clamp(spreads(usual.range.high), 0.1, kernels::most_spreads)),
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
  std::vector<kernels::CellScale> scales;
  for (std::size_t k = 0; k < scaler.mean.size(); ++k) {
    const double far = 10 * std::abs(scaler.scale[k]);
    cells.plausible.push_back({scaler.mean[k] - far, scaler.mean[k] + far});
  }
  for (std::size_t node = 0; node < nodes; ++node) {
    for (std::size_t k = 0; k < scaler.mean.size(); ++k) {
      scales.push_back({.centre = scaler.mean[k],
                        .spread = scaler.scale[k],
                        .size = static_cast<float>(scaler.scale[k])});
      cells.tracks.push_back({.range = cells.plausible[k],
                              .floored = scaler.mean[k] > 0,
                              .profiled = true,
                              .guessed = true});
    }
  }
  cells.scales = std::make_shared<const std::vector<kernels::CellScale>>(std::move(scales));
  return cells;
}

}  // namespace

Scaler scaler_from(std::vector<Profile> profiles, std::int64_t features,
                   std::vector<std::string> node_ids) {
  const std::int64_t nodes = std::ssize(profiles) / features;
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
  if (!node_ids.empty()) scaler.nodes = std::move(profiles);
  scaler.node_ids = std::move(node_ids);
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

void Cells::take(std::span<const Reals> blocks, const Channels& channels) {
  const std::int64_t cells = std::ssize(tracks);
  std::int64_t work = 0;
  for (const Reals& block : blocks)
    work += std::visit([](const auto& values) { return std::ssize(values); }, block);
  for_each_range(cells / channels.features, work, [&](std::int64_t first, std::int64_t last) {
    const auto take_all = [&](const auto& values) {
      for (auto step = values.begin(); step != values.end(); step += cells) {
        for (std::int64_t cell = first * channels.features; cell < last * channels.features;) {
          for (std::int64_t k = 0; k < channels.features; ++k, ++cell)
            tracks[cell].take(step[cell], plausible[k], channels.is_known(k));
        }
      }
    };
    for (const Reals& block : blocks) std::visit(take_all, block);
  });
}

Cells Cells::of_rows(std::span<const NodeId> rows) const {
  const std::int64_t features = std::ssize(plausible);
  const std::int64_t nodes = std::ssize(tracks) / features;
  Cells some{std::make_shared<const std::vector<kernels::CellScale>>(
                 pick_rows(*scales, nodes, features, rows)),
             pick_rows(tracks, nodes, features, rows), plausible};
  some.rules = rules;
  if (places)
    some.places =
        std::make_shared<const std::vector<std::int32_t>>(pick_rows(*places, nodes, 1, rows));
  if (statics && nodes > 0) {
    some.statics = std::make_shared<const std::vector<float>>(
        pick_rows(*statics, nodes, std::ssize(*statics) / nodes, rows));
  }
  return some;
}

std::vector<std::int32_t> places_in(const Scaler& scaler, const std::vector<std::string>& ids) {
  const std::vector<std::string>& known = ids_of(scaler);
  if (known.empty()) return {};
  if (ids != known) return match_names(ids, known, false);
  std::vector<std::int32_t> same(ids.size());
  std::iota(same.begin(), same.end(), 0);
  return same;
}

Cells cells_of(const Scaler& scaler, std::span<const std::int32_t> places,
               std::span<const NodeId> nodes) {
  if (scaler.fixed()) return fixed_cells(scaler, nodes.size());
  const std::size_t features = scaler.features.size();
  Cells cells;
  std::vector<kernels::CellScale> scales;
  scales.reserve(nodes.size() * features);
  cells.tracks.reserve(nodes.size() * features);
  for (const Profile& all : scaler.features) cells.plausible.push_back(all.range);
  const NodeProfiles profiles(scaler, places, nodes);
  for (std::size_t row = 0; row < nodes.size(); ++row) {
    for (std::size_t k = 0; k < features; ++k) {
      const Profile own = profiles.at(row, k);
      const Profile& all = scaler.features[k];
      scales.push_back(scale_of(own, all, scaler.scale[k], !ids_of(scaler).empty()));
      cells.tracks.push_back(track_of(own, all, scales.back().own));
    }
  }
  cells.scales = std::make_shared<const std::vector<kernels::CellScale>>(std::move(scales));
  cells.rules = scaler.rules;
  if (!cells.rules) return cells;
  cells.places = std::make_shared<const std::vector<std::int32_t>>(
      places.empty() ? std::vector<std::int32_t>(nodes.size())
                     : pick_rows(places, std::ssize(places), 1, nodes));
  return cells;
}

std::vector<NodeId> all_nodes(std::int64_t count) {
  std::vector<NodeId> nodes(count);
  for (std::int32_t node = 0; node < count; ++node) nodes[node] = NodeId{node};
  return nodes;
}

}  // namespace halograph
