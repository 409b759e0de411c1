#include "forecast/series/node_profiles.hpp"

#include <numeric>

#include "forecast/series/scaling.hpp"

namespace halograph {

const std::vector<std::string>& ids_of(const Scaler& scaler) {
  return scaler.stored ? scaler.stored->node_ids : scaler.node_ids;
}

void each_profiles(const Scaler& scaler,
                   const std::function<void(std::span<const Profile>)>& visit) {
  if (!scaler.stored) return visit(scaler.nodes);
  constexpr std::int64_t block = 1024;
  const std::int64_t nodes = std::ssize(ids_of(scaler));
  for (std::int64_t first = 0; first < nodes; first += block)
    visit(scaler.stored->read({first, std::min(first + block, nodes)}));
}

NodeProfiles::NodeProfiles(const Scaler& scaler, std::span<const std::int32_t> places,
                           std::span<const NodeId> nodes)
    : scaler_(scaler), places_(places), nodes_(nodes) {
  if (!scaler.stored) return;
  // In the file's order, so that each of its chunks is read once at most.
  std::vector<std::int32_t> rows(nodes.size());
  std::iota(rows.begin(), rows.end(), 0);
  std::ranges::sort(rows, {}, [this](std::int32_t row) { return place_of(row); });
  const std::size_t features = scaler.features.size();
  read_.resize(nodes.size() * features);
  for (const std::int32_t row : rows) {
    if (const std::int64_t place = place_of(row); place >= 0)
      std::ranges::copy(scaler.stored->read({place, place + 1}), &read_[row * features]);
  }
}

Profile NodeProfiles::at(std::size_t row, std::size_t feature) const {
  const std::size_t features = scaler_.features.size();
  if (scaler_.stored) return read_[row * features + feature];
  const std::int32_t place = place_of(row);
  return place < 0 ? Profile() : scaler_.nodes[place * features + feature];
}

Scaler scaler_on_main_rank(Context& ctx, const RowCollector<Profile>& measured,
                           std::int64_t features, const std::vector<std::string>& node_ids,
                           std::span<const NodeId> own) {
  Scaler scaler;
  if (ctx.is_main()) {
    scaler =
        scaler_from(measured.collect(ctx, std::ssize(node_ids) * features), features, node_ids);
  } else {
    std::vector<std::int32_t> rows(node_ids.size(), -1);
    scaler.node_ids.reserve(own.size());
    for (const NodeId node : own) {
      rows[number(node)] = static_cast<std::int32_t>(scaler.node_ids.size());
      scaler.node_ids.push_back(node_ids[number(node)]);
    }
    scaler.nodes.resize(own.size() * features);
    measured.each(ctx, [&](std::int64_t place, const Profile* profile) {
      if (const std::int32_t row = rows[place / features]; row >= 0)
        scaler.nodes[row * features + place % features] = *profile;
    });
  }
  scaler.mean = ctx.all_gather(scaler.mean)[0];
  scaler.scale = ctx.all_gather(scaler.scale)[0];
  scaler.features = ctx.all_gather(scaler.features)[0];
  return scaler;
}

}  // namespace halograph
