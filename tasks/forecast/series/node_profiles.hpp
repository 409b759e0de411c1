#pragma once

#include <functional>

#include <halograph/datasets/range.hpp>
#include <halograph/datasets/scaler.hpp>
#include <halograph/graph/ids.hpp>
#include <halograph/parallel/user_order.hpp>

/// A scaler's profiles of single nodes, for ranks that do not hold them all.
namespace halograph {

/// `Scaler::node_ids` and `Scaler::nodes`, while the profiles stay in a model's file.
struct StoredProfiles {
  std::vector<std::string> node_ids;
  /// `[nodes, features]`. Any thread may call it.
  std::function<std::vector<Profile>(Range nodes)> read;
};

/// Those that have profiles, held or stored.
[[nodiscard]] const std::vector<std::string>& ids_of(const Scaler& scaler);

/// Visits all `[nodes, features]` in order, some whole nodes at a time.
void each_profiles(const Scaler& scaler,
                   const std::function<void(std::span<const Profile>)>& visit);

/// The profiles of some nodes. `places` is from `places_in`. All arguments must outlive it.
class NodeProfiles {
 public:
  NodeProfiles(const Scaler& scaler, std::span<const std::int32_t> places,
               std::span<const NodeId> nodes);

  /// Of `nodes[row]`. It is empty for a node that the scaler does not know.
  [[nodiscard]] Profile at(std::size_t row, std::size_t feature) const;

 private:
  [[nodiscard]] std::int32_t place_of(std::size_t row) const {
    return places_.empty() ? -1 : places_[number(nodes_[row])];
  }

  const Scaler& scaler_;
  std::span<const std::int32_t> places_;
  std::span<const NodeId> nodes_;
  std::vector<Profile> read_;  ///< `[nodes, features]`, if they are stored.
};

/// `scaler_from` the profiles that the ranks have measured. The main rank's has all nodes, and any
/// other's only its `own`. Collective.
[[nodiscard]] Scaler scaler_on_main_rank(Context& ctx, const RowCollector<Profile>& measured,
                                         std::int64_t features,
                                         const std::vector<std::string>& node_ids,
                                         std::span<const NodeId> own);

}  // namespace halograph
