#pragma once

#include <halograph/tasks/forecast/trained_model.hpp>

namespace halograph {

/// Where the model's nodes are among `ids`, if it has a fixed graph and those are its nodes and
/// some more. Else none.
[[nodiscard]] std::vector<NodeId> old_among_new(const TrainedModel& trained,
                                                const std::vector<std::string>& ids);

/// A trained model on some nodes, with `weights` from `weights_for`. `fixed` says that they
/// are one series on a fixed graph. Collective.
///
/// If they are then all of the model's nodes and some more, the old ones are forecast as they were,
/// on the model's own graph. A second pass over all nodes gives the new ones' forecasts.
[[nodiscard]] std::unique_ptr<Model> placed_model(const TrainedModel& trained,
                                                  const std::vector<Weight>& weights,
                                                  const Placement& nodes,
                                                  const std::vector<std::string>& ids, bool fixed);

}  // namespace halograph
