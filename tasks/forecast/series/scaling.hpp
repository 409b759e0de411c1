#pragma once

#include <halograph/datasets/scaler.hpp>
#include <halograph/datasets/split.hpp>
#include <halograph/kernels/window_ops.hpp>

#include "forecast/scores/rules.hpp"
#include "forecast/series/track.hpp"

/// Fitting a scaler, and applying it to some nodes.
namespace halograph {

/// From the profiles of the training part, `[nodes, features]`. With `node_ids`, each of those
/// nodes keeps its own.
[[nodiscard]] Scaler scaler_from(std::vector<Profile> profiles, std::int64_t features,
                                 std::vector<std::string> node_ids);

/// Throws unless its parts fit each other and that many features.
void require_scaler(const Scaler& scaler, std::size_t features);

/// What is known of some nodes at one step. Each list is `[nodes, features]`.
struct Cells {
  std::shared_ptr<const std::vector<kernels::CellScale>> scales;
  std::vector<Track> tracks;
  std::vector<Extent> plausible;  ///< For each feature.
  /// `[nodes, Channels::statics]`, or null if there are none.
  std::shared_ptr<const std::vector<float>> statics{};
  std::shared_ptr<const Rules> rules{};
  /// With rules: each node's row of their averages, or -1.
  std::shared_ptr<const std::vector<std::int32_t>> places{};

  /// Lets the tracks take `[steps, nodes, features]`.
  void take(const Reals& readings, const Channels& channels) { take({&readings, 1}, channels); }
  /// The same for one such block after another.
  void take(std::span<const Reals> blocks, const Channels& channels);
  /// The nodes at these positions, in that order.
  [[nodiscard]] Cells of_rows(std::span<const NodeId> rows) const;
};

/// Where each of `ids` is among the scaler's nodes, or -1. Empty if it has none.
[[nodiscard]] std::vector<std::int32_t> places_in(const Scaler& scaler,
                                                  const std::vector<std::string>& ids);

/// Of some nodes before their first reading. `places` is from `places_in`.
[[nodiscard]] Cells cells_of(const Scaler& scaler, std::span<const std::int32_t> places,
                             std::span<const NodeId> nodes);

/// Of `[..., nodes, width]`, the nodes at the positions `rows`, in that order.
template <class Values, class T = typename Values::value_type>
[[nodiscard]] std::vector<T> pick_rows(const Values& values, std::int64_t nodes, std::int64_t width,
                                       std::span<const NodeId> rows) {
  if (values.empty()) return {};
  std::vector<T> picked(values.size() / nodes * rows.size());
  auto next = picked.begin();
  for (auto first = values.begin(); first != values.end(); first += nodes * width) {
    for (const NodeId row : rows) {
      for (std::int64_t k = 0; k < width; ++k) *next++ = first[number(row) * width + k];
    }
  }
  return picked;
}

/// Node 0, 1 and so on.
[[nodiscard]] std::vector<NodeId> all_nodes(std::int64_t count);

}  // namespace halograph
